// Gradient rules of the ops that move or combine elements.

#include "compiler/autodiff/rule.h"
#include "dialects/lithe/queries.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace lithe::autodiff {
namespace {

using ir::Emitter;
using ir::Predicate;
using ir::Reduction;
using ir::ShapeOf;
using mlir::Value;

// How the cotangents, or the masks, of the copies of one element combine.
Reduction Joining(Value copies) {
  return ir::TypeOf(copies).IsFloat() ? Reduction::kSum : Reduction::kMax;
}

void PullBroadcast(ir::BroadcastOp op, Pullback& p) {
  llvm::SmallVector<int64_t> axes;
  for (auto [axis, dim] : llvm::enumerate(ShapeOf(op.getInput()))) {
    if (dim != ShapeOf(op)[axis]) axes.push_back(axis);
  }
  p.GiveMoved(op.getInput(), op, [&](Emitter& e, Value g) {
    return e.Reduce(Joining(g), g, axes);
  });
}

template <typename Op>
void PullReshape(Op op, Pullback& p) {
  p.GiveMoved(op.getInput(), op, [&](Emitter& e, Value g) {
    return e.Reshape(g, ShapeOf(op.getInput()));
  });
}

void PullTranspose(ir::TransposeOp op, Pullback& p) {
  p.GiveMoved(op.getInput(), op, [&](Emitter& e, Value g) {
    return e.Transpose(g, mlir::invertPermutationVector(op.getPermutation()));
  });
}

void PullSlice(ir::SliceOp op, Pullback& p) {
  p.GivePart(op.getInput(), op, [&](Cotangent& whole, Value g) {
    whole.AddSlice({g, static_cast<int>(op.getAxis()), op.getStart(),
                    op.getStep(), p.getLoc()});
  });
}

void PullUnslice(ir::UnsliceOp op, Pullback& p) {
  p.GiveMoved(op.getInput(), op, [&](Emitter& e, Value g) {
    return e.Slice(g, op.getAxis(), op.getStart(),
                   ShapeOf(op.getInput())[op.getAxis()], op.getStep());
  });
}

void PullConcat(ir::ConcatOp op, Pullback& p) {
  ir::Size start = 0;
  for (Value input : op.getInputs()) {
    const ir::Size length = ShapeOf(input)[op.getAxis()];
    p.GiveMoved(input, op, [&](Emitter& e, Value g) {
      return e.Slice(g, op.getAxis(), start, length);
    });
    start = start + length;
  }
}

void PullGather(ir::GatherOp op, Pullback& p) {
  const Value input = op.getInput();
  const Value indices = op.getIndices();
  const ir::Size rows = ShapeOf(input)[0];
  auto ids = indices.getDefiningOp<ir::RowIdsOp>();
  Value inverse = ir::InverseOrder(indices);
  if (ids && ShapeOf(ids.getSplits())[0] == rows + 1) {
    p.GiveMoved(input, op, [&](Emitter& e, Value g) {
      return e.SegmentReduce(Joining(g), g, ids.getSplits());
    });
  } else if (inverse && ShapeOf(inverse)[0] == rows) {
    p.GiveMoved(input, op,
                [&](Emitter& e, Value g) { return e.Gather(g, inverse); });
  } else {
    p.GivePart(input, op, [&](Cotangent& whole, Value g) {
      whole.AddIndexed({g, indices, p.getLoc()});
    });
  }
}

// Which elements equal an extreme, as a mask and as ones and zeros.
struct Ties {
  Ties(ir::Emitter& e, Value x, Value extreme)
      : x(x),
        mask(e.Compare(Predicate::kEq, x, extreme)),
        ones(e.Cast(mask, ir::TypeOf(x).getElement())) {}

  Value Take(ir::Emitter& e, Value share) const {
    return e.Select(mask, share, e.FillLike(share, 0));
  }

  // Gives each of them its share, and chooses no other element.
  void Give(Pullback& p, llvm::function_ref<Value()> share) const {
    Emitter masks = p.choices().Emit();
    p.Give(x, [&] { return Take(p, share()); }, Wins(masks, x, mask));
  }

  Value x;
  Value mask;
  Value ones;
};

// Nothing ties with the extreme of an empty row.
Value Share(ir::Emitter& e, Value g, Value ties) {
  return e.Div(g, e.Binary(ir::BinaryKind::kMax, ties, e.FillLike(ties, 1)));
}

// The factors of products. Zeros are set apart rather than divided by. Where
// just one of the others is zero it stays a factor, which makes second
// derivatives exact too.
struct Factors {
  Factors(ir::Emitter& e, Value x)
      : zeros(e, x, e.FillLike(x, 0)),
        nonzero(e.Select(zeros.mask, e.FillLike(x, 1), x)),
        only_zeros(zeros.Take(e, x)) {}

  // For each element, over all the factors of its product.
  struct Totals {
    Value nonzero;     // Multiplied.
    Value zeros;       // Counted.
    Value only_zeros;  // Added.
  };

  // For each element, the product of the others.
  Value Others(ir::Emitter& e, const Totals& all) const {
    Value zero = e.FillLike(nonzero, 0);
    Value one = e.FillLike(nonzero, 1);
    Value count = e.Sub(all.zeros, zeros.ones);
    Value lone_zero = e.Sub(all.only_zeros, only_zeros);
    Value factor =
        e.Select(e.Compare(Predicate::kEq, count, one), lone_zero, zero);
    factor = e.Select(e.Compare(Predicate::kEq, count, zero), one, factor);
    return e.Mul(e.Div(all.nonzero, nonzero), factor);
  }

  Ties zeros;
  Value nonzero;
  Value only_zeros;
};

void PullScatterProduct(ir::ScatterOp op, Value g, Pullback& p) {
  const Value at = op.getIndices();
  const Factors base(p, op.getBase());
  const Factors updates(p, op.getUpdates());
  const Factors::Totals all = {
      p.Scatter(Reduction::kProd, base.nonzero, at, updates.nonzero),
      p.Scatter(Reduction::kSum, base.zeros.ones, at, updates.zeros.ones),
      p.Scatter(Reduction::kSum, base.only_zeros, at, updates.only_zeros)};
  p.Give(op.getBase(), [&] { return p.Mul(g, base.Others(p, all)); });
  p.Give(op.getUpdates(), [&] {
    const Value others =
        updates.Others(p, {p.Gather(all.nonzero, at), p.Gather(all.zeros, at),
                           p.Gather(all.only_zeros, at)});
    return p.Mul(p.Gather(g, at), others);
  });
}

void PullScatterSet(ir::ScatterOp op, Value g, Pullback& p) {
  const Value at = op.getIndices();
  const Value zeros = Zeros(p, op.getUpdates().getType());
  p.Give(op.getBase(),
         [&] { return p.Scatter(Reduction::kSet, g, at, zeros); });
  p.Give(op.getUpdates(), [&] {
    ir::Shape column(op.getType().Rank(), 1);
    column[0] = ShapeOf(at)[0];
    const Value turns = p.Iota(column, 0);
    const Value last = p.Scatter(
        Reduction::kSet,
        p.Fill(ir::TypeOf(turns).WithDim(0, ShapeOf(op)[0]), 0), at, turns);
    const Value stays = p.Broadcast(
        p.Compare(Predicate::kEq, p.Gather(last, at), turns), ShapeOf(zeros));
    return p.Select(stays, p.Gather(g, at), zeros);
  });
}

void PullScatter(ir::ScatterOp op, Pullback& p) {
  const Value g = p.Of(op);
  const Value indices = op.getIndices();
  if (op.getKind() == Reduction::kSum) {
    p.Give(op.getBase(), g);
    return p.Give(op.getUpdates(), [&] { return p.Gather(g, indices); });
  }
  if (op.getKind() == Reduction::kSet) return PullScatterSet(op, g, p);
  if (op.getKind() == Reduction::kProd) return PullScatterProduct(op, g, p);
  const Ties base(p, op.getBase(), op);
  const Ties updates(p, op.getUpdates(), p.Gather(op, indices));
  Value share =
      Share(p, g, p.Scatter(Reduction::kSum, base.ones, indices, updates.ones));
  base.Give(p, [&] { return share; });
  updates.Give(p, [&] { return p.Gather(share, indices); });
}

Value ProductOfOthers(ir::ReduceOp op, ir::Emitter& e) {
  const Factors factors(e, op.getInput());
  auto over_all = [&](Reduction kind, Value value) {
    return e.Broadcast(e.Reduce(kind, value, op.getAxes()), ShapeOf(value));
  };
  return factors.Others(e, {over_all(Reduction::kProd, factors.nonzero),
                            over_all(Reduction::kSum, factors.zeros.ones),
                            over_all(Reduction::kSum, factors.only_zeros)});
}

void PullReduce(ir::ReduceOp op, Pullback& p) {
  const Value g = p.Of(op);
  const Value x = op.getInput();
  auto spread = [&](Value value) { return p.Broadcast(value, ShapeOf(x)); };
  if (op.getKind() == Reduction::kSum) {
    return p.GiveMoved(x, op, [&](Emitter& e, Value sum) {
      return e.Broadcast(sum, ShapeOf(x));
    });
  }
  if (op.getKind() == Reduction::kProd) {
    Value others = ProductOfOthers(op, p);
    return p.Give(x, p.Mul(spread(g), others));
  }
  const Ties ties(p, x, spread(op));
  Value count = p.Reduce(Reduction::kSum, ties.ones, op.getAxes());
  ties.Give(p, [&] { return spread(Share(p, g, count)); });
}

void PullSegmentReduce(ir::SegmentReduceOp op, Pullback& p) {
  const Value g = p.Of(op);
  const Value x = op.getInput();
  Value ids = p.RowIds(op.getSplits(), ShapeOf(x)[0]);
  if (op.getKind() == Reduction::kSum) {
    return p.GiveMoved(
        x, op, [&](Emitter& e, Value sum) { return e.Gather(sum, ids); });
  }
  const Ties ties(p, x, p.Gather(op, ids));
  Value count = p.SegmentReduce(Reduction::kSum, ties.ones, op.getSplits());
  ties.Give(p, [&] { return p.Gather(Share(p, g, count), ids); });
}

// The matrices of which `value` is the transpose, if it is one.
Value Untransposed(Value value) {
  auto transpose = value.getDefiningOp<ir::TransposeOp>();
  return transpose && ir::SwapsLastTwo(transpose.getPermutation())
             ? transpose.getInput()
             : Value();
}

Value Transposed(ir::Emitter& e, Value matrices) {
  Value input = Untransposed(matrices);
  return input ? input : e.TransposeMatrices(matrices);
}

// Of y = a @ b, the gradients are g @ b' and a' @ g. Where an operand is itself
// a transpose, its gradient is written as the transpose of a product, and the
// two cancel: the product comes out in the layout of the operand's own input.
void PullMatmul(ir::MatmulOp op, Pullback& p) {
  const Value g = p.Of(op);
  const Value a = op.getLhs();
  const Value b = op.getRhs();
  auto times = [&](Value x, Value y) { return p.Matmul(x, y, op.getRounds()); };
  p.Give(a, [&] {
    if (!Untransposed(a)) return times(g, Transposed(p, b));
    return p.TransposeMatrices(times(b, Transposed(p, g)));
  });
  p.Give(b, [&] {
    if (!Untransposed(b)) return times(Transposed(p, a), g);
    return p.TransposeMatrices(times(Transposed(p, g), a));
  });
}

void PullCumsum(ir::CumsumOp op, Pullback& p) {
  p.Give(op.getInput(),
         p.Cumsum(p.Of(op), op.getAxis(), op.getExclusive(), !op.getReverse()));
}

void ConnectCheck(ir::CheckOp op, Dependences& graph) {
  graph.Connect(op.getInput(), op);
}

void PullCheck(ir::CheckOp op, Pullback& p) {
  p.Give(op.getInput(), p.Of(op), p.ChosenOf(op));
}

void ConnectAllReduce(ir::AllReduceOp op, Dependences& graph) {
  graph.ConnectPairs(op.getInputs(), op.getResults());
}

// Each rank's input reaches the result on every rank.
void PullAllReduce(ir::AllReduceOp op, Pullback& p) {
  llvm::SmallVector<Value> inputs, cotangents;
  for (auto [input, result] : llvm::zip(op.getInputs(), op.getResults())) {
    Value cotangent = p.Of(result);
    if (!cotangent || !p.IsActive(input)) continue;
    inputs.push_back(input);
    cotangents.push_back(cotangent);
  }
  if (inputs.empty()) return;
  auto sums = ir::AllReduceOp::create(
      p, mlir::ValueRange(cotangents).getTypes(), cotangents);
  for (auto [input, sum] : llvm::zip(inputs, sums.getResults())) {
    p.Give(input, Value(sum));
  }
}

}  // namespace

void AttachTensorRules(mlir::MLIRContext& context) {
  AttachRule<ir::AllReduceOp, PullAllReduce, ConnectAllReduce>(context);
  AttachRule<ir::BroadcastOp, PullBroadcast>(context);
  AttachRule<ir::ReshapeOp, PullReshape>(context);
  AttachRule<ir::TransposeOp, PullTranspose>(context);
  AttachRule<ir::SliceOp, PullSlice>(context);
  AttachRule<ir::UnsliceOp, PullUnslice>(context);
  AttachRule<ir::ConcatOp, PullConcat>(context);
  AttachRule<ir::GatherOp, PullGather>(context);
  AttachRule<ir::ScatterOp, PullScatter>(context);
  AttachRule<ir::ReduceOp, PullReduce>(context);
  AttachRule<ir::SegmentReduceOp, PullSegmentReduce>(context);
  AttachRule<ir::MatmulOp, PullMatmul>(context);
  AttachRule<ir::CumsumOp, PullCumsum>(context);
  AttachRule<ir::CheckOp, PullCheck, ConnectCheck>(context);
  AttachRule<ir::CheckSizesOp, PullReshape>(context);
}

}  // namespace lithe::autodiff
