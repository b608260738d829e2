#include "compiler/formulas/norm.h"

#include "compiler/formulas/column_norm.h"

namespace lithe::formulas {
namespace {

using ir::ShapeOf;
using mlir::Value;

// What a norm and its gradient share.
struct Norm {
  template <typename Op>
  Norm(ir::Emitter& emit, Op op)
      : population({emit, op.getInput()}, op.getMask(), op.getAxes()),
        spread(population.Measure(op.getCenter())),
        inverse(Inverse(spread.variance + op.getEpsilon().convertToDouble())),
        scale(op.getScale()),
        scale_varies(scale && llvm::any_of(op.getAxes(), [&](int64_t axis) {
                       return ShapeOf(scale)[axis] != 1;
                     })) {}

  static Term Inverse(const Term& variance) {
    const Term deviation = variance.Apply(ir::UnaryKind::kSqrt);
    return deviation.Like(1) / deviation;
  }

  Term Unit() const { return spread.deviations * inverse; }
  // All that multiplies the deviations, if the scale does not vary.
  Term Factor() const { return scale ? inverse * scale : inverse; }

  Population population;
  Population::Spread spread;
  Term inverse;
  Value scale;
  // Within a population, as a layer norm's does and a batch norm's does not.
  bool scale_varies;
};

template <typename Op>
std::optional<Columns> ColumnsOf(ir::Emitter& emit, Op op) {
  return Columns::Of({emit, op.getInput()}, op.getMask(), op.getAxes(),
                     {op.getScale(), op.getOffset()});
}

}  // namespace

Population::Population(const Term& input, Value mask,
                       llvm::ArrayRef<int64_t> axes)
    : input_(input), mask_(mask), axes_(axes), count_(Count()) {}

Term Population::Count() const {
  ir::Emitter& emit = input_.emit();
  ir::Size stretched = 1;
  llvm::SmallVector<int64_t> masked_axes;
  for (int64_t axis : axes_) {
    if (mask_ && ShapeOf(mask_)[axis] != 1) {
      masked_axes.push_back(axis);
    } else {
      stretched = stretched * input_.shape()[axis];
    }
  }
  Term count(emit, emit.SizeValue(stretched));
  if (!masked_axes.empty()) {
    count = Term(emit, emit.Reduce(ir::Reduction::kSum,
                                   Term(emit, mask_).ToInt64(), masked_axes)) *
            stretched;
  }
  return AtLeast(count, 1).Cast(input_.type().getElement());
}

Term Population::Real(const Term& x) const {
  return mask_ ? Where({x.emit(), mask_}, x, 0) : x;
}

Term Population::Sum(const Term& x) const {
  return {x.emit(), x.emit().Reduce(ir::Reduction::kSum, x, axes_)};
}

Population::Spread Population::Measure(bool center) const {
  const Term x = Real(input_);
  if (!center) {
    const Term variance = Mean(x * x);
    return {variance.Like(0), x, variance};
  }
  // One float cannot hold a mean that is large beside the deviations, so it
  // comes in two parts. The differences from the first are exact where that
  // matters, and equal values have no deviation at all. Their two orders keep
  // them apart, as each is cheaper to compute than to store.
  const Term rough = Sum(x * (count_.Like(1) / count_));
  const Term excess = Mean(Real(x.Like(rough) - x));
  const Term deviations = Real(x - rough + excess);
  const Term mean = rough - excess;
  return {mean, deviations, Mean(deviations * deviations)};
}

ValueList Expand(ir::Emitter& emit, ir::NormOp op) {
  if (const auto columns = ColumnsOf(emit, op)) return columns->Expand(op);
  const Norm norm(emit, op);
  Term y = norm.scale_varies ? norm.Unit() * norm.scale
                             : norm.spread.deviations * norm.Factor();
  if (op.getOffset()) y = y + op.getOffset();
  return {norm.population.Real(y)};
}

ValueList Expand(ir::Emitter& emit, ir::NormGradOp op) {
  if (const auto columns = ColumnsOf(emit, op)) return columns->Expand(op);
  const Norm norm(emit, op);
  const Population& population = norm.population;
  const Term g = population.Real({emit, op.getCotangent()});
  auto centered = [&](const Term& x) {
    return op.getCenter() ? x - population.Mean(x) : x;
  };
  // The sums for the weights come first, before `g` may be overwritten.
  const Value of_offset =
      op.getOffset() ? Value(g.SumTo(ShapeOf(op.getOffset()))) : Value();
  Value of_input, of_scale;
  if (norm.scale_varies) {
    const Term unit = norm.Unit();
    const Term h = g * norm.scale;
    of_scale = (g * unit).SumTo(ShapeOf(norm.scale));
    const Term level = centered(h);
    of_input = (level - unit * population.Mean(h * unit)) * norm.inverse;
  } else {
    // The sums that the input needs are also those of the weights.
    const Term& deviations = norm.spread.deviations;
    const Term along = population.Sum(g * deviations) * norm.inverse;
    if (norm.scale) of_scale = along.SumTo(ShapeOf(norm.scale));
    const Term slope = along * norm.inverse / population.count();
    const Term level = centered(g);
    const Term rest = level - deviations * slope;
    of_input = rest * norm.Factor();
  }
  ValueList cotangents = {population.Real({emit, of_input})};
  if (of_scale) cotangents.push_back(of_scale);
  if (of_offset) cotangents.push_back(of_offset);
  return cotangents;
}

}  // namespace lithe::formulas
