// Operands that count as bfloat16, for loops that multiply float32. A product
// of two bfloat16 numbers is exact in float32, so such loops give what
// instructions for bfloat16 would, but for the order of the sums.

#ifndef LITHE_RUNTIME_PRODUCTS_ROUNDED_H_
#define LITHE_RUNTIME_PRODUCTS_ROUNDED_H_

#include <cstdint>
#include <span>

#include "runtime/contract/context.h"
#include "runtime/contract/product_hints.h"
#include "runtime/products/routines.h"

namespace lithe::core::products {

// The stride counts elements.
struct StridedAxis {
  int64_t dim;
  int64_t* stride;
};

// Returns a heap block with the elements at `data`, which are bfloat16 if
// `is_narrow` and else float32, as rounded float32. The strides become those of
// the copy, which keeps their order and repeats nothing. It reorders `axes`.
// May fail.
void* RoundedCopy(Context* context, CpuLevel level, const void* data,
                  bool is_narrow, std::span<StridedAxis> axes);

// What each packed copy of b must go through, if anything.
inline Conversion* RoundingOfB(const Product& product) {
  constexpr int64_t kMask = kRounds | kRoundedB | kPackedB;
  return (product.b_is_packed & kMask) == kRounds
             ? RoutinesFor(product.level).round
             : nullptr;
}

inline bool NeedsCopyOfA(const Product& product) {
  return (product.b_is_packed & (kRounds | kRoundedA)) == kRounds;
}

// A single column changes places with a, and so is not packed.
inline bool NeedsCopyOfB(const Product& product) {
  return (product.b_is_packed & kNarrowB) != 0 ||
         (product.n == 1 && RoundingOfB(product) != nullptr);
}

inline bool NeedsRoundedCopy(const Product& product) {
  return NeedsCopyOfA(product) || NeedsCopyOfB(product);
}

// Calls `multiply` on a product that is the same, and needs none. May fail.
void WithRoundedCopies(Context* context, const Product& product,
                       void (*multiply)(Context*, const Product*));

}  // namespace lithe::core::products

#endif  // LITHE_RUNTIME_PRODUCTS_ROUNDED_H_
