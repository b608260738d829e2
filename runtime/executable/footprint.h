#ifndef LITHE_RUNTIME_EXECUTABLE_FOOTPRINT_H_
#define LITHE_RUNTIME_EXECUTABLE_FOOTPRINT_H_

#include <cstdint>

#include "absl/types/span.h"
#include "lithe/value.h"

namespace lithe::core {

// The bytes of the elements of `values`, with those that they share once.
int64_t DistinctBytes(absl::Span<const Value* const> values);

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_EXECUTABLE_FOOTPRINT_H_
