// Turns the code for one row into code for all rows, op by op.

#ifndef LITHE_COMPILER_BATCHING_BATCHER_H_
#define LITHE_COMPILER_BATCHING_BATCHER_H_

#include "compiler/batching/row_loop.h"
#include "compiler/batching/rows.h"

namespace lithe::batching {

// A value of the one-row code is *shared* if all rows have the same, and then
// keeps its type. Any other is held in the flat form of rows.h. A value that
// the batcher has not been told of, such as a capture, is shared as it stands.
//
// An op that is the same for all rows runs once. Any other goes to its rule,
// and if that declines, into a loop over rows. The one-row code keeps its
// meaning, but may gain ops, so take what a block yields only after Run.
class Batcher {
 public:
  // Emits at the insertion point of `rows.emit()`.
  explicit Batcher(const Rows& rows) : rows_(rows) {}

  // For the regions of `op`, with the same rows and values. The caller moves
  // the insertion point into a new block for as long as it uses the result.
  Batcher Nested(mlir::Operation* op);

  Rows& rows() { return rows_; }
  const Rows& rows() const { return rows_; }
  ir::Emitter& emit() { return rows_.emit(); }

  // These emit nothing.
  bool IsShared(mlir::Value value) const;
  // Whether this batcher has met the op that makes the value, and so knows its
  // operands too.
  bool IsOwn(mlir::Value value) const {
    return value.getParentBlock() == block_;
  }
  // Whether an operand, a capture or a size of the op differs between rows.
  bool DependsOnRow(mlir::Operation* op) const;

  // The symbols that the op's results are the first to bind.
  ir::Shape NewSymbols(mlir::Operation* op) const;

  // The value in the form that it has: shared, or flat.
  mlir::Value Of(mlir::Value value);
  // The flat form, which repeats a shared value for each row.
  mlir::Value Flat(mlir::Value value);
  llvm::SmallVector<mlir::Value> FlatOperands(mlir::Operation* op);
  // The flat form of the value's broadcast to `shape`, of the same rank.
  mlir::Value Stretched(mlir::Value value, Dims shape);
  // The same for an operand that its op stretches to `shape`: on the axes that
  // do not vary it keeps its dims, and if it is shared it has one item.
  mlir::Value Stretchable(mlir::Value value, Dims shape);

  // `flat` is reshaped to the flat type of `value`.
  void SetFlat(mlir::Value value, mlir::Value flat);
  void SetShared(mlir::Value value, mlir::Value shared);
  // `batched` has the form that `like` has.
  void SetLike(mlir::Value value, mlir::Value like, mlir::Value batched);

  // Whether the value has an element for each pair of places in a row. The ops
  // on such values run in a loop, where only one row's is in memory.
  bool IsSquare(mlir::Value value) const;

  // A copy of `op` with these operands, whose results are the flat forms of
  // those of `op`, and are set as such. The caller adjusts its attributes.
  mlir::Operation* CloneFlat(mlir::Operation* op, mlir::ValueRange operands);

  // Batches all ops of the block but the last, once its arguments are set.
  // Afterwards its values can be asked for.
  void Run(mlir::Block& block);
  // Batches in the place of `op` the one-row code that `expand` emits, which
  // returns a value for each result.
  void RunInstead(mlir::Operation* op,
                  llvm::function_ref<internal::ValueList(ir::Emitter&)> expand);

  // For the body of a map, before Run: an argument that each row takes from the
  // one before, starting with `init`. `next` is what the body yields for it.
  void Carry(mlir::Value argument, mlir::Value init, mlir::OpOperand& next,
             bool reverse);
  // Also before Run: ops that join the loop which carries those arguments.
  void KeepInOrder(llvm::DenseSet<mlir::Operation*> ops) {
    in_order_ = std::move(ops);
  }
  // After Run, the last value of each argument.
  llvm::ArrayRef<mlir::Value> carried() const { return carried_; }

 private:
  struct Form {
    mlir::Value value;
    bool is_shared;
  };

  const Form* Find(mlir::Value value) const;
  void Visit(mlir::Operation* op);
  bool RunOnce(mlir::Operation* op);
  bool MustKeepOrder(mlir::Operation* op) const;
  bool ComesOutSquare(mlir::Value result) const;
  bool StaysInLoop(mlir::Operation* op) const;
  void Defer(mlir::Operation* op, RowLoop& loop);
  void Emit(RowLoop& loop);

  Rows rows_;
  const Batcher* outer_ = nullptr;
  mlir::Block* block_ = nullptr;
  llvm::DenseMap<mlir::Value, Form> forms_;
  llvm::DenseSet<mlir::Value> squares_;
  // The ops that wait for a loop: one that ends as soon as a rule needs one of
  // its values, and one that ends with the block.
  RowLoop open_;
  RowLoop last_;
  llvm::DenseSet<mlir::Operation*> in_order_;
  // The last op that uses a square value of the open loop.
  mlir::Operation* open_until_ = nullptr;
  llvm::SmallVector<mlir::Value> carried_;
};

}  // namespace lithe::batching

#endif  // LITHE_COMPILER_BATCHING_BATCHER_H_
