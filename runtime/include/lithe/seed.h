// How one seed becomes a seed for each named thing.

#ifndef LITHE_SEED_H_
#define LITHE_SEED_H_

#include <cstdint>
#include <string_view>

namespace lithe {

// The seed that a model with `seed` gives to its weight or generator at `path`.
// It is FNV-1a with a final mix, so that similar paths get unrelated streams.
inline uint64_t SeedFor(uint64_t seed, std::string_view path) {
  uint64_t hash = 0xCBF29CE484222325 ^ (seed * 0x9E3779B97F4A7C15);
  for (char c : path) hash = (hash ^ static_cast<uint8_t>(c)) * 0x100000001B3;
  hash = (hash ^ (hash >> 32)) * 0xD6E8FEB86659FD93;
  return hash ^ (hash >> 32);
}

}  // namespace lithe

#endif  // LITHE_SEED_H_
