// The C++ side of the traits that properties.td describes.

#ifndef LITHE_DIALECTS_LITHE_TRAITS_H_
#define LITHE_DIALECTS_LITHE_TRAITS_H_

#include "mlir/IR/OpDefinition.h"

namespace lithe::ir {

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a class.
#define LITHE_TRAIT(Name) \
  template <typename Op>  \
  class Name : public mlir::OpTrait::TraitBase<Op, Name> {}
// NOLINTEND(bugprone-macro-parentheses)
LITHE_TRAIT(Borrowed);
LITHE_TRAIT(Branch);
LITHE_TRAIT(CombinesRows);
LITHE_TRAIT(Copies);
LITHE_TRAIT(Costly);
LITHE_TRAIT(Elementwise);
LITHE_TRAIT(Expanded);
LITHE_TRAIT(Fusable);
LITHE_TRAIT(Guard);
LITHE_TRAIT(HandsOn);
LITHE_TRAIT(HasMethods);
LITHE_TRAIT(Hosted);
LITHE_TRAIT(Indexing);
LITHE_TRAIT(KeepsOperands);
LITHE_TRAIT(KeepsPosition);
LITHE_TRAIT(Lowered);
LITHE_TRAIT(Marker);
LITHE_TRAIT(NoGradient);
LITHE_TRAIT(Opaque);
LITHE_TRAIT(PerProcess);
LITHE_TRAIT(Repeats);
LITHE_TRAIT(Serial);
LITHE_TRAIT(TypeDecides);
LITHE_TRAIT(UpdatesPart);
#undef LITHE_TRAIT

}  // namespace lithe::ir

#endif  // LITHE_DIALECTS_LITHE_TRAITS_H_
