// What turns spectra into features: windows, powers and mel filters.

#include <cmath>
#include <numbers>

#include "compiler/masks/batches.h"
#include "compiler/ops/operands.h"
#include "lithe/signals.h"
#include "lithe/tensor.h"

namespace lithe {
namespace {

using internal::OpContext;

bool RequireFloats(OpContext& op, DType dtype) {
  if (!IsFloat(dtype)) {
    op.Fail("dtype must be a float, but is " + internal::Describe(dtype));
  }
  return op.ok();
}

// The sum of terms[k] cos(k a), over one turn of the angle a.
Expr CosineWindow(const char* name, const std::vector<double>& terms,
                  const SizeExpr& length, const SignalWindowOptions& options,
                  Location loc) {
  OpContext op(name, loc);
  const SizeExpr size = op.ResultSize(GetDim(op, length, "length"));
  if (!RequireFloats(op, options.dtype)) return {};
  const SizeExpr period = MaxSize(options.periodic ? size : size - 1, 1);
  const Expr angle = Cast(Range(size), kFloat64) *
                     (2 * std::numbers::pi / Cast(period, kFloat64));
  Expr window = FullLike(angle, terms[0]);
  for (size_t k = 1; k < terms.size(); ++k) window += terms[k] * Cos(k * angle);
  return Cast(Select(size > 1, window, 1), options.dtype);
}

// Slaney's scale is linear up to the knee.
constexpr double kKneeHertz = 1000;
constexpr double kKneeMels = 15;
double MelsPerLog() { return 27 / std::log(6.4); }

double ToMels(double hertz, MelScale scale) {
  if (scale == MelScale::kHtk) return 2595 * std::log10(1 + hertz / 700);
  if (hertz < kKneeHertz) return hertz * kKneeMels / kKneeHertz;
  return kKneeMels + MelsPerLog() * std::log(hertz / kKneeHertz);
}

double ToHertz(double mels, MelScale scale) {
  if (scale == MelScale::kHtk) return 700 * (std::pow(10, mels / 2595) - 1);
  if (mels < kKneeMels) return mels * kKneeHertz / kKneeMels;
  return kKneeHertz * std::exp((mels - kKneeMels) / MelsPerLog());
}

}  // namespace

Expr SquaredMagnitude(const Operand& pairs) {
  OpContext op("SquaredMagnitude", pairs.location());
  masked::BatchMask mask;
  const internal::Named x =
      GetOperand(op, mask.Take(pairs, 1), "pairs", internal::Elements::kFloats);
  if (!RequireUniformTail(op, x, 1, "it must hold pairs")) return {};
  const int axis = ir::TypeOf(x.value.values).Rank() - 1;
  const mlir::Value checked =
      op.MatchDim(x.value.values, axis, 2,
                  "the last axis must hold a real and an imaginary part, but " +
                      Describe(x) + ": {s0} against {s1}");
  if (!op.ok()) return {};
  const auto square = [&](int part) {
    const internal::Term value(op.emit(),
                               op.emit().Slice(checked, axis, part, 1));
    return value * value;
  };
  const mlir::Value sum =
      (square(0) + square(1)).Reshape(ir::ShapeOf(checked).drop_back());
  return mask.Give(op.Result(x.value.WithValues(sum)), 0);
}

Expr HannWindow(const SizeExpr& length, const SignalWindowOptions& options,
                Location loc) {
  return CosineWindow("HannWindow", {0.5, -0.5}, length, options, loc);
}

Expr HammingWindow(const SizeExpr& length, const SignalWindowOptions& options,
                   Location loc) {
  return CosineWindow("HammingWindow", {0.54, -0.46}, length, options, loc);
}

Expr BlackmanWindow(const SizeExpr& length, const SignalWindowOptions& options,
                    Location loc) {
  return CosineWindow("BlackmanWindow", {0.42, -0.5, 0.08}, length, options,
                      loc);
}

Expr MelFilters(AnyInt n_fft, AnyInt n_mels, double sample_rate,
                const MelFiltersOptions& options, Location loc) {
  constexpr int64_t kMaxWeights = int64_t{1} << 26;
  OpContext op("MelFilters", loc);
  const int64_t bins = n_fft.value() / 2 + 1;
  const int64_t count = n_mels;
  const double f_max = options.f_max.value_or(sample_rate / 2);
  if (n_fft.value() < 1 || count < 1 || count > kMaxWeights / bins) {
    return op.Fail(absl::StrCat(
        "n_fft and n_mels must be positive, and give at most 2^26 weights, but "
        "are ",
        n_fft.value(), " and ", count));
  }
  if (!(sample_rate > 0 && options.f_min >= 0 && options.f_min < f_max) ||
      std::isinf(sample_rate + f_max)) {
    return op.Fail(absl::StrCat(
        "needs a positive sample_rate and 0 <= f_min < f_max, but they are ",
        sample_rate, ", ", options.f_min, " and ", f_max));
  }
  if (!RequireFloats(op, options.dtype)) return {};
  const double low = ToMels(options.f_min, options.mel_scale);
  const double step = (ToMels(f_max, options.mel_scale) - low) / (count + 1);
  std::vector<double> weights(bins * count);
  int64_t empty = 0;
  for (int64_t filter = 0; filter < count; ++filter) {
    const auto corner = [&](int i) {
      return ToHertz(low + step * (filter + i), options.mel_scale);
    };
    const double left = corner(0), peak = corner(1), right = corner(2);
    const double height = options.normalized ? 2 / (right - left) : 1;
    bool any = false;
    for (int64_t bin = 0; bin < bins; ++bin) {
      const double hertz = sample_rate * bin / n_fft.value();
      const double level = std::min((hertz - left) / (peak - left),
                                    (right - hertz) / (right - peak));
      if (level > 0) weights[bin * count + filter] = height * level;
      any |= level > 0;
    }
    empty += !any;
  }
  if (empty > 0) {
    WarnTrace(absl::StrCat("MelFilters: ", empty,
                           " filters fall between the bins and are all zeros; "
                           "lower n_mels or raise n_fft"),
              loc);
  }
  const absl::StatusOr<Tensor> filters = Tensor::FromBytes(
      kFloat64, {bins, count}, weights.data(), weights.size() * sizeof(double));
  if (!filters.ok()) return op.Fail(std::string(filters.status().message()));
  return Expr(filters->Cast(options.dtype), loc);
}

}  // namespace lithe
