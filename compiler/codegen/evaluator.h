// Emits the code for the elements of a kernel's value at one position.

#ifndef LITHE_COMPILER_CODEGEN_EVALUATOR_H_
#define LITHE_COMPILER_CODEGEN_EVALUATOR_H_

#include "compiler/codegen/elementwise.h"
#include "compiler/codegen/loop_builder.h"

namespace lithe::codegen {

// Lane l is element `row * width + column + l` in row-major order. Without a
// column, `row` is the element itself: one for all lanes, or a vector of them.
struct Position {
  mlir::Value row;
  mlir::Value column;
  ir::Size width = 1;
  int lanes = 1;
  // If there are any: the lanes that may be read, and whether any may.
  mlir::Value mask;
  mlir::Value valid;
  // In the tail of a row, how many lanes the mask has, from the first.
  mlir::Value count;
};

class Evaluator {
 public:
  using Value = mlir::Value;

  Evaluator(LoopBuilder& builder, core::CpuLevel level, Values sizes)
      : builder_(builder),
        level_(level),
        elementwise_(builder, level),
        sizes_(std::move(sizes)) {}

  Value SizeOf(const ir::Size& size);

  // From now on `value` is read from memory.
  void SetInput(Value value, Value data) { inputs_[value] = data; }
  Value InputData(Value value) const { return inputs_.lookup(value); }
  // From now on the row's reduction `value` is `scalar`.
  void SetReduced(Value value, Value scalar) { reduced_[value] = scalar; }
  // From now on one row of `value`, of `width` elements, is read from `data`.
  void SetKeptRow(Value value, Value row, const ir::Size& width, Value data) {
    kept_rows_[value] = {row, width, data};
  }

  // A vector, or a scalar if it is the same in all lanes.
  Value Evaluate(Value value, const Position& at);
  // An integer value as i64.
  Value EvaluateIndex(Value value, const Position& at);

  // Row `outer * span + row`, whose two parts a broadcast can then use.
  Value RowInSpan(Value outer, Value row, const ir::Size& span) {
    return JoinIndices({outer, row}, {0, span});
  }

  // These happen where they are emitted, for memory that the kernel writes.
  Value Load(Value data, mlir::Type element, const Position& at);
  void Store(Value value, Value data, const Position& at);

  // Rows that indices name lie in no order that the processor could foresee.
  // `Ahead` is the one of `count` indices whose row is due to be requested when
  // that of `position` is used.
  Value Ahead(Value position, Value count, const ir::Size& width);
  void Request(Value data, mlir::Type element, Value row,
               const ir::Size& width);

  Value Combine(ir::Reduction kind, Value lhs, Value rhs) {
    return elementwise_.Combine(kind, lhs, rhs);
  }

 private:
  struct KeptRow {
    Value row;
    ir::Size width;
    Value data;
  };

  Value Compute(mlir::Operation* op, const Position& at);
  Value ComputeIndexing(mlir::Operation* op, const Position& at);
  void RequestAhead(ir::GatherOp gather, Values indices, const Position& at);
  Value Linear(const Position& at);
  Values SplitIndex(Value index, llvm::ArrayRef<ir::Size> dims);
  Value JoinIndices(llvm::ArrayRef<Value> indices,
                    llvm::ArrayRef<ir::Size> dims);
  Value Both(Value lhs, Value rhs);
  Value LoadAt(Value data, Value index, mlir::Type element, const Position& at);
  Value LoadInPairs(Value address, Value count, int lanes);
  void StoreInPieces(Value value, Value address, Value count);
  Value Select(Value condition, Value on_true, Value on_false);

  LoopBuilder& builder_;
  core::CpuLevel level_;
  ElementwiseEmitter elementwise_;
  Values sizes_;
  llvm::DenseMap<Value, Value> inputs_;
  llvm::DenseMap<Value, Value> reduced_;
  llvm::DenseMap<Value, KeptRow> kept_rows_;
  // What each joined index was made of, which spares dividing it up again.
  struct Joined {
    Values indices;
    ir::Shape dims;
  };
  llvm::DenseMap<Value, Joined> joined_;
  // Memory to read in place of elements that do not exist.
  Value harmless_;
};

}  // namespace lithe::codegen

#endif  // LITHE_COMPILER_CODEGEN_EVALUATOR_H_
