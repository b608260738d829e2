// What the conformance runner traces for each `op` of the reference cases
// (tests/reference/README.md).

#ifndef LITHE_TESTS_CONFORMANCE_REGISTRY_H_
#define LITHE_TESTS_CONFORMANCE_REGISTRY_H_

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "lithe/expr.h"
#include "lithe/tensor_array_expr.h"
#include "lithe/variable.h"
#include "tests/conformance/attribute.h"

namespace lithe::conformance {

// The traced arguments of a case.
class Inputs {
 public:
  explicit Inputs(std::vector<AnyExpr> values) : values_(std::move(values)) {}

  size_t size() const { return values_.size(); }
  const Expr& operator[](size_t i) const {
    return std::get<Expr>(values_.at(i));
  }
  const TensorArrayExpr& Array(size_t i) const {
    return std::get<TensorArrayExpr>(values_.at(i));
  }
  std::vector<Expr> All() const;

 private:
  std::vector<AnyExpr> values_;
};

// What a program traced.
struct Outcome {
  // NOLINTBEGIN: implicit.
  Outcome(const Expr& output) : outputs{output} {}
  Outcome(const TensorArrayExpr& output) : outputs{output} {}
  Outcome(const std::vector<Expr>& list) : outputs(list.begin(), list.end()) {}
  // NOLINTEND

  std::vector<AnyExpr> outputs;
  // Every variable that the case's `weights` name, by that name. The runner
  // assigns their initial values after the trace.
  std::map<std::string, Variable> weights;
  // A training step gives the gradient of its loss for each trainable weight.
  // For any other program the runner takes the gradients, from the cotangents.
  std::map<std::string, Expr> weight_gradients;
  // Set for row lengths, whose stored width is that of the input's splits.
  bool any_integer_width = false;
};

// Runs once, inside the trace, which states no Mode: open a ModeScope if one is
// needed.
using Program = std::function<Outcome(const Inputs&, const Attribute& attrs)>;
using Programs = std::map<std::string, Program>;

// Adds programs to the registry when the runner starts. Each file of programs
// has one: `const Registration kLayers(LayerPrograms());`
struct Registration {
  explicit Registration(Programs programs);
};

// Null if there is none.
const Program* FindProgram(const std::string& op);

}  // namespace lithe::conformance

#endif  // LITHE_TESTS_CONFORMANCE_REGISTRY_H_
