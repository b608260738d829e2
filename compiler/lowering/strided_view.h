// Sees a chain of transposes, slices, broadcasts and reshapes as strides.

#ifndef LITHE_COMPILER_LOWERING_STRIDED_VIEW_H_
#define LITHE_COMPILER_LOWERING_STRIDED_VIEW_H_

#include "dialects/lithe/ops.h"

namespace lithe::fusion {

struct StridedView {
  // `value` itself, in row-major order.
  static StridedView Whole(mlir::Value value);
  // `value` as a view of the earliest tensor that holds its elements.
  static StridedView Trace(mlir::Value value);
  // Whether the op that made `value` may only be a view of its operand.
  static bool CanTrace(mlir::Value value);

  void Permute(llvm::ArrayRef<int64_t> permutation);
  // Fails, changing nothing, if a new axis would not be evenly spaced.
  bool Reshape(llvm::ArrayRef<ir::Size> to);
  bool IsContiguous() const;
  // The offset, then the strides.
  ir::Shape Layout() const;

  mlir::Value base;
  ir::Size offset;
  ir::Shape shape;
  ir::Shape strides;
};

}  // namespace lithe::fusion

#endif  // LITHE_COMPILER_LOWERING_STRIDED_VIEW_H_
