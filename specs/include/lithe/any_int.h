// The type of sizes, counts and seeds in options and shapes.

#ifndef LITHE_ANY_INT_H_
#define LITHE_ANY_INT_H_

#include <concepts>
#include <cstdint>

namespace lithe {

// An int64_t that any integer converts to. Braces refuse to narrow, so with a
// plain int64_t, `{.rows = words.size()}` would not compile.
class AnyInt {
 public:
  // NOLINTBEGIN: implicit.
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  constexpr AnyInt(T value) : value_(static_cast<int64_t>(value)) {}
  constexpr operator int64_t() const { return value_; }
  // NOLINTEND

  // For templates, such as std::max, which do not convert.
  constexpr int64_t value() const { return value_; }

  constexpr int64_t operator-() const { return -value_; }
  constexpr bool operator!() const { return value_ == 0; }

  // Without these, two of them would fit the operators of traced values as well
  // as those of integers.
#define LITHE_OPERATOR(symbol)                          \
  template <std::same_as<AnyInt> T>                     \
  friend constexpr auto operator symbol(T lhs, T rhs) { \
    return lhs.value() symbol rhs.value();              \
  }
  LITHE_OPERATOR(+)
  LITHE_OPERATOR(-)
  LITHE_OPERATOR(*)
  LITHE_OPERATOR(/)
  LITHE_OPERATOR(%)
  LITHE_OPERATOR(<)
  LITHE_OPERATOR(<=)
  LITHE_OPERATOR(>)
  LITHE_OPERATOR(>=)
#undef LITHE_OPERATOR
  template <std::same_as<AnyInt> T>
  friend constexpr bool operator==(T lhs, T rhs) {
    return lhs.value() == rhs.value();
  }

 private:
  int64_t value_;
};

}  // namespace lithe

#endif  // LITHE_ANY_INT_H_
