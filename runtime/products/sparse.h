// Products in which one operand turns out to be mostly zero, as the output of a
// ReLU and its gradient are.

#ifndef LITHE_RUNTIME_PRODUCTS_SPARSE_H_
#define LITHE_RUNTIME_PRODUCTS_SPARSE_H_

#include "runtime/contract/context.h"
#include "runtime/products/block.h"

namespace lithe::core::products {

// If skipping the zeros of a or of b is faster, computes the product that way,
// with the bits that MultiplyBlock gives, and returns true.
bool MultiplyIfSparse(Context* context, const Problem& problem);

}  // namespace lithe::core::products

#endif  // LITHE_RUNTIME_PRODUCTS_SPARSE_H_
