// Tracing a C++ lambda into a function, and calling it.

#ifndef LITHE_FUNCTION_H_
#define LITHE_FUNCTION_H_

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "lithe/expr.h"
#include "lithe/internal/calling.h"
#include "lithe/spec.h"
#include "lithe/value.h"
#include "lithe/variable.h"

namespace lithe {

enum class Backend {
  // kJit, unless the environment variable LITHE_BACKEND says "interpreter" or
  // "finite-interpreter".
  kDefault,
  // Native code.
  kJit,
  // Plain loops with no optimisation: a slow reference.
  kInterpreter,
  // The interpreter, failing the call at the first op that makes a NaN or an
  // infinity, in the backward pass too.
  kFiniteInterpreter,
};

struct TraceOptions {
  // Shown in messages.
  std::string name = {};
  // What layers such as dropout do.
  Mode mode = Mode::kUnspecified;
  Backend backend = Backend::kDefault;
  // If not empty, a directory that gets the IR after each pass.
  std::string dump_directory = {};
  // Names for the arguments of a function with no declared signature.
  std::vector<std::string> argument_names = {};
  // Every rank of a job calls the function at once, each on its part of a
  // batch, and together they compute what one process would on the whole. The
  // first call gives its variables the values of rank 0.
  bool distributed = false;
  // With none, the function has that of a function that applies it, or of its
  // export, and else float32.
  Precision precision = Precision::kUnspecified;
};

namespace internal {
class FunctionState;
}

// A traced function. It is compiled once, by its first call or by Compile().
// Copies share the code, keep its variables alive, and can be called from any
// number of threads.
class Function {
 public:
  // An empty handle. Calling it is an error.
  Function() = default;

  // Runs the function as one transaction: after an error no variable has
  // changed.
  //
  // `arguments` are Tensors, RaggedTensors, TensorArrays, Values or C++
  // numbers; or one std::vector<Value>; or one Fields, which is matched by
  // name. A number takes the declared type, unless that is an integer type that
  // cannot hold it.
  //
  // `Results` has a type for each result: Tensor, RaggedTensor, TensorArray,
  // Value, or for a scalar its own C++ type.
  //   Call(x)                      absl::Status, dropping any results
  //   Call<Tensor>(x)              absl::StatusOr<Tensor>
  //   Call<Tensor, float>(x)       absl::StatusOr<std::tuple<Tensor, float>>
  //   Call<std::vector<Value>>(x)  all results, however many
  template <typename... Results, typename... Arguments>
  auto Call(const Arguments&... arguments) const {
    const auto& held = internal::HoldArguments(arguments...);
    internal::CallArguments view(held);
    if constexpr ((std::is_arithmetic_v<Arguments> || ...)) {
      static constexpr bool kNumbers[] = {std::is_arithmetic_v<Arguments>...};
      view.numbers = kNumbers;
    }
    if constexpr (sizeof...(Results) == 0) {
      return CallForAll(view).status();
    } else if constexpr (std::same_as<std::tuple<Results...>,
                                      std::tuple<std::vector<Value>>>) {
      return CallForAll(view);
    } else {
      static constexpr internal::WantedResult kWanted[] = {
          internal::kWantedResult<Results>...};
      std::array<Value, sizeof...(Results)> results;
      absl::Status status = CallInto(view, kWanted, absl::MakeSpan(results));
      return internal::TakeResults<Results...>(std::move(status), results);
    }
  }

  // Calls the function inside another trace, as if its body stood there.
  // `Results` is an Expr, a TensorArrayExpr, or a tuple or vector of them.
  template <typename Results = Expr>
  Results Apply(const std::vector<AnyExpr>& arguments,
                Location loc = Location::current()) const {
    Results like;
    if constexpr (requires { like.resize(0); }) {
      internal::Flat results = TraceCall(arguments, nullptr, loc);
      like.resize(results.size());
      return internal::Unflatten(like, results);
    } else {
      const internal::Flat wanted = internal::Flatten(like);
      return internal::Unflatten(like, TraceCall(arguments, &wanted, loc));
    }
  }

  // Compiles now, so that the first call does not.
  absl::Status Compile() const;

  bool empty() const { return state_ == nullptr; }
  std::string name() const;

  // With no declared signature, these five describe the latest trace.
  Signature signature() const;
  std::vector<Spec> result_specs() const;
  // Those that it reads or assigns, in order of first use.
  std::vector<Variable> variables() const;
  std::vector<std::string> warnings() const;
  // The traced IR, for reading. Its form is not stable.
  std::string IrText() const;

  int64_t trace_count() const;
  int64_t compile_count() const;
  // For each trace but the first, what differed: `argument "x": f32 to i32`.
  std::vector<std::string> retrace_reasons() const;

 private:
  friend internal::FunctionState;

  absl::Status CallInto(const internal::CallArguments& arguments,
                        absl::Span<const internal::WantedResult> wanted,
                        absl::Span<Value> results) const;
  absl::StatusOr<std::vector<Value>> CallForAll(
      const internal::CallArguments& arguments) const;
  internal::Flat TraceCall(const internal::Flat& arguments,
                           const internal::Flat* wanted, Location loc) const;

  std::shared_ptr<internal::FunctionState> state_;
};

namespace internal {
absl::StatusOr<Function> TraceNow(const Signature& signature, const Body& body,
                                  const TraceOptions& options, Location loc);
Function TraceLater(Body body, const TraceOptions& options, Location loc);
}  // namespace internal

// Runs `body` once, on traced values that stand for any arguments that fit
// `signature`, and returns the first error or the function. A call that does
// not fit is an error; nothing is ever traced again. Host values that `body`
// uses become constants.
//
// `body` takes an Expr or a TensorArrayExpr for each spec, or all of them as
// one std::vector<Expr> or std::vector<AnyExpr>. It returns nothing, a traced
// value, or a std::tuple, pair, array or vector of them.
template <typename Lambda>
absl::StatusOr<Function> Trace(const Signature& signature, Lambda&& body,
                               const TraceOptions& options = {},
                               Location loc = Location::current()) {
  using Typed = decltype(std::function(body));
  return internal::TraceNow(
      signature, internal::EraseBody(Typed(std::ref(body)), loc), options, loc);
}

// A function with no declared signature. It keeps `body`, so whatever that
// captures must outlive it. The first call's types are traced. A call that fits
// no trace so far is traced again, with the dims that differed left unknown, so
// retraces soon stop.
template <typename Lambda>
Function TraceOnCall(Lambda body, const TraceOptions& options = {},
                     Location loc = Location::current()) {
  return internal::TraceLater(
      internal::EraseBody(std::function(std::move(body)), loc), options, loc);
}

}  // namespace lithe

#endif  // LITHE_FUNCTION_H_
