// A user's own op: a C function with a shape rule and an optional gradient. See
// docs/guides/custom-ops.md.

#ifndef LITHE_CUSTOM_OP_H_
#define LITHE_CUSTOM_OP_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "lithe/c_op.h"
#include "lithe/expr.h"

namespace lithe {

// Makes `function` the op `name` of this process, for traced functions and
// loaded exports. The name is a C identifier: the symbol that a compiled
// library refers to. It keeps its function, which must stay callable.
absl::Status RegisterCustomOp(const std::string& name,
                              lithe_op_function* function);

// One output of a custom op.
struct CustomOutput {
  DType dtype = kFloat32;
  ShapeExpr shape = {};
};

struct CustomOpOptions {
  // Returns the gradient of each input, or an empty Expr for zeros, in any ops,
  // custom ones too. Without it, a gradient through the op is an error.
  std::function<std::vector<Expr>(const std::vector<Expr>& inputs,
                                  const std::vector<Expr>& outputs,
                                  const std::vector<Expr>& cotangents)>
      gradient = {};
};

// Calls the C function `name` on dense `inputs`. `outputs` is its shape rule:
// their dims may be any sizes, such as those of the inputs. The results must
// depend on the inputs alone, since equal calls merge and unused ones vanish.
std::vector<Expr> CustomOp(const std::string& name,
                           const std::vector<Expr>& inputs,
                           const std::vector<CustomOutput>& outputs,
                           const CustomOpOptions& options = {},
                           Location loc = Location::current());

}  // namespace lithe

#endif  // LITHE_CUSTOM_OP_H_
