// Emits the ops on logits for one block of their rows.

#ifndef LITHE_COMPILER_LOWERING_LOGIT_BLOCK_H_
#define LITHE_COMPILER_LOWERING_LOGIT_BLOCK_H_

#include "compiler/lowering/logit_ops.h"
#include "dialects/lithe/emitter.h"

namespace lithe::lowering {

// A block has all its rows, those too that a slice leaves out. Zeros stand in
// for their inputs, and their results are dropped.
class LogitBlock {
 public:
  // Gives the block's part of a value `[rows of the product, ...]`.
  using Take = llvm::function_ref<mlir::Value(mlir::Value)>;

  // `outside` emits what is the same for all blocks.
  LogitBlock(const LogitOps& ops, ir::Emitter& outside, ir::Emitter& inside,
             ir::Size rows, Take take)
      : ops_(ops),
        outside_(outside),
        inside_(inside),
        rows_(std::move(rows)),
        take_(take) {}

  // Emits a member, after those that it reads. The result is `[rows, ...]`, or
  // for a sum this block's term.
  mlir::Value Emit(mlir::Operation* member);

 private:
  ir::Shape BlockShape(mlir::Value value, bool sliced) const;
  mlir::Value RowsOf(mlir::Value value, bool sliced);
  mlir::Value Compute(mlir::Operation* op, bool sliced);
  mlir::Value ComputeBroadcast(ir::BroadcastOp op, bool sliced);
  mlir::Value ComputeProduct(ir::MatmulOp op);
  mlir::Value Reduce(ir::ReduceOp op, bool sliced);
  mlir::Value Load(mlir::Value value, bool sliced);
  mlir::Value OnlyKeptRows(mlir::Value block);

  const LogitOps& ops_;
  ir::Emitter& outside_;
  ir::Emitter& inside_;
  ir::Size rows_;
  Take take_;
  // By whether the rows are those of the slice.
  llvm::DenseMap<mlir::Value, mlir::Value> blocks_[2];
};

}  // namespace lithe::lowering

#endif  // LITHE_COMPILER_LOWERING_LOGIT_BLOCK_H_
