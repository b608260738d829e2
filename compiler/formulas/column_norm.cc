#include "compiler/formulas/column_norm.h"

namespace lithe::formulas {
namespace {

using ir::ShapeOf;
using ir::Size;
using mlir::Value;

// With fewer rows, the sums of the columns would be no smaller than the input.
constexpr int64_t kLeastLength = 4;

Term Over(const Term& sum, const Size& count) {
  return count == 1 ? sum : sum / Size::Max(count, 1);
}

}  // namespace

std::optional<Columns> Columns::Of(const Term& input, Value mask,
                                   llvm::ArrayRef<int64_t> axes,
                                   llvm::ArrayRef<Value> weights) {
  const llvm::ArrayRef<Size> shape = input.shape();
  if (mask || axes.empty() || !input.type().getElement().isF32()) {
    return std::nullopt;
  }
  auto belongs = [&](size_t axis) {
    return shape[axis] == 1 || (llvm::is_contained(axes, axis) &&
                                llvm::all_of(weights, [&](Value weight) {
                                  return !weight || ShapeOf(weight)[axis] == 1;
                                }));
  };
  size_t end = axes.front();
  while (end < shape.size() && belongs(end)) ++end;
  const Columns columns(input, axes, axes.front(), end);
  if (end == shape.size() ||
      ir::ProveAtMost(columns.length_, kLeastLength - 1) == ir::Truth::kTrue) {
    return std::nullopt;
  }
  return columns;
}

Columns::Columns(const Term& input, llvm::ArrayRef<int64_t> axes, size_t begin,
                 size_t end)
    : input_(input),
      axes_(axes),
      outer_(ir::Product(input.shape().take_front(begin))),
      length_(ir::Product(input.shape().slice(begin, end - begin))),
      inner_(ir::Product(input.shape().drop_front(end))),
      columns_(input.shape()) {
  std::fill(columns_.begin() + begin, columns_.begin() + end, Size(1));
  for (int64_t axis : axes) {
    columns_per_population_ = columns_per_population_ * columns_[axis];
  }
}

Term Columns::Matrices(Value x) const {
  return Term(input_.emit(), x).Reshape({outer_, length_, inner_});
}

Term Columns::SumColumns(const Term& x) const {
  return x.SumTo({outer_, 1, inner_}).Reshape(columns_);
}

Term Columns::SumPopulations(const Term& x) const {
  return {x.emit(), x.emit().Reduce(ir::Reduction::kSum, x, axes_)};
}

Term Columns::Row(Value x) const {
  ir::Emitter& emit = input_.emit();
  return Term(emit, emit.Broadcast(x, columns_)).Reshape({outer_, 1, inner_});
}

Columns::Statistics Columns::Measure(bool center, const Term& origins) const {
  ir::Emitter& emit = input_.emit();
  const mlir::Type wide = emit.getF64Type();
  const Size count = length_ * columns_per_population_;
  const Term x = Matrices(input_).Cast(wide);
  if (!center) {
    const Term variance = Over(SumPopulations(SumColumns(x * x)), count);
    return {variance.Like(0), variance};
  }
  // Sums are about the first element of each column, which is at most
  // sqrt(length) deviations from its mean. Taking the square of the sum from
  // the sum of squares then costs only bits that float64 has to spare, and
  // equal values have no deviation at all.
  const Value first =
      emit.Slice(Matrices(origins), 1, 0, Size::Min(length_, 1));
  const Term origin = Term(emit, emit.Unslice(first, 1, 0, 1)).Cast(wide);
  const Term offsets = x - origin;
  const Term sums = SumColumns(offsets);
  const Term squares = SumColumns(offsets * offsets);
  const Term shifts = Over(sums, length_);
  const Term means = origin.Reshape(columns_) + shifts;
  Term spreads = AtLeast(squares - sums * shifts, 0);
  const Term mean = Over(SumPopulations(means), columns_per_population_);
  if (columns_per_population_ != 1) {
    const Term apart = means - mean;
    spreads = spreads + apart * apart * length_;
  }
  return {mean, Over(SumPopulations(spreads), count)};
}

template <typename Op>
Columns::Standard Columns::Standardize(Op op) const {
  const mlir::Type narrow = input_.type().getElement();
  const auto [mean, variance] = Measure(op.getCenter(), input_);
  Term deviations = Matrices(input_);
  if (op.getCenter()) {
    // One float32 cannot hold a mean that is large beside the deviations.
    const Term rough = mean.Cast(narrow);
    const Term rest =
        (mean - rough.Cast(mean.type().getElement())).Cast(narrow);
    deviations = deviations - Row(rough);
    deviations = deviations - Row(rest);
  }
  const Term root = (variance + op.getEpsilon().convertToDouble())
                        .Apply(ir::UnaryKind::kSqrt);
  const Term inverse = (root.Like(1) / root).Cast(narrow);
  const Term each(input_.emit(), input_.emit().Broadcast(inverse, columns_));
  return {deviations, inverse, op.getScale() ? each * op.getScale() : each};
}

ValueList Columns::Expand(ir::NormOp op) const {
  const Standard standard = Standardize(op);
  Term y = standard.deviations * Row(standard.factor);
  if (op.getOffset()) y = y + Row(op.getOffset());
  return {y.Reshape(input_.shape())};
}

ValueList Columns::Expand(ir::NormGradOp op) const {
  const auto [deviations, inverse, factor] = Standardize(op);
  const Value scale = op.getScale();
  const Term g = Matrices(op.getCotangent());
  // The sums that the input needs are also those of the weights.
  const Term sums = SumColumns(g);
  const Term along = SumColumns(g * deviations) * inverse;
  // A scale that is the same throughout a population can wait until the end.
  const bool scale_varies = scale && llvm::any_of(axes_, [&](int64_t axis) {
                              return ShapeOf(scale)[axis] != 1;
                            });
  auto mean = [&](const Term& x) {
    return Over(SumPopulations(scale_varies ? x * scale : x),
                length_ * columns_per_population_);
  };
  const Term slope = Row(mean(along) * inverse);
  Term level = scale_varies ? g * Row(scale) : g;
  if (op.getCenter()) level = level - Row(mean(sums));
  const Term rest = level - deviations * slope;
  ValueList cotangents = {
      (rest * Row(scale_varies ? inverse : factor)).Reshape(input_.shape())};
  if (scale) cotangents.push_back(along.SumTo(ShapeOf(scale)));
  if (op.getOffset()) cotangents.push_back(sums.SumTo(ShapeOf(op.getOffset())));
  return cotangents;
}

}  // namespace lithe::formulas
