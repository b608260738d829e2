// Keeps the sources of gradient requests apart until autodiff has run.

#ifndef LITHE_COMPILER_TRANSFORMS_PINS_H_
#define LITHE_COMPILER_TRANSFORMS_PINS_H_

#include "mlir/IR/Operation.h"

namespace lithe {

// Gives each source of a gradient request an identity that no rewrite can merge
// with an equal value, or see through.
void PinSources(mlir::Operation* function);

// `op` may be null.
bool IsPin(mlir::Operation* op);

}  // namespace lithe

#endif  // LITHE_COMPILER_TRANSFORMS_PINS_H_
