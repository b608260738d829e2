// The sequential algorithms of Services, which says what they mean.

#ifndef LITHE_RUNTIME_SERVICES_ALGORITHMS_H_
#define LITHE_RUNTIME_SERVICES_ALGORITHMS_H_

#include <cstdint>

#include "runtime/contract/context.h"

namespace lithe::core {

void Cumsum(Context* context, const View* input, void* output, int64_t axis,
            int64_t exclusive, int64_t reverse);
void Argsort(Context* context, const View* input, int64_t* output);
void RowIds(Context* context, const int64_t* splits, int64_t rows,
            int64_t* output);
void PackRows(Context* context, const int64_t* splits, int64_t rows,
              View* step_splits, int64_t* row_order, int64_t* row_place,
              int64_t* token_order, int64_t* token_place);

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_SERVICES_ALGORITHMS_H_
