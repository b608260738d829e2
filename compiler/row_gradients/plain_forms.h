// Rewrites other ways to clip and to sum into those that Unstored knows.

#ifndef LITHE_COMPILER_ROW_GRADIENTS_PLAIN_FORMS_H_
#define LITHE_COMPILER_ROW_GRADIENTS_PLAIN_FORMS_H_

#include "mlir/IR/Operation.h"

namespace lithe::row_gradients {

// A cond of a map that only does arithmetic becomes a select, which is sound
// once gradients are expanded. A product that weighs the slices along a
// tensor's first axis gets that tensor on its right, untransposed. The
// gradient of a kernel gets an op of its own, so that the input's is batched. A
// product whose terms share one factor sums the other first.
void UsePlainForms(mlir::Operation* root);

}  // namespace lithe::row_gradients

#endif  // LITHE_COMPILER_ROW_GRADIENTS_PLAIN_FORMS_H_
