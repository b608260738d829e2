// How one seed becomes a seed for each named thing. Not public API.

#ifndef LITHE_INTERNAL_SEED_H_
#define LITHE_INTERNAL_SEED_H_

#include <cstdint>
#include <string_view>

namespace lithe::internal {

// FNV-1a with a final mix, so that similar paths get unrelated streams.
inline uint64_t SeedFor(uint64_t seed, std::string_view path) {
  uint64_t hash = 0xCBF29CE484222325 ^ (seed * 0x9E3779B97F4A7C15);
  for (unsigned char c : path) hash = (hash ^ c) * 0x100000001B3;
  hash = (hash ^ (hash >> 32)) * 0xD6E8FEB86659FD93;
  return hash ^ (hash >> 32);
}

}  // namespace lithe::internal

#endif  // LITHE_INTERNAL_SEED_H_
