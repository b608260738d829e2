// The ops of indexing_ops.h that take and put elements.

#include "compiler/masks/steps.h"
#include "compiler/ops/places.h"
#include "lithe/indexing_ops.h"
#include "lithe/masks.h"

namespace lithe {
namespace {

using namespace internal;  // NOLINT: terms, rows and the algebra of masks.
using ir::Reduction;
using ir::Shape;
using ir::ShapeOf;

Traced Take(OpContext& op, const Traced& x, const Places& places) {
  if (!op.ok()) return {};
  const Term rows = FlattenLeading(op.emit(), x, places.covered);
  const Term numbers(op.emit(), places.rows.values);
  return places.rows.WithValues(
      rows.At(numbers.Flatten())
          .Reshape(Join(numbers.shape(), rows.shape().drop_front())));
}

// Along a padded axis, an index counts real steps.
Expr TakeAlongMasked(Expr x, const Expr& indices, int axis) {
  const Expr ids = FillPadding(indices);
  const Expr plain = TakeAlongAxis(Bare(x), ids, axis);
  if (!TraceOk()) return {};
  axis = masked::FromStart(axis, x.rank());
  if (x.is_ragged() && masked::IsPaddedOn(PartsOf(x), axis))
    return LoseMask(plain);
  x = masked::Compact(x, axis);
  MaskParts parts = PartsOf(x);
  for (MaskPart& part : parts) {
    if (!Has(part.axes(), axis) && !x.is_ragged_axis(axis)) continue;
    part.real = TakeAlongAxis(Spread(part.real, x, Bit(axis)), ids, axis);
    part.displaced = false;
  }
  llvm::append_range(parts, PartsOf(indices));
  return Attach(TakeAlongAxis(Bare(x), ids, axis), parts);
}

// Rows of a table, and the updates that go to them.
struct Updates {
  Term table;
  Term at;
  Term values;

  Term Scatter(Reduction kind, const Term& base, const Term& terms) const {
    return {at.emit(), at.emit().Scatter(kind, base, at, terms)};
  }
};

Reduction ReductionOf(ScatterMode mode, bool of_bools) {
  switch (mode) {
    case ScatterMode::kSet:
      return Reduction::kSet;
    case ScatterMode::kProd:
      return of_bools ? Reduction::kMin : Reduction::kProd;
    case ScatterMode::kMax:
      return Reduction::kMax;
    case ScatterMode::kMin:
      return Reduction::kMin;
    case ScatterMode::kSum:
    case ScatterMode::kMean:
      break;
  }
  return of_bools ? Reduction::kMax : Reduction::kSum;
}

Term Apply(const Updates& updates, const ScatterOptions& options) {
  ir::Emitter& emit = updates.at.emit();
  const ir::TensorType type = updates.values.type();
  const Reduction kind =
      ReductionOf(options.mode, type.getElement().isInteger(1));
  Term base = updates.table;
  if (!options.include_self && kind != Reduction::kSet) {
    base = updates.Scatter(Reduction::kSet, base,
                           {emit, emit.Identity(type, kind)});
  }
  const Term total = updates.Scatter(kind, base, updates.values);
  if (options.mode != ScatterMode::kMean) return total;

  auto column = [&](const Term& like, int value) {
    Shape shape(like.shape().size(), 1);
    shape[0] = like.shape()[0];
    return Term(
        emit,
        emit.FillInteger(ir::TensorType::get(shape, emit.getI64Type()), value));
  };
  const Term start = column(total, options.include_self ? 1 : 0);
  const Term counts =
      AtLeast(
          updates.Scatter(Reduction::kSum, start, column(updates.values, 1)), 1)
          .Cast(type.getElement());
  return type.IsFloat() ? total / counts : Quotient(total, counts);
}

// The elements of `all` that are `real`, as rows of one element.
Updates RealElements(OpContext& op, const Updates& all, const Term& real) {
  const ir::Size width = ir::Product(all.table.shape().drop_front());
  const Term elements =
      Iota(op.emit(), {all.at.shape()[0], width}, 1) +
      (all.at.ToInt64() * width).Reshape({all.at.shape()[0], 1});
  const Term kept = TruePositions(op, real);
  return {all.table.Flatten(), elements.Flatten().At(kept),
          all.values.Flatten().At(kept)};
}

// Where `x` is not padding, as bools of its shape. Empty if it has no mask.
Expr RealOf(const Operand& x) {
  return IsPadded(x) ? FillPadding(OnesLike(x, kBool), false) : Expr();
}

enum class Way { kSlices, kAlongAxis, kCoordinates };

// Masked updates, and those of masked indices, are left out.
Expr Put(const char* name, Way way, const Operand& x, const Operand& indices,
         const Operand& given, int axis, const ScatterOptions& options) {
  OpContext op(name, x.location());
  const Operand updates =
      IsPadded(given) && IsPadded(indices) &&
              (axis == 0 || way == Way::kAlongAxis)
          ? Operand(LineUpSteps(*given.expr(), *indices.expr()))
          : given;
  const Operand bare = Bare(updates);
  const auto operands = GetOperands(
      op, {{"x", &x}, {"updates", &bare}},
      options.mode == ScatterMode::kMean ? Elements::kNumbers : Elements::kAny);
  const Named ids = GetOperand(op, FillPadding(indices.ToExpr()), "indices",
                               Elements::kIntegers);
  if (!op.ok()) return {};
  const Named& target = operands[0];
  const Places places =
      way == Way::kCoordinates
          ? PlacesAtCoordinates(op, target, ids, 0)
          : (way == Way::kSlices ? PlacesOfSlices : PlacesAlongAxis)(
                op, target, ids, op.GetAxis(axis, target.value.rank()));
  if (!op.ok()) return {};

  ir::Emitter& emit = op.emit();
  const Term table = FlattenLeading(emit, target.value, places.covered);
  const Shape shape = Join(places.rows.shape(), table.shape().drop_front());
  auto as_rows = [&](const Named& operand) {
    const Traced all = Stretch(op, operand, shape, places.rows.ragged,
                               "the places are " + Describe(shape));
    return op.ok() ? FlattenLeading(emit, all, places.rows.rank()) : table;
  };
  Updates all = {table, Term(emit, places.rows.values).Flatten(),
                 as_rows(operands[1])};

  Expr real = RealOf(indices);
  if (!real.empty() && way != Way::kAlongAxis) {
    if (way == Way::kCoordinates) real = ReduceAll(real, -1);
    real = WithRank(real, real.rank() + table.type().Rank() - 1);
  }
  if (IsPadded(updates))
    real = real.empty() ? RealOf(updates) : real && RealOf(updates);
  if (!real.empty()) {
    const Term chosen = as_rows({"the mask", op.Get(real)});
    if (op.ok()) all = RealElements(op, all, chosen);
  }
  if (!op.ok()) return {};
  return op.Result(target.value.WithValues(
      Apply(all, options).Reshape(ShapeOf(target.value.values))));
}

}  // namespace

Expr TakeAlongAxis(const Operand& x, const Operand& indices, int axis) {
  OpContext op("TakeAlongAxis", x.location());
  if (ProbabilitiesOf(x)) {
    return MoveProbabilities({*x.expr()}, [=](const auto& one) {
      return TakeAlongAxis(one[0], indices, axis);
    });
  }
  if (HaveMasks({x, indices}))
    return TakeAlongMasked(x.ToExpr(), indices.ToExpr(), axis);
  const Named input = GetOperand(op, x, "x");
  const Named ids = GetOperand(op, indices, "indices", Elements::kIntegers);
  if (!op.ok()) return {};
  const Places places =
      PlacesAlongAxis(op, input, ids, op.GetAxis(axis, input.value.rank()));
  return op.Result(Take(op, input.value, places));
}

Expr GatherNd(const Operand& x, const Operand& indices,
              const GatherNdOptions& options) {
  OpContext op("GatherNd", x.location());
  if (HasMask(indices)) {
    const Expr& ids = *indices.expr();
    const Expr taken = GatherNd(x, FillPadding(ids), options);
    return AddMask(taken, op.ok() ? ReduceAll(RealOf(ids), -1) : Expr());
  }
  const Named input = GetOperand(op, x, "x");
  const Named ids = GetOperand(op, indices, "indices", Elements::kIntegers);
  return op.Result(
      Take(op, input.value,
           PlacesAtCoordinates(op, input, ids, options.batch_dims)));
}

Expr Scatter(const Operand& x, const Operand& indices, const Operand& updates,
             int axis, const ScatterOptions& options) {
  return Put("Scatter", Way::kSlices, x, indices, updates, axis, options);
}

Expr PutAlongAxis(const Operand& x, const Operand& indices,
                  const Operand& updates, int axis,
                  const ScatterOptions& options) {
  return Put("PutAlongAxis", Way::kAlongAxis, x, indices, updates, axis,
             options);
}

Expr ScatterNd(const Operand& x, const Operand& indices, const Operand& updates,
               const ScatterOptions& options) {
  return Put("ScatterNd", Way::kCoordinates, x, indices, updates, 0, options);
}

}  // namespace lithe
