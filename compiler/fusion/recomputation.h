// Chooses between loading an elementwise value and computing it again.
//
// A backward pass reads many values that are a few ops apart, such as the input
// of a norm, its deviations and the mask of the activation after it. One of
// them in memory gives all the others for less than it costs to load them.

#ifndef LITHE_COMPILER_FUSION_RECOMPUTATION_H_
#define LITHE_COMPILER_FUSION_RECOMPUTATION_H_

#include "compiler/fusion/group.h"

namespace lithe::fusion {

// What fusion has learnt of a block, on its way from the last op to the first.
class Recomputation {
 public:
  // A kernel at `position` reads `value`, and may yet compute it itself.
  void NoteRead(mlir::Value value, int position);
  // Something at `position` takes `value` from memory.
  void NoteLoad(mlir::Value value, int position);

  // Whether `reader` should compute `op`, which stands at `position`.
  bool Pays(mlir::Operation* op, int position, const Group& reader) const;
  // Whether it could, at any cost.
  bool IsPossible(mlir::Operation* op, int position, const Group& reader) const;

  // Whether `op`, which only the later `reader` needs, should stay with the ops
  // around it: it shares costly work with them, and can take the place of the
  // one product that it comes from. So it is with the slope of an activation.
  bool ReplacesProduct(mlir::Operation* op, const Group& reader) const;

 private:
  class Estimate;

  llvm::DenseMap<mlir::Value, int> last_reads_;
  llvm::DenseMap<mlir::Value, int> last_loads_;
};

}  // namespace lithe::fusion

#endif  // LITHE_COMPILER_FUSION_RECOMPUTATION_H_
