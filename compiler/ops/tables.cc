// Embedding bags and the softmax within segments.

#include <cmath>

#include "compiler/masks/steps.h"
#include "compiler/ops/groups.h"
#include "lithe/masks.h"
#include "lithe/ragged_ops.h"
#include "lithe/table_ops.h"

namespace lithe {
namespace {

using namespace internal;  // NOLINT: terms, rows and the algebra of masks.
using ir::Reduction;
using mlir::Value;

// The maximum over the axis before the last, or 0 over nothing.
Expr FirstMaximum(OpContext& op, const Expr& x) {
  const Named rows = GetOperand(op, x, "the rows");
  const auto bags = Groups::Along(op, rows, -2);
  if (!bags) return {};
  const Term values = bags->values();
  const Term positions =
      Iota(op.emit(), values.shape(), values.type().Rank() - 2);
  const Term highest = bags->Reduce(Reduction::kMax, values);
  const Term sizes =
      bags->by_rows()
          ? RowSizes(op.emit(), rows.value.ragged.back().splits)
                .Reshape({highest.shape()[0], 1})
          : Term(op.emit(), op.emit().SizeValue(values.shape().end()[-2]));
  const Term result = WithGradient(
      {values}, Where(sizes > 0, highest, 0), [&](Term g) -> ValueList {
        const Term is_highest = values.Equals(bags->Spread(highest));
        const Term first = bags->Reduce(
            Reduction::kMin, Where(is_highest, positions, positions.Highest()));
        const Term wins = positions.Equals(bags->Spread(first));
        return {Where(wins, bags->Spread(g), 0)};
      });
  return op.Result(bags->Result(result, /*keepdims=*/false));
}

// `ids` has two axes or more. It has no mask, and nor have the `weights`.
Expr CombineBags(OpContext& op, const Expr& table, const Expr& ids,
                 const Expr& weights, BagMode mode) {
  Expr rows = Wide(Gather(table, ids));
  if (!weights.empty()) rows = rows * ExpandDims(weights, -1);
  if (mode == BagMode::kMax) return FirstMaximum(op, rows);
  const Expr sums = ReduceSum(rows, -2);
  if (mode == BagMode::kSum) return sums;
  const Expr totals = ExpandDims(
      ReduceSum(weights.empty() ? OnesLike(ids, kInt64) : weights, -1), -1);
  if (weights.empty()) return sums / Cast(Maximum(totals, 1), rows.dtype());
  return Select(totals == 0, 0, sums / Select(totals == 0, 1, totals));
}

}  // namespace

Expr EmbeddingBag(const Operand& table, const Operand& ids,
                  const EmbeddingBagOptions& options) {
  OpContext op("EmbeddingBag", table.location());
  const Named rows = GetOperand(op, table, "the table", Elements::kFloats);
  const Named named = GetOperand(op, Bare(ids), "ids", Elements::kIntegers);
  if (!RequireRank(op, named, 1)) return {};
  if (rows.value.is_ragged() || rows.value.rank() != 2) {
    return op.Fail("needs a dense table of rows and columns, but " +
                   Describe(rows));
  }
  Expr weights = options.weights;
  Expr bags = AddMask(ids.ToExpr(), weights.mask());
  if (!weights.empty()) {
    const Operand bare = Bare(weights);
    const auto both = GetOperands(
        op, {{"the table", &table}, {"weights", &bare}}, Elements::kFloats);
    if (!op.ok()) return {};
    weights = op.Result(MatchLeading(op, both[1], named,
                                     "weights must have the shape of ids", 0));
  }
  const MaskParts parts = PartsOf(bags);
  Expr real =
      parts.empty() ? Expr() : FillPadding(OnesLike(bags, kBool), false);
  bags = Bare(bags);
  if (options.padding_id) {
    const Expr counts = Cast(bags, kInt64) != *options.padding_id;
    real = real.empty() ? counts : real && counts;
  }

  const int last = bags.rank() - 1;
  for (Expr* each : {&bags, &weights, &real}) {
    if (last == 0 && !each->empty()) *each = ExpandDims(*each, 0);
  }
  if (!real.empty()) {
    bags = RaggedFromMask(bags, real);
    if (!weights.empty()) {
      weights = bags.WithFlatValues(BooleanMask(weights, real));
    }
  }
  const Expr combined = RoundedFor(
      {table, options.weights},
      CombineBags(op, table.ToExpr(), bags, Wide(weights), options.mode));
  if (last == 0) return Squeeze(combined, 0);
  // The last axis of the parts, of size 1, stands for the width.
  return Attach(combined, Reduced(parts, Bit(last), /*keepdims=*/true));
}

Expr SegmentSoftmax(const Operand& x, const Operand& ids,
                    const SizeExpr& segments) {
  OpContext op("SegmentSoftmax", x.location());
  RefuseProbabilities(x);
  if (IsPadded(x) || IsPadded(ids)) {
    Expr labels = ids.ToExpr();
    const Expr scores = AddMask(x.ToExpr(), labels.mask());
    if (scores.mask().rank() <= labels.rank())
      labels = labels.WithMask(scores.mask());
    return masked::Like(scores, SegmentSoftmax(FillPadding(scores, -HUGE_VAL),
                                               FillPadding(labels), segments));
  }
  const Named input = GetOperand(op, x, "x", Elements::kFloats);
  const Named labels = GetOperand(op, ids, "ids", Elements::kIntegers);
  const ir::Size count = GetDim(op, segments, "the number of segments");
  const Traced matched = MatchCovering(op, labels, input);
  const Value checked =
      CheckIndices(op, matched.values, count,
                   "id {v0} at position {i} is out of range for {s0} segments");
  if (!op.ok()) return {};
  ir::Emitter& emit = op.emit();
  const Term rows = FlattenLeading(emit, input.value, matched.rank());
  const Term segment = Term(emit, checked).Flatten();
  auto reduce = [&](Reduction kind, const Term& each) {
    const Value start = emit.Identity(rows.type().WithDim(0, count), kind);
    return Term(emit, emit.Scatter(kind, start, segment, each));
  };
  // The shift cancels, so it has no gradient. Each sum is at least 1, from the
  // maximum, unless its segment holds nothing but -inf.
  const Term highest = reduce(Reduction::kMax, rows.StopGradient());
  const Term shift = AtLeast(highest, highest.Lowest());
  const Term exps = (rows - shift.At(segment)).Apply(ir::UnaryKind::kExp);
  const Term y = exps / AtLeast(reduce(Reduction::kSum, exps), 1).At(segment);
  const Term result = WithGradient({rows}, y, [&](Term g) -> ValueList {
    return {y * (g - reduce(Reduction::kSum, g * y).At(segment))};
  });
  return op.Result(
      input.value.WithValues(result.Reshape(ir::ShapeOf(input.value.values))));
}

}  // namespace lithe
