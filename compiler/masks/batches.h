// The mask rule of an op that works on whole matrices or signals: the mask of
// its batch axes passes on.

#ifndef LITHE_COMPILER_MASKS_BATCHES_H_
#define LITHE_COMPILER_MASKS_BATCHES_H_

#include <vector>

#include "compiler/tracer/masks.h"

namespace lithe::masked {

class BatchMask {
 public:
  // `x` with no mask, and in place of each hidden item zeros, or an identity
  // matrix. An item is the last `own_axes` axes, and is hidden whole.
  Operand Take(const Operand& x, int own_axes, bool identity = false);
  // `y` under the masks that were taken. All but its last `own_axes` axes are
  // the batch axes, broadcast.
  Expr Give(const Expr& y, int own_axes) const;

 private:
  // Each has the rank of the batch axes of its operand.
  internal::MaskParts parts_;
};

}  // namespace lithe::masked

#endif  // LITHE_COMPILER_MASKS_BATCHES_H_
