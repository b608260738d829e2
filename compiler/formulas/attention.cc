// Attention as two batched products around a softmax.

#include "compiler/formulas/attention.h"

#include <cmath>
#include <limits>

#include "compiler/formulas/element_program.h"

namespace lithe::formulas {
namespace {

using internal::Join;
using internal::Term;
using ir::Reduction;
using ir::ShapeOf;
using ir::Size;
using mlir::Value;

Size HeadsOf(Value x) { return ShapeOf(x).drop_back().back(); }

// Between [..., steps, heads, dim] and [..., heads, steps, dim].
Value SwapStepsAndHeads(ir::Emitter& emit, Value x) {
  const int steps = ShapeOf(x).size() - 3;
  return internal::MoveAxes(emit, x, steps, 1, steps + 1);
}

// `[batch..., heads, queries, n]` as one matrix for each head of `shared`, with
// the rows of all the heads that it serves. So keys and values are not copied.
Value Grouped(ir::Emitter& emit, Value x, Value shared) {
  const llvm::ArrayRef<Size> dims = ShapeOf(x).take_back(3);
  if (dims[0] == HeadsOf(shared)) return x;
  const Size rows = Size::FloorDiv(dims[0], HeadsOf(shared)) * dims[1];
  return emit.Reshape(
      x, Join(ShapeOf(x).drop_back(3), {HeadsOf(shared), rows, dims[2]}));
}

enum class Along { kWidth, kKeys };

// Multiplies each head of `x` by its keys or values, summing along one axis.
Term Times(ir::Emitter& emit, Value x, Value shared, Along along, bool rounds) {
  const Value matrices = SwapStepsAndHeads(emit, shared);
  const Term product(emit, emit.Matmul(Grouped(emit, x, shared),
                                       along == Along::kKeys
                                           ? matrices
                                           : emit.TransposeMatrices(matrices),
                                       rounds));
  return product.Reshape(
      Join(ShapeOf(x).drop_back(), {product.shape().back()}));
}

Term OverKeys(Reduction kind, const Term& x) {
  return {x.emit(), x.emit().Reduce(kind, x, {x.type().Rank() - 1})};
}

// For each step of the queries or of the keys, laid along that axis of the
// weights.
struct Steps {
  // Its row, its place in that, and the length of the row.
  Term row;
  Term place;
  Term length;
};

// `axis` is 0 for the queries and 1 for the keys. `splits` may be empty.
Steps StepsOf(const Term& weights, int axis, mlir::ValueRange splits) {
  ir::Emitter& emit = weights.emit();
  const Size total = weights.shape().take_back(2)[axis];
  ir::Shape line = {1, 1};
  line[axis] = total;
  const Term index = internal::Iota(emit, line, axis);
  auto spread = [&](const Term& x) {
    return Term(emit, emit.Broadcast(x.Reshape(line), weights.shape()));
  };
  if (splits.empty()) {
    return {spread(index.Like(0)), spread(index), spread(index.Like(total))};
  }
  const Term bounds(emit, splits[axis]);
  const Term row(emit, emit.RowIds(bounds, total));
  const Term start = bounds.At(row);
  return {spread(row), spread(index.Flatten() - start),
          spread(bounds.At(row + 1) - start)};
}

Term ScaledProducts(ir::Emitter& emit, const Scoring& scoring, bool rounds) {
  return Times(emit, SwapStepsAndHeads(emit, scoring.query), scoring.key,
               Along::kWidth, rounds) *
         scoring.scale;
}

Term Masked(Term scores, const Scoring& scoring, mlir::ValueRange splits) {
  if (scoring.bias) scores = scores + scoring.bias;
  if (scoring.allowed) {
    scores = Where({scores.emit(), scoring.allowed}, scores, -HUGE_VAL);
  }
  if (scoring.causal == ir::Causal::kNone && splits.empty()) return scores;
  const Steps query = StepsOf(scores, 0, splits);
  const Steps key = StepsOf(scores, 1, splits);
  if (!splits.empty())
    scores = Where(query.row.Equals(key.row), scores, -HUGE_VAL);
  if (scoring.causal == ir::Causal::kNone) return scores;
  const Term level = scoring.causal == ir::Causal::kEnd
                         ? query.place + (key.length - query.length)
                         : query.place;
  Term seen = key.place <= level + scoring.ahead.value_or(0);
  if (scoring.behind) seen = seen & (key.place >= level - *scoring.behind);
  return Where(seen, scores, -HUGE_VAL);
}

// lithe.random_bits of each key at each position, from integer ops.
Term BitsAt(Term key, const Term& position) {
  using enum ir::BinaryKind;
  auto stir = [](const Term& x, int shift) {
    const int64_t width = x.type().getElement().getIntOrFloatBitWidth();
    const int64_t low_bits = (int64_t{1} << (width - shift)) - 1;
    return x.Apply(kBitXor,
                   x.Apply(kShiftRight, shift).Apply(kBitAnd, low_bits));
  };
  auto mix = [&](const Term& x) {
    return stir(stir(stir(x, 16) * 0x21f0aaad, 15) * 0x735a2d97, 15);
  };
  key = stir(key, 30) * static_cast<int64_t>(0xbf58476d1ce4e5b9);
  key = stir(stir(key, 27) * static_cast<int64_t>(0x94d049bb133111eb), 31);
  const mlir::Type half = key.emit().getI32Type();
  const Term high =
      key.Apply(kShiftRight, 32) + position.Apply(kShiftRight, 32);
  return mix(mix((position + key).Cast(half)).Apply(kBitXor, high.Cast(half)));
}

Term BitsOf(Value seed, const Term& weights, mlir::ValueRange splits) {
  ir::Emitter& emit = weights.emit();
  const llvm::ArrayRef<Size> shape = weights.shape();
  const size_t rank = ShapeOf(seed).size();
  if (rank == 0) {
    return {emit,
            ir::RandomBitsOp::create(
                emit, weights.type().WithElement(emit.getI32Type()), seed)};
  }
  const Steps query = StepsOf(weights, 0, splits);
  const Steps key = StepsOf(weights, 1, splits);
  const llvm::ArrayRef<Size> heads =
      shape.drop_back(2).drop_front(splits.empty() ? rank : 0);
  const Term head = query.row.Like(
      internal::Iota(emit, ir::Product(heads)).Reshape(Join(heads, {1, 1})));
  const Term seeds(emit, seed);
  return BitsAt(splits.empty()
                    ? head.Like(seeds.Reshape(Join(
                          ShapeOf(seed), ir::Shape(shape.size() - rank, 1))))
                    : seeds.At(query.row.Flatten()).Reshape(shape),
                (head * query.length + query.place) * key.length + key.place);
}

Term Through(mlir::ArrayAttr program, const Term& x, mlir::ValueRange extras,
             mlir::ValueRange splits) {
  if (!program) return x;
  internal::ValueList inputs = {x};
  for (Value extra : extras) {
    inputs.push_back(ShapeOf(extra).size() < x.shape().size()
                         ? BitsOf(extra, x, splits)
                         : x.Like(extra));
  }
  return {x.emit(), RunProgram(x.emit(), program, inputs)[0]};
}

Term Softmax(const Term& scores, bool nan_if_blind) {
  const Term highest = OverKeys(Reduction::kMax, scores.StopGradient());
  const Term floored = AtLeast(highest, highest.Lowest());
  const Term exps =
      (scores - AtMost(floored, highest.Highest())).Apply(ir::UnaryKind::kExp);
  // The sum is at least 1, from the maximum, unless it is 0.
  const Term sum = OverKeys(Reduction::kSum, exps);
  return exps * (sum.Like(1) / (nan_if_blind ? sum : AtLeast(sum, 1)));
}

}  // namespace

ir::Shape WeightsShape(Value query, Value key) {
  const llvm::ArrayRef<Size> dims = ShapeOf(query);
  return Join(dims.drop_back(3),
              {HeadsOf(query), dims.end()[-3], ShapeOf(key).end()[-3]});
}

size_t ExtrasOf(mlir::ArrayAttr program) {
  return program ? ProgramInputs(program).size() - 1 : 0;
}

Term Dropped(const Term& weights, const Term& bits, double rate) {
  const Term kept = bits >= std::numeric_limits<int32_t>::min() +
                                static_cast<int64_t>(rate * 0x1p32);
  return Where(kept, weights * (1 / (1 - rate)), 0);
}

Term Scoring::Scores(ir::Emitter& emit) const {
  return Masked(ScaledProducts(emit, *this, /*rounds=*/false), *this, {});
}

Value AttentionFormula(ir::Emitter& emit, ir::AttentionGradOp op) {
  const Scoring scoring = {op.getQuery(),
                           op.getKey(),
                           op.getBias(),
                           op.getAllowed(),
                           op.getScale().convertToDouble(),
                           op.getCausal(),
                           op.getBehind(),
                           op.getAhead()};
  const size_t first = ExtrasOf(op.getChangeAttr());
  const Term changed = Through(
      op.getChangeAttr(), ScaledProducts(emit, scoring, op.getRoundsScores()),
      op.getExtras().take_front(first), op.getSplits());
  Term weights = Through(
      op.getReweightAttr(),
      Softmax(Masked(changed, scoring, op.getSplits()), op.getNanIfBlind()),
      op.getExtras().drop_front(first), op.getSplits());
  if (op.getSeed()) {
    weights = Dropped(weights, BitsOf(op.getSeed(), weights, op.getSplits()),
                      op.getDropout().convertToDouble());
  }
  return SwapStepsAndHeads(emit, Times(emit, weights, op.getValue(),
                                       Along::kKeys, op.getRoundsValues()));
}

}  // namespace lithe::formulas
