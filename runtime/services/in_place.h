// The services that update a part of a value where it lies. Services says what
// they mean.

#ifndef LITHE_RUNTIME_SERVICES_IN_PLACE_H_
#define LITHE_RUNTIME_SERVICES_IN_PLACE_H_

#include <cstdint>

#include "runtime/contract/context.h"

namespace lithe::core {

void* Lend(Context* context, void* data, int64_t bytes);
void MakeRowsWritable(Context* context, View* value, const View* rows);
void MakeSliceWritable(Context* context, View* value, const int64_t* starts,
                       const int64_t* dims);
void CopyToSlice(Context* context, const View* from, const View* to,
                 const int64_t* starts);
int64_t DistinctRows(Context* context, const View* indices, int64_t* rows,
                     int64_t* places);

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_SERVICES_IN_PLACE_H_
