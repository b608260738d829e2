#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "lithe/control_flow.h"
#include "lithe/distributed.h"
#include "lithe/layers.h"
#include "lithe/losses.h"
#include "lithe/map_scope.h"
#include "training/inputs.h"

namespace lithe::nn {
namespace {

using namespace lithe::internal;  // NOLINT: the shared checks.

struct Normalized {
  Expr output;
  MomentsResult moments;
};

Expr Standardize(const Expr& deviations, const Expr& variance,
                 const Expr& gamma, const Expr& beta, double epsilon) {
  return deviations * (Rsqrt(variance + epsilon) * gamma) + beta;
}

// For a batch whose other steps are on other ranks; `count` are real in all.
// Sums over ranks are effects, which Normalize cannot hold. As there, the mean
// comes in two parts, so that a large one costs no accuracy.
Normalized NormalizePart(const Expr& x, const Expr& gamma, const Expr& beta,
                         const Expr& count, double epsilon) {
  const Expr mask = x.mask();
  const Expr divisor = Cast(Maximum(count, 1), x.dtype());
  auto real = [&](const Expr& values) { return FillMasked(values, mask); };
  auto sum = [&](const Expr& values) {
    const Expr flat = values.flat_values();
    return ReduceSum(flat, AxisRange(0, flat.rank() - 1));
  };
  const Expr rough = AllReduce(sum(real(x) / divisor));
  const Expr offsets = real(real(x) - rough);
  const std::vector<Expr> sums =
      AllReduce(std::vector{sum(offsets), sum(Square(offsets))});
  const Expr rest = sums[0] / divisor;
  const Expr variance = Maximum(sums[1] / divisor - Square(rest), 0);
  return {real(Standardize(offsets - rest, variance, gamma, beta, epsilon))
              .WithMask(mask),
          {rough + rest, variance}};
}

Normalized NormalizeBatch(const Expr& x, const Expr& gamma, const Expr& beta,
                          double epsilon) {
  const std::vector<int> axes = AxisRange(0, x.rank() - 1);
  return {
      Normalize(x, axes, {.epsilon = epsilon, .scale = gamma, .offset = beta}),
      Moments(x, axes)};
}

void WarnOfOneValue(const std::string& path, const Expr& x, const Expr& count,
                    const Variable& warned) {
  constexpr std::string_view kWarning =
      "BatchNorm got a single value for each feature, so its output is beta "
      "and it blocks the gradient to the layers before it. Use larger batches, "
      "drop the last short one, or use LayerNorm";
  const std::optional<int64_t> elements =
      ElementCount(x.WithMask({})).static_value();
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
  if (x.dtype() == kBFloat16) return Forward(Cast(x, kFloat32));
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
    return Standardize(x - mean, variance, gamma, beta, options().epsilon);
  }

  if (!Require(!InsideMap(),
               "BatchNorm in training needs the whole batch, but inside a Map "
               "it sees one row. Call it on the batch, which may be ragged, or "
               "use LayerNorm or GroupNorm, or freeze it")) {
    return {};
  }
  Expr count = x.mask().empty() ? Expr(ElementCount(x) / shape[0])
                                : FloorDiv(CountReal(x), shape[0]);
  const bool is_part = DiffersByRank(x);
  if (is_part) count = AllReduce(count);
  WarnOfOneValue(path(), x, count, *FindVariable("warned"));
  const Normalized batch =
      is_part ? NormalizePart(x, gamma, beta, count, options().epsilon)
              : NormalizeBatch(x, gamma, beta, options().epsilon);
  const Expr rate = Cast(count > 0, x.dtype()) * (1 - options().momentum);
  Assign(*FindVariable("moving_mean"),
         mean + (batch.moments.mean - mean) * rate);
  Assign(*FindVariable("moving_variance"),
         variance + (batch.moments.variance - variance) * rate);
  return batch.output;
}

Expr LayerNorm::Forward(const Expr& x) {
  if (x.dtype() == kBFloat16) return Forward(Cast(x, kFloat32));
  if (!RequireFeatures("LayerNorm", x) ||
      !RequirePositive("epsilon", options().epsilon)) {
    return {};
  }
  const ShapeExpr shape = {x.dim(-1)};
  const Expr gamma = Weight("gamma", shape, {init::Ones(), x.dtype()});
  const Expr beta = Weight("beta", shape, {init::Zeros(), x.dtype()});
  return Normalize(
      x, -1, {.epsilon = options().epsilon, .scale = gamma, .offset = beta});
}

}  // namespace lithe::nn
