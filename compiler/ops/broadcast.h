// Broadcasting, of dense and ragged operands alike.

#ifndef LITHE_COMPILER_OPS_BROADCAST_H_
#define LITHE_COMPILER_OPS_BROADCAST_H_

#include <optional>

#include "compiler/ops/operands.h"
#include "compiler/ops/rows.h"

namespace lithe::internal {

// Operands as flat values of one shape, and the rows around them.
struct Aligned {
  llvm::SmallVector<Term, 3> terms;
  llvm::SmallVector<RaggedAxis, 1> levels;

  Traced With(mlir::Value values) const { return {values, levels}; }
};

// Broadcasts the operands against each other, but for their last `own_axes`
// axes, which are uniform and stay as they are.
std::optional<Aligned> Align(OpContext& op, llvm::ArrayRef<Named> operands,
                             int own_axes = 0);

// Broadcasts `x` to `shape`, whose ragged axes are `levels`. `target` says
// where that shape comes from: "like is f32[n, 3]".
Traced Stretch(OpContext& op, const Named& x, llvm::ArrayRef<ir::Size> shape,
               Levels levels, const std::string& target);

// A dense `x` that would broadcast to a dense `shape`, with the rank of that,
// and its dims wherever its own are not 1.
mlir::Value FitToStretch(OpContext& op, const Named& x,
                         llvm::ArrayRef<ir::Size> shape,
                         const std::string& target);

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_OPS_BROADCAST_H_
