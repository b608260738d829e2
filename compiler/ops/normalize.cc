// The norm, and its statistics.

#include "compiler/ops/normalize.h"

#include <cmath>
#include <limits>

#include "compiler/formulas/column_norm.h"
#include "compiler/formulas/norm.h"
#include "compiler/ops/broadcast.h"
#include "compiler/tracer/masks.h"
#include "lithe/masks.h"
#include "lithe/nn_ops.h"

namespace lithe {
namespace {

using internal::Describe;
using internal::Elements;
using internal::Named;
using internal::OpContext;
using internal::Traced;
using ir::Shape;
using ir::ShapeOf;
using mlir::Value;

// An operand in the terms of its flat values.
struct FlatOperand {
  Named x;
  llvm::SmallVector<int64_t> axes = {};
  Value mask = nullptr;
  // These two are in the terms of the whole operand.
  internal::AxisSet reduced = 0;
  internal::MaskParts parts = {};
};

// `mask` has the rank of `x`.
Value FlatMask(OpContext& op, const Expr& mask, const Named& x) {
  if (!op.ok()) return nullptr;
  Shape shape = x.value.shape();
  for (int axis = x.value.flat_axis() + 1; axis < x.value.rank(); ++axis) {
    if (internal::IsOne(mask, axis)) shape[axis] = 1;
  }
  return Stretch(op, GetOperand(op, mask, "the mask", Elements::kBools), shape,
                 x.value.ragged, Describe(x))
      .values;
}

FlatOperand GetFlat(OpContext& op, const Expr& x, const Axes& axes) {
  FlatOperand flat = {GetOperand(op, x.WithMask({}), "x", Elements::kFloats)};
  if (!op.ok()) return flat;
  const int last_leading = flat.x.value.flat_axis();
  int leading = 0;
  for (int axis : GetAxes(op, axes, flat.x.value.rank())) {
    flat.reduced |= internal::Bit(axis);
    if (axis <= last_leading) ++leading;
    if (axis >= last_leading) flat.axes.push_back(axis - last_leading);
  }
  if (leading != 0 && leading != last_leading + 1) {
    op.Fail("takes all of the axes up to the last ragged one, or none, but " +
            Describe(flat.x) + "; " + internal::kMapOrPad);
  }
  flat.parts = internal::PartsOf(x);
  if (!flat.parts.empty())
    flat.mask = FlatMask(op, AllReal(flat.parts), flat.x);
  return flat;
}

Value GetWeight(OpContext& op, const Expr& weight, const char* role,
                const Named& x) {
  if (weight.empty()) return nullptr;
  const Named given =
      GetOperand(op, FillPadding(weight), role, Elements::kFloats);
  if (op.ok() && given.value.dtype() != x.value.dtype()) {
    op.Fail("needs one type, but " + Describe(x, given) + "; use Cast");
  }
  Shape shape(ShapeOf(x.value.values));
  const size_t ragged = x.value.is_ragged() ? 1 : 0;
  const Value fitted = FitToStretch(
      op, given, llvm::ArrayRef(shape).drop_front(ragged), Describe(x));
  if (!op.ok()) return nullptr;
  return op.emit().Reshape(fitted,
                           internal::Join(Shape(ragged, 1), ShapeOf(fitted)));
}

// The mean and the variance, by the ops that a norm of `x` has too.
std::pair<internal::Term, internal::Term> Measure(const internal::Term& x,
                                                  const FlatOperand& flat) {
  if (const auto columns = formulas::Columns::Of(x, flat.mask, flat.axes)) {
    const auto [mean, variance] =
        columns->Measure(/*center=*/true, x.StopGradient());
    const internal::Term narrow = mean.Cast(x.type().getElement());
    return {narrow, variance.Cast(x.type().getElement())};
  }
  const formulas::Population::Spread spread =
      formulas::Population(x, flat.mask, flat.axes).Measure(/*center=*/true);
  return {spread.mean, spread.variance};
}

}  // namespace

Expr internal::TraceNorm(const Expr& x, const Axes& axes,
                         const NormalizeOptions& options, bool center,
                         Location loc) {
  OpContext op("Normalize", loc);
  const FlatOperand flat = GetFlat(op, x, axes);
  if (!op.ok()) return {};
  if (!(options.epsilon > 0) || !std::isfinite(options.epsilon)) {
    return op.Fail("epsilon must be positive and finite, but is " +
                   std::to_string(options.epsilon));
  }
  const Value scale = GetWeight(op, options.scale, "scale", flat.x);
  const Value offset = GetWeight(op, options.offset, "offset", flat.x);
  if (!op.ok()) return {};
  const Traced& input = flat.x.value;
  // An epsilon that rounds to 0 would make NaN of equal values.
  const double least = input.dtype() == kFloat64
                           ? std::numeric_limits<double>::min()
                           : std::numeric_limits<float>::min();
  const Value result = ir::NormOp::create(
      op.emit(), input.values.getType(), input.values, scale, offset, flat.mask,
      flat.axes, llvm::APFloat(std::max(options.epsilon, least)), center);
  return op.Result(input.WithValues(result)).WithMask(x.mask());
}

Expr Normalize(const Expr& x, const Axes& axes, const NormalizeOptions& options,
               Location loc) {
  return internal::TraceNorm(x, axes, options, /*center=*/true, loc);
}

MomentsResult Moments(const Expr& x, const Axes& axes, Location loc) {
  OpContext op("Moments", loc);
  const FlatOperand flat = GetFlat(op, x, axes);
  if (!op.ok()) return {};
  const Traced& input = flat.x.value;
  const auto [mean, variance] = Measure({op.emit(), input.values}, flat);
  Shape shape;
  for (auto [axis, dim] : llvm::enumerate(ShapeOf(input.values))) {
    if (!llvm::is_contained(flat.axes, axis)) shape.push_back(dim);
  }
  const internal::MaskParts left =
      Reduced(flat.parts, flat.reduced, /*keepdims=*/false);
  const bool keeps_rows = !llvm::is_contained(flat.axes, 0);
  auto result = [&](const internal::Term& statistic) {
    const Value values = statistic.Reshape(shape);
    return Attach(
        op.Result(keeps_rows ? input.WithValues(values) : Traced(values)),
        left);
  };
  return {result(mean), result(variance)};
}

}  // namespace lithe
