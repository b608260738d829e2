// Secret random bytes from the operating system.

#ifndef LITHE_RUNTIME_SYSTEM_ENTROPY_H_
#define LITHE_RUNTIME_SYSTEM_ENTROPY_H_

#include <cstddef>

#include "absl/status/status.h"

namespace lithe::core {

// Nothing is kept between calls, so a forked process repeats no bytes.
bool ReadEntropy(void* bytes, size_t count);

// The error for a ReadEntropy that has just failed.
absl::Status NoEntropy();

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_SYSTEM_ENTROPY_H_
