// The `derivatives` family.

#include <stdexcept>

#include "lithe/derivatives.h"
#include "tests/conformance/registry.h"

namespace lithe::conformance {
namespace {

using In = const Inputs&;
using Attrs = const Attribute&;

// The result of the op that is differentiated.
Expr Output(In in, Attrs attrs) {
  const Program* program = FindProgram(attrs["of"].String());
  if (program == nullptr) throw std::runtime_error("`of` names no op");
  return std::get<Expr>((*program)(in, attrs["options"]).outputs[0]);
}

const Registration kRegistration({
    {"jacobian_vector_product",
     [](In in, Attrs attrs) {
       return JacobianVectorProduct(Output(in, attrs), in[0], in[1]);
     }},
    {"hessian_vector_product",
     [](In in, Attrs attrs) {
       return HessianVectorProduct(Output(in, attrs), in[0], in[1]);
     }},
    {"jacobian",
     [](In in, Attrs attrs) {
       return Jacobian(
           Output(in, attrs), in[0],
           {attrs.Has("forward_mode") && attrs["forward_mode"].Bool()});
     }},
    {"hessian",
     [](In in, Attrs attrs) { return Hessian(Output(in, attrs), in[0]); }},
});

}  // namespace
}  // namespace lithe::conformance
