// Runs one expression on host values, for the tests of ops.

#ifndef LITHE_TESTS_OPS_EVALUATE_H_
#define LITHE_TESTS_OPS_EVALUATE_H_

#include <functional>
#include <string>
#include <vector>

#include "tests/tracer/harness.h"

namespace lithe::harness {

using In = const std::vector<Expr>&;
using Formula = std::function<Expr(In)>;

// A Formula of the arguments x, y and z.
#define FORMULA(...)                                                      \
  [&](::lithe::harness::In in) -> ::lithe::Expr {                         \
    [[maybe_unused]] const ::lithe::Expr x = in.empty() ? Expr() : in[0], \
                                         y = in.size() > 1 ? in[1] : x,   \
                                         z = in.size() > 2 ? in[2] : x;   \
    return __VA_ARGS__;                                                   \
  }

class OpTest : public OnBackend {
 protected:
  // The printed result, or the error. It is traced with static dims and again
  // with unknown ones, and a difference between the two fails the test.
  std::string Show(const std::vector<Value>& arguments,
                   const Formula& formula) const;

  // Whether both of those traces or their calls fail, with all `parts` in the
  // message.
  testing::AssertionResult Refuses(const std::vector<Value>& arguments,
                                   const Formula& formula,
                                   const std::vector<std::string>& parts) const;

  // Checks the first and second derivatives with respect to the first argument,
  // which is float64, against central differences.
  void ExpectDerivatives(const std::vector<Value>& arguments,
                         const Formula& formula,
                         Location loc = Location::current()) const;

  // Every dim but a 1 is unknown, unless `static_dims`.
  absl::StatusOr<Value> Evaluate(const std::vector<Value>& arguments,
                                 const Formula& formula,
                                 bool static_dims = false) const;
};

}  // namespace lithe::harness

#endif  // LITHE_TESTS_OPS_EVALUATE_H_
