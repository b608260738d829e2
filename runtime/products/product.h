// Matrix products: the `multiply` and `pack` services.

#ifndef LITHE_RUNTIME_PRODUCTS_PRODUCT_H_
#define LITHE_RUNTIME_PRODUCTS_PRODUCT_H_

#include "runtime/contract/context.h"

namespace lithe::core {

// Computes `product`, on the call's threads if that pays. The bits depend on
// the values, the shape and the CPU level, but not on the thread count, the
// strides, or whether b is packed.
void Multiply(Context* context, const Product* product);

// Returns a heap block that holds b as Multiply reads it fastest, for products
// with the same level, element, n and k.
void* Pack(Context* context, const Product* product);

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_PRODUCTS_PRODUCT_H_
