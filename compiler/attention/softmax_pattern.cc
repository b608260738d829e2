#include "compiler/attention/softmax_pattern.h"

#include <array>
#include <cmath>
#include <limits>

#include "dialects/lithe/queries.h"

namespace lithe::attention {
namespace {

using ir::BinaryKind;
using ir::Reduction;
using mlir::Value;

// Every Seen here is traced.
class Matcher {
 public:
  explicit Matcher(Frame& frame) : frame_(frame) {}

  std::optional<Softmax> Match(const Seen& y) {
    if (auto custom = Producer<ir::CustomGradientOp>(y.value)) {
      return WithItsRule(y, custom);
    }
    for (const auto& [a, b] : EitherWay(y, BinaryKind::kAdd)) {
      std::optional<Softmax> softmax = Match(a);
      if (softmax && IsNanIfBlind(b, softmax->logits)) {
        return Softmax{softmax->logits, true};
      }
    }
    if (auto quotient = Operands(y, BinaryKind::kDiv)) {
      return Normalized((*quotient)[0], (*quotient)[1]);
    }
    for (const auto& [exps, factor] : EitherWay(y, BinaryKind::kMul)) {
      auto inverse = Operands(factor, BinaryKind::kDiv);
      if (inverse && FillOf((*inverse)[0].value) == 1) {
        return Normalized(exps, (*inverse)[1]);
      }
    }
    return std::nullopt;
  }

 private:
  using Pair = std::array<Seen, 2>;

  Seen At(const Seen& x, Value operand) {
    return frame_.Trace(x.With(operand));
  }

  std::optional<Pair> Operands(const Seen& x, BinaryKind kind) {
    auto op = Producer<ir::BinaryOp>(x.value);
    if (!ir::IsBinary(op, kind)) return std::nullopt;
    return Pair{At(x, op.getLhs()), At(x, op.getRhs())};
  }

  llvm::SmallVector<Pair, 2> EitherWay(const Seen& x, BinaryKind kind) {
    const std::optional<Pair> pair = Operands(x, kind);
    if (!pair) return {};
    return {*pair, {(*pair)[1], (*pair)[0]}};
  }

  Seen WithoutStops(Seen x) {
    while (auto stop = Producer<ir::StopGradientOp>(x.value)) {
      x = At(x, stop.getInput());
    }
    return x;
  }

  // Takes a `kind` with a constant off `x`, if there is one.
  bool TakeBound(Seen& x, BinaryKind kind, double bound) {
    const std::optional<Pair> pair = Operands(x, kind);
    if (!pair || FillOf((*pair)[1].value) != bound) return false;
    x = (*pair)[0];
    return true;
  }

  // What `x` reduces over the keys.
  std::optional<Seen> Reduced(const Seen& x, Reduction kind) {
    auto reduce = Producer<ir::ReduceOp>(x.value);
    if (!reduce || reduce.getKind() != kind) return std::nullopt;
    const llvm::ArrayRef<ir::Size> dims = ir::ShapeOf(reduce.getInput());
    const auto axes = llvm::filter_to_vector(
        reduce.getAxes(), [&](int64_t axis) { return dims[axis] != 1; });
    if (axes.size() != 1 || frame_.Spans(x, frame_.FromEnd(-1))) {
      return std::nullopt;
    }
    Seen input = x.With(reduce.getInput());
    input.axes[axes[0]] = {frame_.FromEnd(-1), std::nullopt};
    input = frame_.Trace(input);
    // Two slices may start together, and end apart.
    const bool is_sliced =
        llvm::any_of(input.axes, [](const Seen::Axis& it) { return it.start; });
    if (is_sliced && dims[axes[0]] != frame_.DimsOf(frame_.order()).back())
      return std::nullopt;
    return input;
  }

  bool IsReductionOf(const Seen& x, Reduction kind, const Seen& of) {
    const std::optional<Seen> input = Reduced(x, kind);
    return input && frame_.Same(*input, of);
  }

  bool IsMaximumOf(const Seen& x, const Seen& logits) {
    const std::optional<Seen> input = Reduced(WithoutStops(x), Reduction::kMax);
    return input && frame_.Same(WithoutStops(*input), WithoutStops(logits));
  }

  // exp(logits - maximum), over their sum.
  std::optional<Softmax> Normalized(const Seen& exps, Seen sum) {
    auto exp = Producer<ir::UnaryOp>(exps.value);
    if (!exp || exp.getKind() != ir::UnaryKind::kExp) return std::nullopt;
    auto difference = Operands(At(exps, exp.getInput()), BinaryKind::kSub);
    if (!difference) return std::nullopt;
    auto& [logits, shift] = *difference;
    const double largest = ir::TypeOf(exp).getElement().isF32()
                               ? std::numeric_limits<float>::max()
                               : std::numeric_limits<double>::max();
    const bool sum_is_floored = TakeBound(sum, BinaryKind::kMax, 1);
    shift = WithoutStops(shift);
    TakeBound(shift, BinaryKind::kMin, largest);
    const bool shift_is_finite = TakeBound(shift, BinaryKind::kMax, -largest);
    if (!IsReductionOf(sum, Reduction::kSum, exps) ||
        !IsMaximumOf(shift, logits)) {
      return std::nullopt;
    }
    return Softmax{logits, !(sum_is_floored && shift_is_finite)};
  }

  // The rule must be y * (g - sum(g * y)).
  std::optional<Softmax> WithItsRule(const Seen& result,
                                     ir::CustomGradientOp op) {
    if (op.getInputs().size() != 1 || op.getNumResults() != 1 ||
        op.getInputs()[0].getType() != result.value.getType()) {
      return std::nullopt;
    }
    const Seen y = At(result, op.getOutputs()[0]);
    std::optional<Softmax> softmax = Match(y);
    if (!softmax ||
        !frame_.Same(softmax->logits, At(result, op.getInputs()[0])) ||
        !llvm::all_of(op.getBackward().front(), [](mlir::Operation& step) {
          return mlir::isMemoryEffectFree(&step);
        })) {
      return std::nullopt;
    }
    const Seen g = At(result, op.getBackward().getArgument(0));
    auto times_y = [&](const std::optional<Seen>& x) -> std::optional<Seen> {
      if (!x) return std::nullopt;
      for (const auto& [a, b] : EitherWay(*x, BinaryKind::kMul)) {
        if (frame_.Same(a, y)) return b;
      }
      return std::nullopt;
    };
    const auto factor = times_y(At(result, ir::Yielded(op.getBackward())[0]));
    const auto centred =
        factor ? Operands(*factor, BinaryKind::kSub) : std::nullopt;
    if (!centred || !frame_.Same((*centred)[0], g)) return std::nullopt;
    const auto term = times_y(Reduced((*centred)[1], Reduction::kSum));
    return term && frame_.Same(*term, g) ? softmax : std::nullopt;
  }

  // select(maximum == -inf, NaN, 0)
  bool IsNanIfBlind(const Seen& x, const Seen& logits) {
    auto select = Producer<ir::SelectOp>(x.value);
    if (!select || FillOf(select.getOnFalse()) != 0 ||
        !std::isnan(FillOf(select.getOnTrue()).value_or(0))) {
      return false;
    }
    const Seen condition = At(x, select.getCondition());
    auto equal = Producer<ir::CompareOp>(condition.value);
    return equal && equal.getPredicate() == ir::Predicate::kEq &&
           FillOf(equal.getRhs()) == -HUGE_VAL &&
           IsMaximumOf(At(condition, equal.getLhs()), logits);
  }

  Frame& frame_;
};

}  // namespace

std::optional<double> FillOf(Value value) {
  auto fill = Producer<ir::FillOp>(value);
  const auto number =
      fill ? mlir::dyn_cast<mlir::FloatAttr>(fill.getValue()) : nullptr;
  return number ? std::optional(number.getValueAsDouble()) : std::nullopt;
}

std::optional<Softmax> MatchSoftmax(Frame& frame, const Seen& weights) {
  return Matcher(frame).Match(weights);
}

}  // namespace lithe::attention
