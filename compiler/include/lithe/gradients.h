// Reverse-mode gradients. They are ordinary traced values, so they can be
// differentiated again.

#ifndef LITHE_GRADIENTS_H_
#define LITHE_GRADIENTS_H_

#include <functional>
#include <initializer_list>
#include <variant>
#include <vector>

#include "lithe/expr.h"
#include "lithe/internal/structure.h"
#include "lithe/tensor_array_expr.h"
#include "lithe/variable.h"

namespace lithe {

// What a gradient is taken for: any earlier float value, or a variable. A
// variable's gradient sums over its reads; none passes through an assign.
//
// A read that the output does not use, as in `Gradient(loss, Expr(w))`, stands
// for its variable. Any other source made after the output fails the trace.
using GradientSource = std::variant<Expr, TensorArrayExpr, Variable>;

// The gradient of the sum of the elements of `output`. It has the type and the
// rows of its source, and is zero if `output` does not depend on it.
Expr Gradient(const Expr& output, const Expr& source,
              Location loc = Location::current());
Expr Gradient(const Expr& output, const Variable& source,
              Location loc = Location::current());
TensorArrayExpr Gradient(const Expr& output, const TensorArrayExpr& source,
                         Location loc = Location::current());

// The same for several sources, in one backward pass. There is a result for
// each source, even if the trace fails.
std::vector<Expr> Gradients(const Expr& output,
                            const std::vector<Expr>& sources,
                            Location loc = Location::current());
std::vector<Expr> Gradients(const Expr& output,
                            const std::vector<Variable>& sources,
                            Location loc = Location::current());
std::vector<Expr> Gradients(
    const Expr& output,
    std::initializer_list<std::variant<Expr, Variable>> sources,
    Location loc = Location::current());

// The gradient of the sum of each output times its cotangent, which has the
// output's type. With no `cotangents` they are all ones.
std::vector<AnyExpr> VectorJacobianProduct(
    const std::vector<AnyExpr>& outputs, const std::vector<AnyExpr>& cotangents,
    const std::vector<GradientSource>& sources,
    Location loc = Location::current());

// For each of `variables`, whether a gradient of `output` can reach it.
std::vector<bool> GradientReaches(const Expr& output,
                                  const std::vector<Variable>& variables,
                                  Location loc = Location::current());

// `x`, as a constant to every gradient.
Expr StopGradient(const Operand& x);

// Returns `output`, which was computed from `inputs`, with `backward` as its
// gradient rule. `backward` takes the cotangent of `output`, may use any
// earlier value, and returns the gradient of each input (an empty Expr for
// zeros). No gradient flows to anything but `inputs`.
Expr CustomGradient(
    const std::vector<Expr>& inputs, const Expr& output,
    const std::function<std::vector<Expr>(const Expr& cotangent)>& backward,
    Location loc = Location::current());
// The same for several outputs.
std::vector<Expr> CustomGradients(
    const std::vector<Expr>& inputs, const std::vector<Expr>& outputs,
    const std::function<std::vector<Expr>(const std::vector<Expr>& cotangents)>&
        backward,
    Location loc = Location::current());

namespace internal {
Flat TraceRecompute(const std::function<Flat()>& body, Location loc);
}

// Returns `body()`, a nest of values. The backward pass runs it again in place
// of keeping its intermediate values, which trades time for memory.
template <typename Body>
auto Recompute(Body body, Location loc = Location::current()) {
  decltype(internal::CallForNest(loc, body)) like;
  internal::Flat results = internal::TraceRecompute(
      [&] {
        like = internal::CallForNest(loc, body);
        return internal::Flatten(like);
      },
      loc);
  return internal::Unflatten(like, results);
}

}  // namespace lithe

#endif  // LITHE_GRADIENTS_H_
