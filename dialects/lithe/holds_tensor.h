// Lets a type of another dialect take part in the rules for symbols.

#ifndef LITHE_DIALECTS_LITHE_HOLDS_TENSOR_H_
#define LITHE_DIALECTS_LITHE_HOLDS_TENSOR_H_

#include "mlir/IR/Attributes.h"
#include "mlir/IR/Types.h"

namespace lithe::ir {

// A type whose one parameter is a tensor type. It uses that type's symbols, and
// binds none.
template <typename Type>
class HoldsTensor : public mlir::TypeTrait::TraitBase<Type, HoldsTensor> {};

// That parameter, or null for any other type.
inline mlir::Type HeldTensor(mlir::Type type) {
  mlir::Type held;
  if (type.hasTrait<HoldsTensor>()) {
    type.walkImmediateSubElements([](mlir::Attribute) {},
                                  [&](mlir::Type tensor) { held = tensor; });
  }
  return held;
}

}  // namespace lithe::ir

#endif  // LITHE_DIALECTS_LITHE_HOLDS_TENSOR_H_
