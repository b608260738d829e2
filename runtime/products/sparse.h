// Products in which one operand turns out to be mostly zero, as the output of a
// ReLU and its gradient are.

#ifndef LITHE_RUNTIME_PRODUCTS_SPARSE_H_
#define LITHE_RUNTIME_PRODUCTS_SPARSE_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "runtime/contract/context.h"
#include "runtime/products/block.h"

namespace lithe::core::products {

// If skipping the zeros of a or of b is faster, computes the product that way,
// with the bits that MultiplyBlock gives, and returns true.
bool MultiplyIfSparse(Context* context, const Problem& problem);

// The same for the `count` parts of one sum, of which the last is the deepest.
using Parts = absl::FunctionRef<Problem(int64_t index)>;
bool MultiplyIfSparse(Context* context, int64_t count, Parts parts);

}  // namespace lithe::core::products

#endif  // LITHE_RUNTIME_PRODUCTS_SPARSE_H_
