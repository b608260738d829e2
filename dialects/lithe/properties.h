// Asks any op about the properties of properties.td. An op that declares
// nothing gives the safe answer. For a plain trait, use `op->hasTrait<T>()`.

#ifndef LITHE_DIALECTS_LITHE_PROPERTIES_H_
#define LITHE_DIALECTS_LITHE_PROPERTIES_H_

#include "dialects/lithe/ops.h"

namespace lithe::ir {

// Whether `op` has a trait. `op` may be null.
template <template <typename> class Trait>
bool Is(mlir::Operation* op) {
  return op != nullptr && op->hasTrait<Trait>();
}

// Whether an op gives its one result wherever its operands and symbols are in
// scope, with no check before it and even if its loop never runs.
bool CanRunAnywhere(mlir::Operation* op);

// Whether the op may run on any block of the rows that `axis` of its result
// numbers. For an op that changes the shape freely, such as a reshape, the
// caller sees to it that the operand has those rows too.
bool KeepsRowsApart(mlir::Operation* op, int axis = 0);

// The operand that the op multiplies each row of its first one by, or null.
mlir::Value SharedWeight(mlir::Operation* op);

// The operands in which the result is linear together, if there are any.
llvm::SmallVector<mlir::Value, 2> LinearOperands(mlir::Operation* op);
// Whether that is all of them, so that the op commutes with a sum.
bool IsLinear(mlir::Operation* op);

bool Chooses(mlir::Operation* op);

// The rest is for the expressions in the ops' own declarations.

template <typename... Numbers>
Shape SizesOf(const Numbers&... numbers) {
  return {Size(numbers)...};
}

// Whether it is proved that every index of the op is inside its axis.
bool StaysInside(SliceOp op);
bool StaysInside(UnsliceOp op);

}  // namespace lithe::ir

#endif  // LITHE_DIALECTS_LITHE_PROPERTIES_H_
