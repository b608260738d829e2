// Ops that give the elements of one value another shape or order.

#include "compiler/masks/rules.h"
#include "compiler/ops/broadcast.h"
#include "compiler/ops/spaces.h"
#include "lithe/ops.h"

namespace lithe {
namespace {

using internal::Describe;
using internal::Elements;
using internal::InsertAxis;
using internal::Iota;
using internal::Join;
using internal::kMapOrPad;
using internal::Named;
using internal::OpContext;
using internal::PadAxis;
using internal::Quotient;
using internal::RaggedAxis;
using internal::RowSizes;
using internal::RowStarts;
using internal::Selection;
using internal::SliceAxis;
using internal::Term;
using internal::Traced;
using ir::Shape;
using ir::ShapeOf;
using ir::Size;
using llvm::ArrayRef;
using mlir::Value;

// The dim that `known` needs to hold as many elements as `old_dims`. Equal dims
// cancel first, so that a batch of 0 on both sides leaves no doubt.
Size InferDim(OpContext& op, Shape old_dims, ArrayRef<Size> known) {
  Size divisor = 1;
  for (const Size& dim : known) {
    if (Size* same = llvm::find(old_dims, dim); same != old_dims.end()) {
      old_dims.erase(same);
    } else {
      divisor = divisor * dim;
    }
  }
  if (divisor == 0) {
    return op.Fail("a dim of -1 beside a dim of 0 could be anything");
  }
  Size elements = ir::Product(old_dims);
  return Size::DivideExactly(elements, divisor)
      .value_or(Quotient(elements, divisor));
}

// Reshapes the last `count` axes of the flat values of `x`.
Traced ReshapeLast(OpContext& op, const Named& x, int count,
                   const ShapeExpr& given) {
  Shape dims = op.GetShape(given);
  if (!op.ok()) return {};
  std::string mismatch = "cannot fill the shape " + Describe(dims) +
                         " exactly with {s0} elements: " + Describe(x);
  if (llvm::count(dims, Size(-1)) > 1) {
    return op.Fail("only one dim may be -1, but the shape is " +
                   Describe(dims));
  }
  Size* left_over = llvm::find(dims, Size(-1));
  for (auto [axis, dim] : llvm::enumerate(dims)) {
    dim = &dim == left_over
              ? 1
              : CheckDim(op, dim,
                         "dim " + std::to_string(axis) + " of the shape");
  }

  Value values = x.value.values;
  ArrayRef<Size> old_dims = ShapeOf(values);
  Size elements = ir::Product(old_dims.take_back(count));
  if (left_over != dims.end()) {
    *left_over = InferDim(op, Shape(old_dims.take_back(count)), dims);
  }
  Shape shape = Join(old_dims.drop_back(count), dims);
  return x.value.WithValues(op.CheckSizes(values, elements, ir::Predicate::kEq,
                                          ir::Product(dims), mismatch, {},
                                          ArrayRef(shape)));
}

// Fails unless there are `count` of `what`, one for each axis of `x`.
bool RequireOnePerAxis(OpContext& op, const Named& x, size_t count,
                       const char* what) {
  if (op.ok() && x.value.shape().size() != count) {
    op.Fail(std::string("needs one ") + what + " for each axis, but has " +
            std::to_string(count) + " and " + Describe(x));
  }
  return op.ok();
}

bool IsZero(Value scalar) {
  auto fill = scalar.getDefiningOp<ir::FillOp>();
  return fill && fill.getValue() == mlir::Builder(fill.getContext())
                                        .getZeroAttr(fill.getValue().getType());
}

Value TileAxis(ir::Emitter& emit, Value x, int axis, const Size& copies) {
  if (copies == 1) return x;
  Value spaced = InsertAxis(emit, x, axis).values;
  Value tiled = emit.Broadcast(
      spaced, ir::TypeOf(spaced).WithDim(axis, copies).getShape());
  return emit.Reshape(
      tiled, ir::TypeOf(x).WithDim(axis, copies * ShapeOf(x)[axis]).getShape());
}

Traced ReverseRows(OpContext& op, const Traced& x, size_t level) {
  ir::Emitter& emit = op.emit();
  const RaggedAxis& axis = x.ragged[level];
  Term mirrors =
      RowStarts(emit, axis.splits) * 2 + RowSizes(emit, axis.splits) - 1;
  Term items = mirrors.At(emit.RowIds(axis.splits, axis.total)) -
               Iota(emit, {axis.total});
  return TakeItems(op, x, level, items, Selection::kPermutation);
}

}  // namespace

Expr Reshape(const Operand& x, const ShapeExpr& shape) {
  OpContext op("Reshape", x.location());
  Named input = GetOperand(op, x, "x");
  if (!op.ok()) return {};
  if (input.value.is_ragged()) {
    return op.Fail("needs a dense value, but " + Describe(input) +
                   "; use ReshapeTrailing, or reshape x.flat_values()");
  }
  if (masked::Follows(x)) return masked::Reshape(x, input.value.rank(), shape);
  return op.Result(ReshapeLast(op, input, input.value.rank(), shape));
}

Expr ReshapeTrailing(const Operand& x, int count, const ShapeExpr& dims) {
  OpContext op("ReshapeTrailing", x.location());
  if (masked::Follows(x)) return masked::Reshape(x, count, dims);
  Named input = GetOperand(op, x, "x");
  if (count < 0) return op.Fail("the number of axes must not be negative");
  if (!RequireUniformTail(op, input, count, "reshape x.flat_values()")) {
    return {};
  }
  return op.Result(ReshapeLast(op, input, count, dims));
}

Expr ExpandDims(const Operand& x, int axis) {
  OpContext op("ExpandDims", x.location());
  if (masked::Follows(x)) return masked::ExpandDims(x, axis);
  Traced input = op.Get(x);
  if (!op.ok()) return {};
  axis = op.GetAxis(axis, input.rank() + 1);
  if (!op.ok()) return {};
  return op.Result(InsertAxis(op.emit(), input, axis));
}

Expr Squeeze(const Operand& x, int axis) {
  OpContext op("Squeeze", x.location());
  if (masked::Follows(x)) return masked::Squeeze(x, axis);
  Named input = GetOperand(op, x, "x");
  if (!op.ok()) return {};
  axis = op.GetAxis(axis, input.value.rank());
  if (!op.ok()) return {};
  std::string need = "axis " + std::to_string(axis) + " must have size 1, but ";
  if (input.value.shape()[axis].IsVarying()) {
    return op.Fail(need + Describe(input) + "; take index 0 of it instead");
  }
  auto drop = [&](Value value, int at) {
    Shape shape(ShapeOf(value));
    shape.erase(shape.begin() + at);
    return op.CheckSizes(value, ShapeOf(value)[at], ir::Predicate::kEq, 1,
                         need + "has {s0}: " + Describe(input), {},
                         ArrayRef(shape));
  };
  return op.Result(
      Rearrange(op, input.value, axis, drop, Selection::kPermutation));
}

Expr Transpose(const Operand& x) {
  OpContext op("Transpose", x.location());
  Named input = GetOperand(op, x, "x");
  if (!RequireUniformTail(op, input, 2, kMapOrPad)) return {};
  if (masked::Follows(x)) return masked::TransposeMatrices(x);
  return op.Result(
      input.value.WithValues(op.emit().TransposeMatrices(input.value.values)));
}

Expr Transpose(const Operand& x, const std::vector<int>& permutation) {
  OpContext op("Transpose", x.location());
  if (masked::Follows(x)) return masked::Transpose(x, permutation);
  Named input = GetOperand(op, x, "x");
  if (!RequireOnePerAxis(op, input, permutation.size(), "position")) return {};
  const Traced& value = input.value;
  GetAxes(op, permutation, value.rank());
  if (!op.ok()) return {};
  llvm::SmallVector<int64_t> order;
  for (int position : llvm::seq(value.rank())) {
    int axis = op.GetAxis(permutation[position], value.rank());
    if (value.is_ragged() && position <= value.flat_axis() &&
        axis != position) {
      return op.Fail("axes up to the last ragged one cannot move, and " +
                     Describe(input) + "; " + kMapOrPad);
    }
    if (position >= value.flat_axis()) {
      order.push_back(axis - value.flat_axis());
    }
  }
  return op.Result(value.WithValues(op.emit().Transpose(value.values, order)));
}

Expr BroadcastTo(const Operand& x, const ShapeExpr& shape) {
  OpContext op("BroadcastTo", x.location());
  if (masked::Follows(x)) return masked::BroadcastTo(x, shape);
  Named input = GetOperand(op, x, "x");
  Shape dims = GetDims(op, shape);
  return op.Result(
      Stretch(op, input, dims, {}, "the shape is " + Describe(dims)));
}

Expr BroadcastLike(const Operand& x, const Operand& like) {
  OpContext op("BroadcastLike", x.location());
  if (internal::ProbabilitiesOf(x))
    return internal::MoveProbabilities({*x.expr()}, [=](const auto& one) {
      return BroadcastLike(one[0], like);
    });
  if (masked::HaveMasks({x, like})) {
    return masked::Elementwise({x, like}, [&](const masked::Operands& bare) {
      return BroadcastLike(bare[0], bare[1]);
    });
  }
  Named model = GetOperand(op, like, "like");
  if (!op.ok()) return {};
  Named input = GetOperand(op, x, "x", Elements::kAny, model.value.dtype());
  return op.Result(Stretch(op, input, model.value.shape(), model.value.ragged,
                           Describe(model)));
}

Expr Pad(const Operand& x,
         const std::vector<std::pair<SizeExpr, SizeExpr>>& paddings,
         const Operand& value) {
  OpContext op("Pad", x.location());
  if (masked::HasMask(x)) return masked::Pad(x, paddings, value);
  Named input = GetOperand(op, x, "x");
  if (!RequireOnePerAxis(op, input, paddings.size(), "pair")) return {};
  Traced result = input.value;
  Value fill = GetPadding(op, value, result.dtype());
  if (fill && !value.expr() && IsZero(fill)) fill = nullptr;
  for (int axis : llvm::seq(result.rank())) {
    std::string role = "the padding of axis " + std::to_string(axis);
    Size before = GetDim(op, paddings[axis].first, role);
    Size after = GetDim(op, paddings[axis].second, role);
    if (!op.ok()) return {};
    if (before == 0 && after == 0) continue;
    if (result.is_ragged() && axis < result.flat_axis()) {
      return op.Fail("axes before the last ragged one cannot be padded, and " +
                     Describe(input) + "; use Concat or ToPadded");
    }
    if (result.is_ragged() && axis == result.flat_axis()) {
      const std::pair<Expr, Expr> sides(op.ResultSize(before),
                                        op.ResultSize(after));
      result = op.Get(internal::PadRows(
          op, op.Result(result), [&](const Expr&) { return sides; },
          PadMode::kZeros, fill ? op.Result(fill) : Expr()));
      if (!op.ok()) return {};
      continue;
    }
    result.values = PadAxis(op.emit(), result.values, axis - result.flat_axis(),
                            before, after, fill);
  }
  return op.Result(result);
}

Expr Tile(const Operand& x, const ShapeExpr& multiples) {
  OpContext op("Tile", x.location());
  if (masked::Follows(x)) return masked::Tile(x, multiples);
  Named input = GetOperand(op, x, "x");
  if (!RequireOnePerAxis(op, input, multiples.size(), "multiple")) return {};
  Traced result = input.value;
  for (int axis : llvm::seq(result.rank())) {
    Size copies = GetDim(op, multiples[axis],
                         "the multiple of axis " + std::to_string(axis));
    if (!op.ok()) return {};
    if (copies == 1) continue;
    if (result.shape()[axis].IsVarying()) {
      return op.Fail("cannot repeat along a ragged axis, and " +
                     Describe(input) + "; use Concat");
    }
    result = Rearrange(op, result, axis, [&](Value value, int at) {
      return TileAxis(op.emit(), value, at, copies);
    });
  }
  return op.Result(result);
}

Expr Reverse(const Operand& x, const Axes& axes) {
  OpContext op("Reverse", x.location());
  if (masked::Follows(x)) return masked::Reverse(x, axes);
  Traced result = op.Get(x);
  if (!op.ok()) return {};
  auto reverse = [&](Value value, int at) {
    Size length = ShapeOf(value)[at];
    return SliceAxis(op.emit(), value, at, length - 1, length, -1);
  };
  for (int axis : GetAxes(op, axes, result.rank())) {
    if (!op.ok()) return {};
    result =
        result.shape()[axis].IsVarying()
            ? ReverseRows(op, result, PlaceOf(result.ragged, axis).level)
            : Rearrange(op, result, axis, reverse, Selection::kPermutation);
  }
  return op.Result(result);
}

Expr BandPart(const Operand& x, int64_t lower, int64_t upper) {
  OpContext op("BandPart", x.location());
  if (masked::HasMask(x))
    return masked::Like(x, BandPart(masked::Bare(x), lower, upper));
  Named input = GetOperand(op, x, "x");
  if (!RequireUniformTail(op, input, 2, kMapOrPad)) return {};
  Term band(op.emit(), input.value.values);
  ArrayRef<Size> matrix = band.shape().take_back(2);
  Term below = Iota(op.emit(), matrix, 0) - Iota(op.emit(), matrix, 1);
  if (lower >= 0) band = Where(below <= lower, band, 0);
  if (upper >= 0) band = Where(below >= -upper, band, 0);
  return op.Result(input.value.WithValues(band));
}

}  // namespace lithe
