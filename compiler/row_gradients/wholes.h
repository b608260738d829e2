// Brings values of a map's body out of it, for all rows.

#ifndef LITHE_COMPILER_ROW_GRADIENTS_WHOLES_H_
#define LITHE_COMPILER_ROW_GRADIENTS_WHOLES_H_

#include "compiler/batching/rows.h"

namespace lithe::row_gradients {

class Wholes {
 public:
  Wholes(ir::ScanOp map, IsBound outside, ir::SymbolNamer& namer);

  // Emits at the end of the body.
  ir::Emitter& inside() { return inside_; }
  // Emits before the map.
  batching::Rows& rows() { return rows_; }

  // The flat form of a value of which at most the first dim varies. It is a
  // stand-in, made by `emit` after the map, until Commit.
  internal::Term Of(ir::Emitter& emit, mlir::Value value);

  // Replaces the map with one that has the outputs.
  void Commit();

 private:
  ir::Size SegmentFor(const ir::Size& length);

  ir::ScanOp map_;
  ir::Emitter before_;
  ir::Emitter inside_;
  batching::Rows rows_;
  llvm::SmallVector<mlir::Value> stand_ins_;
  // Each length that the body computes, and the segment that stands for it.
  llvm::SmallVector<std::pair<ir::Size, ir::Size>> segments_;
};

}  // namespace lithe::row_gradients

#endif  // LITHE_COMPILER_ROW_GRADIENTS_WHOLES_H_
