// The C++ type of a bfloat16 element.

#ifndef LITHE_BFLOAT16_H_
#define LITHE_BFLOAT16_H_

#include <bit>
#include <concepts>
#include <cstdint>

namespace lithe {

// The upper half of a float: the same range, with 8 significant bits. It only
// stores a number. Any number converts to it, rounding once to nearest even,
// and it converts exactly to float, in which arithmetic on it happens.
class BFloat16 {
 public:
  BFloat16() = default;
  // NOLINTBEGIN: implicit, as between C++'s own numbers.
  constexpr BFloat16(float number) : bits_(Round(number)) {}
  constexpr BFloat16(double number) : BFloat16(ToOdd(number)) {}
  template <std::integral Integer>
  constexpr BFloat16(Integer number) : BFloat16(IntegerToOdd(number)) {}
  constexpr operator float() const {
    return std::bit_cast<float>(uint32_t{bits_} << 16);
  }
  // NOLINTEND

  static constexpr BFloat16 FromBits(uint16_t bits) {
    return std::bit_cast<BFloat16>(bits);
  }
  constexpr uint16_t bits() const { return bits_; }

 private:
  static constexpr uint16_t Round(float number) {
    const auto bits = std::bit_cast<uint32_t>(number);
    const bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
    return static_cast<uint16_t>(
        (is_nan ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
  }

  // Rounding twice to nearest could turn a number near a tie into a tie. These
  // drop low bits instead, and set the last one that stays if any was set.
  static constexpr float ToOdd(double number) {
    constexpr uint64_t kLow = (uint64_t{1} << 42) - 1;
    const auto bits = std::bit_cast<uint64_t>(number);
    return static_cast<float>(
        std::bit_cast<double>((bits | ((bits & kLow) + kLow)) & ~kLow));
  }
  template <std::integral Integer>
  static constexpr double IntegerToOdd(Integer number) {
    const auto near = static_cast<double>(number);
    if constexpr (sizeof(Integer) == 8) {
      constexpr Integer kLow = 2047;
      if (near <= -0x1p53 || near >= 0x1p53) {
        return static_cast<double>((number | ((number & kLow) + kLow)) & ~kLow);
      }
    }
    return near;
  }

  uint16_t bits_;
};

}  // namespace lithe

#endif  // LITHE_BFLOAT16_H_
