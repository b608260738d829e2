// Whole copies of b as strips: the `pack` service, and the copies of weights
// that last from call to call.

#ifndef LITHE_RUNTIME_PRODUCTS_PACKED_H_
#define LITHE_RUNTIME_PRODUCTS_PACKED_H_

#include "runtime/contract/context.h"
#include "runtime/products/block.h"

namespace lithe::core::products {

// Returns a heap block that stands for the b of `problem`. May fail.
void* PackForLoop(Context* context, const Problem& problem);

// Makes `problem` read b from such a block.
void ReadPacked(const void* block, Problem& problem);

// Makes `problem` read b from a kept copy, if b is part of a variable that has
// long been the same, and the product has so few rows that a copy pays.
void ReadKeptCopyIfAny(Context* context, Problem& problem);

}  // namespace lithe::core::products

#endif  // LITHE_RUNTIME_PRODUCTS_PACKED_H_
