// Turns nests of traced values into flat lists and back. Not public API.

#ifndef LITHE_INTERNAL_STRUCTURE_H_
#define LITHE_INTERNAL_STRUCTURE_H_

#include <array>
#include <concepts>
#include <cstddef>
#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "lithe/tensor_array_expr.h"

namespace lithe::internal {

using Flat = std::vector<AnyExpr>;
using FlatBody = std::function<Flat(const Flat&)>;

// Nest<T>::Type is T with each operand that is not an Expr replaced by one.
template <typename T>
struct Nest {
  static_assert(std::convertible_to<T, Operand>,
                "expected an Expr, a TensorArrayExpr, or a std::tuple, pair, "
                "array or vector of them");
  using Type = Expr;
  static Expr Convert(const T& value, Location loc) {
    if constexpr (std::same_as<T, Expr>) {
      return value;
    } else if constexpr (std::same_as<T, int64_t>) {
      return Operand(value, loc).ToExpr(kInt64);
    } else {
      return Operand(value, loc).ToExpr();
    }
  }
};

template <typename T>
  requires std::same_as<T, TensorArrayExpr> || std::same_as<T, AnyExpr>
struct Nest<T> {
  using Type = T;
  static T Convert(const T& value, Location) { return value; }
};

template <typename T>
using NestOf = typename Nest<std::remove_cvref_t<T>>::Type;

template <typename T>
NestOf<T> ToNest(const T& value, Location loc) {
  return Nest<T>::Convert(value, loc);
}

template <typename... T>
struct Nest<std::tuple<T...>> {
  using Type = std::tuple<NestOf<T>...>;
  static Type Convert(const std::tuple<T...>& parts, Location loc) {
    return std::apply(
        [&](const auto&... part) { return Type{ToNest(part, loc)...}; }, parts);
  }
};

template <typename A, typename B>
struct Nest<std::pair<A, B>> {
  using Type = std::pair<NestOf<A>, NestOf<B>>;
  static Type Convert(const std::pair<A, B>& parts, Location loc) {
    return {ToNest(parts.first, loc), ToNest(parts.second, loc)};
  }
};

template <typename T, size_t kCount>
struct Nest<std::array<T, kCount>> {
  using Type = std::array<NestOf<T>, kCount>;
  static Type Convert(const std::array<T, kCount>& parts, Location loc) {
    Type nest;
    for (size_t i = 0; i < kCount; ++i) nest[i] = ToNest(parts[i], loc);
    return nest;
  }
};

template <typename T>
struct Nest<std::vector<T>> {
  using Type = std::vector<NestOf<T>>;
  static Type Convert(const std::vector<T>& parts, Location loc) {
    Type nest;
    for (const T& part : parts) nest.push_back(ToNest(part, loc));
    return nest;
  }
};

// A nest of empty values in the form of one row of `nest`, in which an Expr
// stands for an element of each array.
template <typename T>
auto RowForm(const T& nest) {
  if constexpr (std::same_as<T, TensorArrayExpr>) {
    return Expr();
  } else if constexpr (std::convertible_to<T, AnyExpr>) {
    return T();
  } else if constexpr (requires { nest.capacity(); }) {
    std::vector<decltype(RowForm(nest[0]))> rows;
    for (const auto& part : nest) rows.push_back(RowForm(part));
    return rows;
  } else if constexpr (requires { nest.first; }) {
    return std::pair(RowForm(nest.first), RowForm(nest.second));
  } else if constexpr (requires { nest.begin(); }) {
    std::array<decltype(RowForm(nest[0])), std::tuple_size_v<T>> rows;
    for (size_t i = 0; i < rows.size(); ++i) rows[i] = RowForm(nest[i]);
    return rows;
  } else {
    return std::apply(
        [](const auto&... part) { return std::make_tuple(RowForm(part)...); },
        nest);
  }
}

// Visits each Expr, TensorArrayExpr and AnyExpr of a nest, in order.
template <typename T, typename Visit>
void ForEachValue(T& nest, const Visit& visit) {
  if constexpr (std::convertible_to<T, AnyExpr>) {
    visit(nest);
  } else if constexpr (requires { nest.begin(); }) {
    for (auto& part : nest) ForEachValue(part, visit);
  } else {
    std::apply([&](auto&... part) { (ForEachValue(part, visit), ...); }, nest);
  }
}

template <typename T>
Flat Flatten(const T& nest) {
  Flat flat;
  ForEachValue(nest, [&](const auto& value) { flat.emplace_back(value); });
  return flat;
}

// Value `index` of `flat`, or an empty one if a failed trace left none.
template <typename T>
T ValueAt(const Flat& flat, size_t index) {
  if (index >= flat.size()) return T();
  if constexpr (std::same_as<T, AnyExpr>) {
    return flat[index];
  } else {
    const T* value = std::get_if<T>(&flat[index]);
    return value ? *value : T();
  }
}

// A nest in the form of `like`, with the values of `flat` from `next` on.
template <typename T>
T Unflatten(T like, const Flat& flat, size_t next = 0) {
  ForEachValue(like,
               [&]<typename V>(V& value) { value = ValueAt<V>(flat, next++); });
  return like;
}

// Calls `body`, and gives its result as a nest: an empty tuple for void.
template <typename Body, typename... Arguments>
auto CallForNest(Location loc, Body&& body, const Arguments&... arguments) {
  if constexpr (std::is_void_v<decltype(body(arguments...))>) {
    body(arguments...);
    return std::tuple<>();
  } else {
    return ToNest(body(arguments...), loc);
  }
}

// The same, with the parts of a tuple, pair or array as separate arguments
// unless `body` takes it whole.
template <typename Body, typename T>
auto Spread(Location loc, Body&& body, const T& nest) {
  if constexpr (std::invocable<Body&, const T&>) {
    return CallForNest(loc, body, nest);
  } else {
    return std::apply(
        [&](const auto&... part) { return CallForNest(loc, body, part...); },
        nest);
  }
}

}  // namespace lithe::internal

#endif  // LITHE_INTERNAL_STRUCTURE_H_
