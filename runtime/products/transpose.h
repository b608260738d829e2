// The `transpose` service, on the routine that products use for their copies.

#ifndef LITHE_RUNTIME_PRODUCTS_TRANSPOSE_H_
#define LITHE_RUNTIME_PRODUCTS_TRANSPOSE_H_

#include <cstdint>

#include "runtime/contract/context.h"

namespace lithe::core {

void Transpose(Context* context, CpuLevel level, int64_t element_bytes,
               const int64_t* dims, const void* from, void* to);

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_PRODUCTS_TRANSPOSE_H_
