// Both norms state their own gradient, which needs one pass of sums where the
// derived one needs two.

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "lithe/control_flow.h"
#include "lithe/distributed.h"
#include "lithe/gradients.h"
#include "lithe/layers.h"
#include "lithe/losses.h"
#include "training/inputs.h"

namespace lithe::nn {
namespace {

using namespace lithe::internal;  // NOLINT: the shared checks.

struct Normalized {
  Expr output, mean, variance;
};

// `count` is the number of real steps. With `is_part`, other ranks have the
// rest of them.
Normalized NormalizeBatch(const Expr& x, const Expr& gamma, const Expr& beta,
                          const Expr& count, double epsilon, bool is_part) {
  const Expr mask = x.mask();
  const Expr share = 1 / Cast(Maximum(count, 1), x.dtype());
  auto sum = [&](const Expr& values) {
    const Expr flat = FillMasked(values, mask).flat_values();
    const Expr own = ReduceSum(flat, AxisRange(0, flat.rank() - 1));
    return is_part ? AllReduce(own) : own;
  };
  const Expr mean = sum(x) * share;
  const Expr centred = x - mean;
  const Expr variance = sum(Square(centred)) * share;
  const Expr inverse = Rsqrt(variance + epsilon);
  const Expr scale = inverse * gamma;
  const Expr plain = FillMasked(centred * scale + beta, mask);
  // A gradient rule may not sum over ranks.
  if (is_part) return {plain, mean, variance};
  const Expr output =
      CustomGradient({x, gamma, beta}, plain, [&](const Expr& g) {
        const Expr d_beta = sum(g);
        const Expr d_gamma = sum(g * centred) * inverse;
        const Expr d_x =
            (g - d_beta * share - centred * (d_gamma * inverse * share)) *
            scale;
        return std::vector{FillMasked(d_x, mask), d_gamma, d_beta};
      });
  return {output, mean, variance};
}

void WarnOfOneValue(const std::string& path, const Expr& x, const Expr& count,
                    const Variable& warned) {
  constexpr std::string_view kWarning =
      "BatchNorm got a single value for each feature, so its output is beta "
      "and it blocks the gradient to the layers before it. Use larger batches, "
      "drop the last short one, or use LayerNorm";
  const std::optional<int64_t> elements = ElementCount(x).static_value();
  if (elements && x.mask().empty() && !DiffersByRank(x)) {
    if (elements == x.dim(-1).static_value()) WarnTrace(kWarning);
    return;
  }
  Cond(
      count == 1 && !Expr(warned),
      [&] {
        Print(absl::StrFormat("warning: %s%s%s",
                              absl::StrReplaceAll(path, {{"{}", "{ }"}}),
                              path.empty() ? "" : ": ", kWarning));
        Assign(warned, true);
      },
      [] {});
}

}  // namespace

Expr BatchNorm::Forward(const Expr& x) {
  if (!RequireFeatures("BatchNorm", x) ||
      !Require(x.rank() > 1,
               "BatchNorm takes [batch, ..., features], but its input is " +
                   x.ToString()) ||
      !RequirePositive("epsilon", options().epsilon) ||
      !RequireFraction("momentum", options().momentum)) {
    return {};
  }
  const ShapeExpr shape = {x.dim(-1)};
  const Expr gamma = Weight("gamma", shape, {init::Ones(), x.dtype()});
  const Expr beta = Weight("beta", shape, {init::Zeros(), x.dtype()});
  const Expr mean =
      Weight("moving_mean", shape, {init::Zeros(), x.dtype(), false});
  const Expr variance =
      Weight("moving_variance", shape, {init::Ones(), x.dtype(), false});
  Weight("warned", {}, {init::Zeros(), kBool, false});
  if (!TraceOk() || (trainable() && !RequireMode("BatchNorm"))) return {};
  if (!trainable() || CurrentMode() == Mode::kInference) {
    return (x - mean) * (Rsqrt(variance + options().epsilon) * gamma) + beta;
  }

  Expr count = x.mask().empty() ? Expr(ElementCount(x) / shape[0])
                                : FloorDiv(CountReal(x), shape[0]);
  const bool is_part = DiffersByRank(x);
  if (is_part) count = AllReduce(count);
  WarnOfOneValue(path(), x, count, *FindVariable("warned"));
  const Normalized batch =
      NormalizeBatch(x, gamma, beta, count, options().epsilon, is_part);
  const Expr rate = Cast(count > 0, x.dtype()) * (1 - options().momentum);
  Assign(*FindVariable("moving_mean"), mean + (batch.mean - mean) * rate);
  Assign(*FindVariable("moving_variance"),
         variance + (batch.variance - variance) * rate);
  return batch.output.WithMask(x.mask());
}

Expr LayerNorm::Forward(const Expr& x) {
  if (!RequireFeatures("LayerNorm", x) ||
      !RequirePositive("epsilon", options().epsilon)) {
    return {};
  }
  const ShapeExpr shape = {x.dim(-1)};
  const Expr gamma = Weight("gamma", shape, {init::Ones(), x.dtype()});
  const Expr beta = Weight("beta", shape, {init::Zeros(), x.dtype()});
  const double share = 1.0 / std::max<int64_t>(shape[0].RequireStatic(), 1);
  auto mean = [&](const Expr& values) {
    return ReduceSum(values, -1, {.keepdims = true}) * share;
  };
  const Expr flat = x.flat_values();
  const Expr centred = flat - mean(flat);
  const Expr inverse = Rsqrt(mean(Square(centred)) + options().epsilon);
  const Expr unit = centred * inverse;
  const Expr normalized = CustomGradient({flat}, unit, [&](const Expr& g) {
    return std::vector{(g - mean(g) - unit * mean(g * unit)) * inverse};
  });
  return x.WithFlatValues(normalized * gamma + beta);
}

}  // namespace lithe::nn
