// Erases the C++ types of a body and of a call. Not public API.

#ifndef LITHE_INTERNAL_CALLING_H_
#define LITHE_INTERNAL_CALLING_H_

#include <array>
#include <functional>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "lithe/internal/structure.h"
#include "lithe/value.h"

namespace lithe::internal {

enum class Parameter { kExpr, kArray, kAny };

template <typename T>
constexpr Parameter ParameterOf() {
  static_assert(std::same_as<T, Expr> || std::same_as<T, TensorArrayExpr> ||
                    std::same_as<T, AnyExpr>,
                "a traced body takes Expr and TensorArrayExpr parameters");
  if (std::same_as<T, Expr>) return Parameter::kExpr;
  return std::same_as<T, AnyExpr> ? Parameter::kAny : Parameter::kArray;
}

struct Body {
  FlatBody run;
  std::vector<Parameter> parameters;
  // Whether the one parameter stands for any number.
  bool variadic = false;
};

template <typename Result, typename... Parameters>
Body EraseBody(std::function<Result(Parameters...)> body, Location loc) {
  using Nested = std::tuple<std::remove_cvref_t<Parameters>...>;
  constexpr bool kExprs = std::same_as<Nested, std::tuple<std::vector<Expr>>>;
  constexpr bool kVariadic = kExprs || std::same_as<Nested, std::tuple<Flat>>;
  FlatBody run = [body = std::move(body), loc](const Flat& arguments) {
    Nested like;
    if constexpr (kVariadic) std::get<0>(like).resize(arguments.size());
    return Flatten(std::apply(
        [&](const auto&... each) { return CallForNest(loc, body, each...); },
        Unflatten(like, arguments)));
  };
  if constexpr (kVariadic) {
    return {
        std::move(run), {kExprs ? Parameter::kExpr : Parameter::kAny}, true};
  } else {
    return {std::move(run),
            {ParameterOf<std::remove_cvref_t<Parameters>>()...}};
  }
}

template <typename T>
Value HoldArgument(const T& argument) {
  if constexpr (ElementType<T>) {
    return Tensor::Scalar(argument);
  } else if constexpr (std::integral<T>) {
    return std::in_range<int64_t>(+argument)
               ? Tensor::Scalar(static_cast<int64_t>(argument))
               : Tensor::Scalar(static_cast<double>(argument));
  } else {
    static_assert(!std::same_as<T, Expr>, "inside a trace, use Apply({...})");
    return Value(argument);
  }
}

// Handles that are not counted and never destroyed, which spares a call two
// locked instructions for each tensor. The tensors must outlive them.
template <size_t kCount>
class LentTensors {
 public:
  explicit LentTensors(const std::same_as<Tensor> auto&... tensors)
      : values_{tensors.Uncounted()...} {}
  LentTensors(const LentTensors&) = delete;
  LentTensors& operator=(const LentTensors&) = delete;
  ~LentTensors() {}  // NOLINT: the union has no default one.

  const Value* begin() const { return values_; }
  const Value* end() const { return values_ + kCount; }
  const Value* data() const { return values_; }
  size_t size() const { return kCount; }

 private:
  union {
    Value values_[kCount];
  };
};

template <typename... Arguments>
auto HoldArguments(const Arguments&... arguments) {
  constexpr size_t kCount = sizeof...(Arguments);
  if constexpr (kCount > 0 && (std::same_as<Arguments, Tensor> && ...)) {
    return LentTensors<kCount>(arguments...);
  } else {
    return std::array<Value, kCount>{HoldArgument(arguments)...};
  }
}
inline const Fields& HoldArguments(const Fields& fields) { return fields; }
inline const std::vector<Value>& HoldArguments(const std::vector<Value>& all) {
  return all;
}

// The arguments of a call, by position or by name.
struct CallArguments {
  explicit CallArguments(absl::Span<const Value> values) : values(values) {}
  explicit CallArguments(const Fields& fields) : fields(&fields) {}

  absl::Span<const Value> values;
  const Fields* fields = nullptr;
  // For each of `values`, whether it was a C++ number. Empty if none was.
  absl::Span<const bool> numbers;
};

// What the caller takes a result as. It is checked before the call runs.
struct WantedResult {
  std::optional<Spec::Kind> kind;
  std::optional<DType> scalar;
};

template <typename T>
inline constexpr WantedResult kWantedResult = [] {
  if constexpr (ElementType<T>) {
    return WantedResult{Spec::Kind::kTensor, kDTypeOf<T>};
  } else if constexpr (std::same_as<T, Tensor>) {
    return WantedResult{Spec::Kind::kTensor, std::nullopt};
  } else if constexpr (std::same_as<T, RaggedTensor>) {
    return WantedResult{Spec::Kind::kRaggedTensor, std::nullopt};
  } else if constexpr (std::same_as<T, TensorArray>) {
    return WantedResult{Spec::Kind::kTensorArray, std::nullopt};
  } else {
    static_assert(std::same_as<T, Value>,
                  "a result is a Tensor, RaggedTensor, TensorArray, Value, "
                  "float, double, int32_t, int64_t or bool");
    return WantedResult{};
  }
}();

template <typename T>
T TakeResult(Value& result) {
  if constexpr (ElementType<T>) {
    return *result.tensor()->data<T>();
  } else if constexpr (std::same_as<T, Value>) {
    return std::move(result);
  } else if constexpr (std::same_as<T, Tensor>) {
    return std::move(const_cast<Tensor&>(*result.tensor()));
  } else {
    return *std::move(result).As<T>();
  }
}

template <typename First, typename... Rest>
auto TakeResults(absl::Status status,
                 std::array<Value, 1 + sizeof...(Rest)>& results) {
  using Taken = std::conditional_t<sizeof...(Rest) == 0, First,
                                   std::tuple<First, Rest...>>;
  if (!status.ok()) return absl::StatusOr<Taken>(std::move(status));
  if constexpr (sizeof...(Rest) == 0) {
    return absl::StatusOr<Taken>(TakeResult<First>(results[0]));
  } else {
    return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return absl::StatusOr<Taken>(
          Taken{TakeResult<First>(results[0]),
                TakeResult<Rest>(results[kIndex + 1])...});
    }(std::index_sequence_for<Rest...>());
  }
}

}  // namespace lithe::internal

#endif  // LITHE_INTERNAL_CALLING_H_
