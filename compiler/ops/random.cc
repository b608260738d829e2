// Random draws, as formulas on counter-based random bits.

#include "lithe/random.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "compiler/masks/rules.h"
#include "compiler/ops/broadcast.h"
#include "lithe/ops.h"

namespace lithe {
namespace {

using internal::AtLeast;
using internal::AtMost;
using internal::Describe;
using internal::Elements;
using internal::ElementTypeOf;
using internal::Named;
using internal::OpContext;
using internal::RaggedAxis;
using internal::Term;
using internal::Traced;
using ir::UnaryKind;
using mlir::Value;

// SplitMix64's increment. It is odd, so a stream repeats only after 2^64 draws.
constexpr auto kIncrement = static_cast<int64_t>(0x9e3779b97f4a7c15);
constexpr double kPerBitPattern = 0x1p-32;

// The greatest value of the float type that is below `high`.
double Below(double high, DType dtype) {
  if (dtype == kBFloat16) {
    llvm::APFloat below(std::nextafter(high, -HUGE_VAL));
    bool inexact = false;
    below.convert(llvm::APFloat::BFloat(), llvm::APFloat::rmTowardNegative,
                  &inexact);
    return below.convertToDouble();
  }
  return dtype == kFloat64
             ? std::nextafter(high, -HUGE_VAL)
             : std::nextafter(static_cast<float>(high), -HUGE_VALF);
}

// bfloat16 is drawn as float32, and rounded.
template <typename Options>
Options InFloat32(Options options) {
  options.dtype = kFloat32;
  return options;
}

// One op's draws, all of one shape.
class Draws {
 public:
  Draws(const char* name, const Variable& state, const DrawShape& shape,
        Location loc)
      : op(name, loc), state_(state) {
    if (shape.like()) {
      Traced like = op.Get(masked::Bare(*shape.like()));
      mask_ = shape.like()->mask();
      if (!op.ok()) return;
      levels = like.ragged;
      flat = ir::Shape(ir::ShapeOf(like.values));
    } else {
      flat = GetDims(op, shape.dims());
    }
    // Finds out now whether the trace may use the variable.
    op.Get(state_);
  }

  bool RequireFloat(DType dtype) {
    if (!IsFloat(dtype)) op.Fail("draws floats, not " + Describe(dtype));
    return op.ok();
  }

  Term Bits() {
    Expr key = state_;
    Assign(state_, key + kIncrement);
    ir::Emitter& emit = op.emit();
    return {emit, ir::RandomBitsOp::create(
                      emit, ir::TensorType::get(flat, emit.getI32Type()),
                      op.Get(key).values)};
  }

  // In [0, 1).
  Term Unit(DType dtype) {
    mlir::Type type = ElementTypeOf(dtype, op.emit().getContext());
    Term bits = Bits().Cast(type);
    if (dtype == kFloat64) {
      bits = bits + (Bits().Cast(type) * kPerBitPattern + 0.5);
    }
    return AtMost(bits * kPerBitPattern + 0.5, Below(1, dtype));
  }

  // In (0, 1).
  Term OpenUnit(DType dtype) {
    return AtLeast(Unit(dtype), (1 - Below(1, dtype)) / 4);
  }

  Expr Result(Value values) {
    return AddMask(op.Result({values, levels}), mask_);
  }

  OpContext op;
  llvm::SmallVector<RaggedAxis, 1> levels;
  ir::Shape flat;

 private:
  const Variable& state_;
  Expr mask_;
};

bool RequireNormal(Draws& draws, const NormalOptions& options) {
  if (!std::isfinite(options.mean) || !std::isfinite(options.stddev) ||
      options.stddev < 0) {
    draws.op.Fail("needs a finite mean, and a finite stddev of at least 0");
  }
  return draws.RequireFloat(options.dtype);
}

// The inverse of erf, for |y| <= erf(sqrt(2)). The first guess is within 0.04,
// and each of Newton's steps doubles its digits.
Term InverseErf(const Term& y, int steps) {
  Term x = ((-(y * y)).Apply(UnaryKind::kLog1p) * (-std::numbers::pi / 4))
               .Apply(UnaryKind::kSqrt) *
           y.Apply(UnaryKind::kSign);
  for (int step = 0; step < steps; ++step) {
    x = x - (x.Apply(UnaryKind::kErf) - y) * (x * x).Apply(UnaryKind::kExp) *
                (0.5 / std::numbers::inv_sqrtpi);
  }
  return x;
}

}  // namespace

Generator::Generator(uint64_t seed, std::string name, Location loc)
    : state_(std::move(name), Tensor::Scalar(static_cast<int64_t>(seed)),
             {.trainable = false}, loc) {}

void Generator::Seed(uint64_t seed) const {
  // The value has the variable's type, so nothing can fail.
  state_.Assign(Tensor::Scalar(static_cast<int64_t>(seed))).IgnoreError();
}

Expr Generator::Uniform(const DrawShape& shape, const UniformOptions& options,
                        Location loc) const {
  Draws draws("Uniform", state_, shape, loc);
  if (options.dtype == kBFloat16) {
    const Expr wide = Uniform(shape, InFloat32(options), loc);
    return Cast(Minimum(wide, Below(options.high, kBFloat16)), kBFloat16);
  }
  double width = options.high - options.low;
  if (!(width > 0) || !std::isfinite(width)) {
    return draws.op.Fail("low must be less than high, and both finite");
  }
  if (!draws.RequireFloat(options.dtype)) return {};
  Term unit = draws.Unit(options.dtype);
  if (options.low == 0 && options.high == 1) return draws.Result(unit);
  return draws.Result(
      AtMost(unit * width + options.low, Below(options.high, options.dtype)));
}

Expr Generator::Integers(const DrawShape& shape, const SizeExpr& limit,
                         Location loc) const {
  Draws draws("Integers", state_, shape, loc);
  ir::Size count = draws.op.GetSize(limit);
  if (!draws.op.ok()) return {};
  Term drawn = (draws.Unit(kFloat64) * count).ToInt64();
  return draws.Result(
      draws.op.CheckSizes(AtMost(drawn, count - 1), count, ir::Predicate::kGe,
                          1, "the limit must be positive, but is {s0}"));
}

Expr Generator::Normal(const DrawShape& shape, const NormalOptions& options,
                       Location loc) const {
  Draws draws("Normal", state_, shape, loc);
  if (options.dtype == kBFloat16) {
    return Cast(Normal(shape, InFloat32(options), loc), kBFloat16);
  }
  if (!RequireNormal(draws, options)) return {};
  // The Box-Muller transform.
  Term radius = (draws.OpenUnit(options.dtype).Apply(UnaryKind::kLog) * -2)
                    .Apply(UnaryKind::kSqrt);
  Term angle = draws.Unit(options.dtype) * (2 * std::numbers::pi);
  return draws.Result(radius * angle.Apply(UnaryKind::kCos) * options.stddev +
                      options.mean);
}

Expr Generator::TruncatedNormal(const DrawShape& shape,
                                const NormalOptions& options,
                                Location loc) const {
  Draws draws("TruncatedNormal", state_, shape, loc);
  if (options.dtype == kBFloat16) {
    return Cast(TruncatedNormal(shape, InFloat32(options), loc), kBFloat16);
  }
  if (!RequireNormal(draws, options)) return {};
  using std::numbers::sqrt2;
  Term mass = (draws.Unit(options.dtype) * 2 - 1) * std::erf(sqrt2);
  Term normal = InverseErf(mass, options.dtype == kFloat64 ? 4 : 3) * sqrt2;
  return draws.Result(AtMost(AtLeast(normal, -2), 2) * options.stddev +
                      options.mean);
}

Expr Generator::Bernoulli(const DrawShape& shape, double probability,
                          Location loc) const {
  Draws draws("Bernoulli", state_, shape, loc);
  if (!(probability >= 0 && probability <= 1)) {
    return draws.op.Fail("the probability must be in [0, 1], but is " +
                         std::to_string(probability));
  }
  if (!draws.op.ok()) return {};
  // True for the lowest bit patterns.
  int64_t patterns = std::llround(probability / kPerBitPattern);
  constexpr int64_t kLowest = std::numeric_limits<int32_t>::min();
  Term bits = draws.Bits();
  return draws.Result(patterns == 0 ? bits < kLowest
                                    : bits <= kLowest + patterns - 1);
}

Expr Generator::Bernoulli(const DrawShape& shape, const Expr& probability,
                          Location loc) const {
  Draws draws("Bernoulli", state_, shape, loc);
  OpContext& op = draws.op;
  if (masked::HasMask(probability)) {
    return masked::Elementwise(
        {Bernoulli(shape, FillPadding(probability)), probability},
        [](const masked::Operands& bare) { return bare[0].ToExpr(); });
  }
  Named chance =
      GetOperand(op, probability, "the probability", Elements::kFloats);
  if (!op.ok()) return {};
  Term given(op.emit(), chance.value.values);
  chance.value.values =
      op.Check((given >= 0) & (given <= 1), given,
               "the probability must be in [0, 1], but is {v0} at position {i}",
               Value(given));
  Term unit = draws.Unit(chance.value.dtype());
  ir::Shape dims = Traced(unit, draws.levels).shape();
  Traced stretched =
      Stretch(op, chance, dims, draws.levels, "the shape is " + Describe(dims));
  if (!op.ok()) return {};
  return draws.Result(unit < stretched.values);
}

Expr Generator::Categorical(const Operand& logits) const {
  Expr scores = internal::Wide(logits).ToExpr();
  Draws draws("Categorical", state_, DrawShape::Like(scores),
              logits.location());
  Traced input =
      GetOperand(draws.op, masked::Bare(scores), "logits", Elements::kFloats)
          .value;
  if (!draws.op.ok()) return {};
  // The largest logit after adding Gumbel noise has the softmax's distribution.
  Term noise = (-draws.OpenUnit(input.dtype()).Apply(UnaryKind::kLog))
                   .Apply(UnaryKind::kLog);
  return ArgMax(draws.Result(Term(draws.op.emit(), input.values) - noise));
}

}  // namespace lithe
