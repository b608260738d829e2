// The type of window sizes, strides and dilations in options.

#ifndef LITHE_PER_AXIS_H_
#define LITHE_PER_AXIS_H_

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <utility>
#include <vector>

#include "lithe/any_int.h"

namespace lithe {

// A number for each space axis, or one for all of them: on an image, `3`, `{3}`
// and `{3, 3}` are the same.
class PerAxis : public std::vector<int64_t> {
 public:
  PerAxis() = default;
  // NOLINTBEGIN: implicit.
  template <std::convertible_to<AnyInt> T>
  PerAxis(T all) : vector(1, AnyInt(all).value()) {}
  PerAxis(std::initializer_list<AnyInt> each)
      : vector(each.begin(), each.end()) {}
  PerAxis(std::vector<int64_t> each) : vector(std::move(each)) {}
  template <size_t kAxes>
  PerAxis(const std::array<int64_t, kAxes>& each)
      : vector(each.begin(), each.end()) {}
  // NOLINTEND

  // The list, where a single number is repeated for each of `axes`.
  std::vector<int64_t> For(int axes) const {
    if (size() != 1 || axes < 1) return *this;
    return std::vector<int64_t>(static_cast<size_t>(axes), front());
  }
};

}  // namespace lithe

#endif  // LITHE_PER_AXIS_H_
