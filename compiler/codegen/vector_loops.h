// The loops over rows, and along one, that every kind of kernel is made of.

#ifndef LITHE_COMPILER_CODEGEN_VECTOR_LOOPS_H_
#define LITHE_COMPILER_CODEGEN_VECTOR_LOOPS_H_

#include "compiler/codegen/evaluator.h"

namespace lithe::codegen {

// Part of a row. Without `begin` and `end` it is the whole row; with them, it
// starts at a multiple of the lanes, and ends at one or at the width.
struct Span {
  mlir::Value row;
  ir::Size width;
  mlir::Value begin;
  mlir::Value end;
};

class VectorLoops {
 public:
  using Value = mlir::Value;
  // Takes the carried values, and returns their next ones.
  using ColumnBody = llvm::function_ref<Values(const Position&, Values)>;

  // A loop along a row takes `lanes` elements in a turn, unless told otherwise.
  VectorLoops(LoopBuilder& builder, Evaluator& values, int lanes)
      : builder_(builder), values_(values), lanes_(lanes) {}

  LoopBuilder& builder() const { return builder_; }
  Evaluator& values() const { return values_; }
  int lanes() const { return lanes_; }

  void ForEachRow(Value begin, Value end, llvm::function_ref<void(Value)> body);
  // By bisection, how many of the indices below `count` have a property that
  // none has after one that lacks it.
  Value CountLeading(Value count, llvm::function_ref<Value(Value)> holds);

  // The column at which the whole vectors end.
  Value TailOf(const Span& span, int lanes);
  Values ForEachWholeVector(const Span& span, int lanes, Values carried,
                            ColumnBody body);
  // What whole vectors leave: a narrower vector if the width is static, else a
  // masked one.
  Values OnTail(const Span& span, int lanes, Values carried, ColumnBody body);
  // Both of those.
  Values ForEachVector(const Span& span, int lanes, Values carried,
                       ColumnBody body);
  void ForEachVector(const Span& span,
                     llvm::function_ref<void(const Position&)> body);
  // The same, but `count` vectors in a turn for as long as there are that many.
  void Interleave(const Span& span, int count,
                  llvm::function_ref<void(const Position&)> body);

  // Combines `input` at `at` into the same columns of `row` of `data`.
  void Accumulate(ir::Reduction kind, Value input, const Position& at,
                  Value data, Value row);

 private:
  Value EndOf(const Span& span);
  Value LanesBelow(Value count, int lanes);

  LoopBuilder& builder_;
  Evaluator& values_;
  int lanes_;
};

}  // namespace lithe::codegen

#endif  // LITHE_COMPILER_CODEGEN_VECTOR_LOOPS_H_
