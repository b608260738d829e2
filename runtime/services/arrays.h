// Tensor arrays inside a call. Services says what the Array* functions mean.

#ifndef LITHE_RUNTIME_SERVICES_ARRAYS_H_
#define LITHE_RUNTIME_SERVICES_ARRAYS_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "runtime/contract/context.h"

namespace lithe::core {

void* ArrayCreate(Context* context, int64_t length);
int64_t ArraySize(Context* context, void* array);
void* ArrayWrite(Context* context, void* array, int64_t index,
                 const View* value);
void* ArrayErase(Context* context, void* array, int64_t index);
void ArrayRead(Context* context, void* array, int64_t index, const char* where,
               View* result);
void* ArrayAdd(Context* context, void* lhs, void* rhs);
void* ArrayFill(Context* context, void* array, void* like);
void ArrayConcat(Context* context, void* array, const char* where, View* values,
                 View* splits);
void* ArraySplit(Context* context, const View* values, const int64_t* splits,
                 int64_t rows);

// An array whose every element is described by `element`. May fail.
void* BuildArray(Context* context, int64_t length,
                 absl::FunctionRef<void(int64_t index, View&)> element);

// Describes an element without taking a reference. Fails if there is none.
void PeekArray(Context* context, void* array, int64_t index, const char* where,
               View& element);

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_SERVICES_ARRAYS_H_
