// Forward mode, Jacobians and Hessians. They take the sources that Gradient
// takes, pass through all that it does, and can be differentiated again.

#ifndef LITHE_DERIVATIVES_H_
#define LITHE_DERIVATIVES_H_

#include <initializer_list>
#include <variant>
#include <vector>

#include "lithe/expr.h"
#include "lithe/variable.h"

namespace lithe {

// Forward mode: the rate at which `output` changes as `source` moves along
// `tangent`, which has the type of `source`. The result has the type, the rows
// and the mask of `output`. A custom gradient's rule is taken to be linear in
// its cotangent.
Expr JacobianVectorProduct(const Expr& output, const Expr& source,
                           const Expr& tangent,
                           Location loc = Location::current());
Expr JacobianVectorProduct(const Expr& output, const Variable& source,
                           const Expr& tangent,
                           Location loc = Location::current());

// The same for several outputs, as all `sources` move at once, each along its
// tangent. There is a result for each output, even if the trace fails.
std::vector<Expr> JacobianVectorProducts(const std::vector<Expr>& outputs,
                                         const std::vector<Expr>& sources,
                                         const std::vector<Expr>& tangents,
                                         Location loc = Location::current());
std::vector<Expr> JacobianVectorProducts(const std::vector<Expr>& outputs,
                                         const std::vector<Variable>& sources,
                                         const std::vector<Expr>& tangents,
                                         Location loc = Location::current());
std::vector<Expr> JacobianVectorProducts(
    const std::vector<Expr>& outputs,
    std::initializer_list<std::variant<Expr, Variable>> sources,
    const std::vector<Expr>& tangents, Location loc = Location::current());

struct JacobianOptions {
  // Takes a pass for each element of the source, in place of one for each
  // element of the output. That is quicker if the source is the smaller.
  bool forward_mode = false;
};

// result[i..., j...] is the derivative of output[i...] by source[j...], in the
// type of `source`. A ragged output keeps its rows, and a ragged source has the
// axes of its flat values. Padding gives zeros.
Expr Jacobian(const Expr& output, const Expr& source,
              const JacobianOptions& options = {},
              Location loc = Location::current());
Expr Jacobian(const Expr& output, const Variable& source,
              const JacobianOptions& options = {},
              Location loc = Location::current());

// The Jacobian of the gradient of the sum of the elements of `output`.
Expr Hessian(const Expr& output, const Expr& source,
             Location loc = Location::current());
Expr Hessian(const Expr& output, const Variable& source,
             Location loc = Location::current());

// That Hessian times `tangent`, for the cost of a few gradients. `tangent` and
// the result have the type of `source`.
Expr HessianVectorProduct(const Expr& output, const Expr& source,
                          const Expr& tangent,
                          Location loc = Location::current());
Expr HessianVectorProduct(const Expr& output, const Variable& source,
                          const Expr& tangent,
                          Location loc = Location::current());

// The same with the joint Hessian of several sources. There is a tangent and a
// result for each.
std::vector<Expr> HessianVectorProducts(const Expr& output,
                                        const std::vector<Expr>& sources,
                                        const std::vector<Expr>& tangents,
                                        Location loc = Location::current());
std::vector<Expr> HessianVectorProducts(const Expr& output,
                                        const std::vector<Variable>& sources,
                                        const std::vector<Expr>& tangents,
                                        Location loc = Location::current());
std::vector<Expr> HessianVectorProducts(
    const Expr& output,
    std::initializer_list<std::variant<Expr, Variable>> sources,
    const std::vector<Expr>& tangents, Location loc = Location::current());

// The rows of a table that an output looks up.
struct RowGradient {
  // Their int64 numbers, each once, in rising order.
  Expr rows = {};
  // The gradient of each: `[count, the rest of the table's dims...]`.
  Expr gradients = {};
};

// As Gradients, but a source that is among `tables`, and that `output` uses
// only by Gather on its first axis, gets the rows that are looked up. Any other
// gets its whole gradient, and an empty Expr for `rows`.
//
// The cost follows those rows, unless the trace is distributed or a lookup is
// in a branch or a loop. A lookup there counts if its gradient is not 0.
std::vector<RowGradient> RowGradients(const Expr& output,
                                      const std::vector<Variable>& sources,
                                      const std::vector<Variable>& tables,
                                      Location loc = Location::current());

}  // namespace lithe

#endif  // LITHE_DERIVATIVES_H_
