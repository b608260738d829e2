// Memory for the test mode that exposes stray accesses by generated code.

#ifndef LITHE_RUNTIME_MEMORY_GUARDED_MEMORY_H_
#define LITHE_RUNTIME_MEMORY_GUARDED_MEMORY_H_

#include <cstdint>

namespace lithe::core {

// A byte that makes a NaN of any float.
inline constexpr int kPoisonByte = 0xff;

// Poisoned memory, aligned to 64 and with 64 usable bytes before it, that ends
// as close to a forbidden page as the alignment allows. Null on failure.
void* MapGuarded(int64_t bytes);

// Aborts if anything wrote to the gap before the forbidden page.
void UnmapGuarded(void* data, int64_t bytes);

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_MEMORY_GUARDED_MEMORY_H_
