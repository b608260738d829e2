// The supplied recurrent cells. They are plain steps: the compiler moves the
// input product, and the weights' gradients, out of the loop.

#include <algorithm>

#include "absl/strings/str_format.h"
#include "lithe/recurrent.h"
#include "training/inputs.h"

namespace lithe::nn {
namespace {

Expr Affine(const Expr& x, const Expr& kernel, const Expr& bias) {
  const Expr product = Matmul(x, kernel);
  return bias.empty() ? product : product + bias;
}

absl::StatusOr<Tensor> UnitForgetBias(const init::Request& request) {
  const int64_t units = request.shape[0] / 4;
  std::vector<double> bias(4 * units);
  std::fill_n(bias.begin() + units, units, 1);
  return Tensor::Vector(bias).Cast(request.dtype);
}

}  // namespace

State Cell::ZeroState(const SizeExpr& batch, DType dtype, Location loc) const {
  State state;
  for (int64_t width : StateWidths()) {
    state.push_back(Zeros({batch, width}, dtype, loc));
  }
  return state;
}

State Cell::operator()(const Expr& x, const State& state, Location loc) {
  Call call(*this, loc);
  const size_t parts = StateWidths().size();
  auto has_parts = [&](std::string_view what, const State& given) {
    return internal::Require(
        given.size() == parts,
        absl::StrFormat("the cell's state has %d parts, but %s %d", parts, what,
                        given.size()));
  };
  if (!has_parts("it was given", state)) return State(parts);
  State next = Step(x, state);
  if (!has_parts("its Step returned", next)) return State(parts);
  call.Return(parts > 0 ? next[0] : Expr());
  return next;
}

GatedCell::Weights GatedCell::GateWeights(const Expr& x, int gates,
                                          const ShapeExpr& bias_shape,
                                          init::Initializer bias_initializer) {
  const int64_t units = options_.units;
  if (!internal::RequirePositive("units", units) ||
      !internal::RequireFeatures("a recurrent cell", x)) {
    return {};
  }
  return {Weight("kernel", {x.dim(-1), gates * units},
                 {options_.kernel_initializer, internal::WeightType(x)}),
          Weight("recurrent_kernel", {units, gates * units},
                 {options_.recurrent_initializer, internal::WeightType(x)}),
          options_.use_bias
              ? Weight("bias", bias_shape,
                       {std::move(bias_initializer), internal::WeightType(x)})
              : Expr()};
}

State SimpleRnnCell::Step(const Expr& x, const State& state) {
  const Weights w = GateWeights(x, 1, {options().units});
  return {options().activation(Affine(x, w.kernel, w.bias) +
                               Matmul(state[0], w.recurrent_kernel))};
}

State LstmCell::Step(const Expr& x, const State& state) {
  const Weights w =
      GateWeights(x, 4, {4 * options().units},
                  options().unit_forget_bias ? UnitForgetBias : init::Zeros());
  const std::vector<Expr> gates = SplitEvenly(
      Affine(x, w.kernel, w.bias) + Matmul(state[0], w.recurrent_kernel), 4,
      -1);
  if (!TraceOk()) return State(2);
  const Expr c = Sigmoid(gates[1]) * state[1] +
                 Sigmoid(gates[0]) * options().activation(gates[2]);
  return {Sigmoid(gates[3]) * options().activation(c), c};
}

State GruCell::Step(const Expr& x, const State& state) {
  const int64_t units = options().units;
  const bool reset_after = options().reset_after;
  const Weights w = GateWeights(
      x, 3, reset_after ? ShapeExpr{2, 3 * units} : ShapeExpr{3 * units});
  const bool two_biases = reset_after && options().use_bias;
  const Expr& h = state[0];
  auto columns = [&](const Expr& matrix, int first, int count) {
    return matrix[{Slice(), Slice(first * units, (first + count) * units)}];
  };

  const Expr from_x = Affine(x, w.kernel, two_biases ? w.bias[0] : w.bias);
  const Expr from_h =
      reset_after
          ? Affine(h, w.recurrent_kernel, two_biases ? w.bias[1] : Expr())
          : Matmul(h, columns(w.recurrent_kernel, 0, 2));
  const Expr update = Sigmoid(columns(from_x, 0, 1) + columns(from_h, 0, 1));
  const Expr reset = Sigmoid(columns(from_x, 1, 1) + columns(from_h, 1, 1));
  const Expr candidate = options().activation(
      columns(from_x, 2, 1) +
      (reset_after ? reset * columns(from_h, 2, 1)
                   : Matmul(reset * h, columns(w.recurrent_kernel, 2, 1))));
  return {update * h + (1 - update) * candidate};
}

}  // namespace lithe::nn
