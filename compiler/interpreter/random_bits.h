// The bits of lithe.random_bits.

#ifndef LITHE_COMPILER_INTERPRETER_RANDOM_BITS_H_
#define LITHE_COMPILER_INTERPRETER_RANDOM_BITS_H_

#include <cstdint>

namespace lithe::interpreter {

inline int32_t RandomBitsAt(uint64_t key, uint64_t position) {
  key = (key ^ key >> 30) * 0xbf58476d1ce4e5b9;
  key = (key ^ key >> 27) * 0x94d049bb133111eb;
  key ^= key >> 31;
  auto mix = [](uint32_t x) {
    x = (x ^ x >> 16) * 0x21f0aaad;
    x = (x ^ x >> 15) * 0x735a2d97;
    return x ^ x >> 15;
  };
  return static_cast<int32_t>(
      mix(mix(position + key) ^ ((key >> 32) + (position >> 32))));
}

}  // namespace lithe::interpreter

#endif  // LITHE_COMPILER_INTERPRETER_RANDOM_BITS_H_
