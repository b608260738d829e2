// Ops that make ragged values and take them apart.

#include "compiler/masks/rules.h"
#include "compiler/ops/operands.h"
#include "compiler/ops/rows.h"
#include "compiler/tracer/logarithms.h"
#include "lithe/ragged_ops.h"

namespace lithe {
namespace {

using internal::AtLeast;
using internal::Describe;
using internal::Elements;
using internal::Iota;
using internal::Join;
using internal::LastSplit;
using internal::Levels;
using internal::Named;
using internal::OpContext;
using internal::PadAxis;
using internal::RaggedAxis;
using internal::RowSizes;
using internal::RowStarts;
using internal::Selection;
using internal::Term;
using internal::Traced;
using ir::Shape;
using ir::Size;
using mlir::Value;

// Dense integers with at least one axis.
Named GetCounts(OpContext& op, const Operand& operand, const char* role) {
  Named counts = GetOperand(op, operand, role, Elements::kIntegers);
  if (RequireRank(op, counts, 1) && counts.value.is_ragged()) {
    return op.Fail("needs dense integers, but " + Describe(counts));
  }
  return counts;
}

// `lengths` in i64, checked to be in [0, limit], which `limit_text` describes.
Term CheckLengths(OpContext& op, Value lengths, const Size& limit,
                  const std::string& limit_text) {
  Term wide = Term(op.emit(), lengths).ToInt64();
  return {
      op.emit(),
      op.Check((wide >= 0) & (wide <= limit), wide,
               "length {v0} at position {i} is not between 0 and " + limit_text,
               Value(wide), limit)};
}

// Calls `describe` on the last ragged axis of an operand that must have one.
Expr DescribeRows(const char* name, const Operand& x,
                  llvm::function_ref<Traced(ir::Emitter&, Levels)> describe) {
  OpContext op(name, x.location());
  Named input = GetOperand(op, masked::Bare(x), "x");
  if (!op.ok()) return {};
  if (!input.value.is_ragged()) {
    return op.Fail("needs a ragged value, but " + Describe(input));
  }
  return op.Result(describe(op.emit(), input.value.ragged));
}

// The padding has no logits, so it is kept as far from 0 and 1 as a
// cross-entropy would keep it.
Expr PadProbabilities(const Expr& p, const Operand& padding) {
  auto logarithms = [=](internal::LogScale scale) {
    const Expr exact = internal::Logarithms(p, scale);
    if (exact.empty()) return exact;
    const Expr fill = Clip(padding.ToExpr(p.dtype()), 1e-7, 1 - 1e-7);
    return ToPadded(exact, scale == internal::LogScale::kOdds
                               ? Log(fill) - Log1p(-fill)
                               : Log(fill));
  };
  return internal::AsProbabilities(
      ToPadded(internal::NotProbabilities(p), padding),
      {internal::ProbabilitiesOf(p)->source, logarithms});
}

}  // namespace

Expr RaggedFromLengths(const Operand& values, const Operand& lengths) {
  OpContext op("RaggedFromLengths", values.location());
  if (internal::ProbabilitiesOf(values))
    return internal::MoveProbabilities({*values.expr()}, [=](const auto& one) {
      return RaggedFromLengths(one[0], lengths);
    });
  Named input = GetOperand(op, values, "values");
  Named counts = GetCounts(op, lengths, "lengths");
  if (!RequireRank(op, input, 1)) return {};
  Size total = input.value.shape()[0];
  Term checked =
      CheckLengths(op, counts.value.values, total, "the {s0} values");
  RaggedAxis axis = MakeRaggedAxis(op, checked.shape(), checked, total);
  Term sum = LastSplit({op.emit(), axis.splits});
  axis.splits =
      op.Check(sum.Equals(total), axis.splits,
               "the lengths add up to {v0}, but there are {s0} values",
               Value(sum), total);
  return op.Result(NestUnder(axis, input.value));
}

Expr RaggedFromSplits(const Operand& values, const Operand& splits) {
  OpContext op("RaggedFromSplits", values.location());
  if (internal::ProbabilitiesOf(values))
    return internal::MoveProbabilities({*values.expr()}, [=](const auto& one) {
      return RaggedFromSplits(one[0], splits);
    });
  Named input = GetOperand(op, values, "values");
  Named counts = GetCounts(op, splits, "splits");
  if (!RequireRank(op, input, 1)) return {};
  if (counts.value.rank() != 1) {
    return op.Fail("needs a vector, but " + Describe(counts));
  }
  ir::Emitter& emit = op.emit();
  Size count = counts.value.shape()[0];
  Size rows = AtLeast(count - 1, 0);
  Shape shape = {rows + 1};
  Value sized =
      op.CheckSizes(counts.value.values, count, ir::Predicate::kEq, rows + 1,
                    "the splits must hold at least the 0 that starts them", {},
                    llvm::ArrayRef(shape));
  if (!op.ok()) return {};

  Size total = input.value.shape()[0];
  Term wide = Term(emit, sized).ToInt64();
  Term position = Iota(emit, shape);
  Value previous = PadAxis(emit, RowStarts(emit, wide), 0, 1, 0, nullptr);
  Term ok = (wide >= previous) & (wide <= total) &
            ((position > 0) | wide.Equals(0)) &
            ((position < rows) | wide.Equals(total));
  Value checked = op.Check(ok, wide,
                           "the splits must rise from 0 to the {s0} values, "
                           "but split {i} is {v0}",
                           Value(wide), total);
  return op.Result(NestUnder(RaggedAxis{{rows}, checked, total}, input.value));
}

Expr RaggedFromPadded(const Operand& padded, const Operand& lengths) {
  OpContext op("RaggedFromPadded", padded.location());
  if (internal::ProbabilitiesOf(padded))
    return internal::MoveProbabilities({*padded.expr()}, [=](const auto& one) {
      return RaggedFromPadded(one[0], lengths);
    });
  if (masked::HasMask(padded)) return masked::RaggedFromPadded(padded, lengths);
  Named input = GetOperand(op, padded, "padded");
  Named counts = GetCounts(op, lengths, "lengths");
  if (!op.ok()) return {};
  int axis = counts.value.rank();
  if (input.value.is_ragged()) {
    return op.Fail("needs a dense value, but " + Describe(input));
  }
  if (!RequireRank(op, input, axis + 1)) return {};
  Traced matched = MatchLeading(
      op, counts, input, "there must be a length for each row of padded");
  if (!op.ok()) return {};
  ir::Emitter& emit = op.emit();
  Term checked = CheckLengths(op, matched.values, input.value.shape()[axis],
                              "the {s0} padded steps");
  Traced full = MakeAxisRagged(emit, input.value, axis);
  return op.Result(TakeRanges(op, full, 0, checked.shape(),
                              RowStarts(emit, full.ragged[0].splits),
                              checked.Flatten(), 1, Selection::kAny));
}

Expr RaggedFromMask(const Operand& x, const Operand& mask) {
  OpContext op("RaggedFromMask", x.location());
  if (internal::ProbabilitiesOf(x))
    return internal::MoveProbabilities({*x.expr()}, [=](const auto& one) {
      return RaggedFromMask(one[0], mask);
    });
  if (masked::HaveMasks({x, mask}))
    return masked::Keep(RaggedFromMask, x, mask);
  Named input = GetOperand(op, x, "x");
  Named keep = GetOperand(op, mask, "mask", Elements::kBools);
  if (!RequireRank(op, keep, 2)) return {};
  Traced matched = MatchCovering(op, keep, input);
  if (!op.ok()) return {};
  ir::Emitter& emit = op.emit();
  int axis = matched.rank() - 1;
  Traced result = input.value;
  if (axis > result.flat_axis()) result = MakeAxisRagged(emit, result, axis);

  Term chosen(emit, matched.values);
  Term positions = TruePositions(op, chosen);
  RaggedAxis& rows = result.ragged.back();
  rows.splits = SplitsOf(chosen.ToInt64()).At(rows.splits);
  rows.total = positions.shape()[0];
  return op.Result(result.WithValues(emit.Gather(result.values, positions)));
}

Expr ToPadded(const Operand& x, const Operand& padding) {
  OpContext op("ToPadded", x.location());
  if (internal::ProbabilitiesOf(x)) return PadProbabilities(*x.expr(), padding);
  if (masked::HasMask(x)) return masked::ToPadded(x, padding);
  Traced result = op.Get(x);
  if (!op.ok()) return {};
  Value fill = GetPadding(op, padding, result.dtype());
  if (!op.ok()) return {};
  ir::Emitter& emit = op.emit();
  while (result.is_ragged()) {
    RaggedAxis rows = result.ragged.back();
    Term lengths = RowSizes(emit, rows.splits);
    Size longest = Longest(op, lengths);
    // Steps past the end of a row read an extra item that holds the padding.
    Value items = PadAxis(emit, result.values, 0, 0, 1, fill);
    Term step = Iota(emit, {rows.rows(), longest}, 1);
    Shape column = {rows.rows(), 1};
    Term source =
        Where(step < lengths.Reshape(column),
              step + RowStarts(emit, rows.splits).Reshape(column), rows.total);
    result.values = emit.Gather(items, source.Flatten());
    result = MakeLevelUniform(emit, result, result.ragged.size() - 1,
                              Join(rows.outer, {longest}));
  }
  return op.Result(result);
}

Expr RowLengths(const Operand& x) {
  return DescribeRows("RowLengths", x, [](ir::Emitter& emit, Levels levels) {
    return Traced(RowSizes(emit, levels.back().splits)
                      .Reshape(RowGrid(levels, levels.size() - 1)),
                  levels.drop_back());
  });
}

Expr RowSplits(const Operand& x) {
  return DescribeRows("RowSplits", x, [](ir::Emitter&, Levels levels) {
    return Traced(levels.back().splits);
  });
}

Expr RowIds(const Operand& x) {
  return DescribeRows("RowIds", x, [](ir::Emitter& emit, Levels levels) {
    return Traced(emit.RowIds(levels.back().splits, levels.back().total),
                  levels);
  });
}

Expr RowPositions(const Operand& x) {
  return DescribeRows("RowPositions", x, [](ir::Emitter& emit, Levels levels) {
    return Traced(PositionOnAxis(emit, levels, LeadingShape(levels).size() - 1),
                  levels);
  });
}

}  // namespace lithe
