// How a row of an indexing op's result maps to its operand. Fusion uses this to
// judge what is worth fusing, and code generation to compute positions.

#ifndef LITHE_DIALECTS_KERNEL_ROUTE_H_
#define LITHE_DIALECTS_KERNEL_ROUTE_H_

#include <optional>

#include "dialects/lithe/ops.h"

namespace lithe::kernel {

// The last axis from which the dims multiply to `width`: the axes before it
// number the rows. For a width of 1 that is the rank.
std::optional<int> FirstColumnAxis(llvm::ArrayRef<ir::Size> shape,
                                   const ir::Size& width);

// The last dim that is not 1, which is the width of a kernel's first result.
ir::Size NaturalWidth(llvm::ArrayRef<ir::Size> shape);

enum class Route {
  kWholeRow,    // To a whole row of the operand.
  kOneElement,  // To one element, repeated.
  kShifted,     // To consecutive elements of a row of another width.
  kScattered,   // To elements that are not consecutive.
  kMisaligned,  // Rows cut across the op's axes; such an op is never fused.
};

// For broadcast, transpose, slice, unslice, gather and iota, whose result is
// read in rows of `width`.
Route RouteOf(mlir::Operation* op, const ir::Size& width);

// Whether such an op changes the index on `axis` of its result.
bool MovesAxis(mlir::Operation* op, int axis);

// Whether the op has no route because it keeps or ignores positions.
bool KeepsPosition(mlir::Operation* op);

}  // namespace lithe::kernel

#endif  // LITHE_DIALECTS_KERNEL_ROUTE_H_
