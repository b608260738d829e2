// Verifies the ops of composite_ops.td. `output` is the result of an op, or the
// cotangent that its `_grad` op takes.

#include "dialects/lithe/verify_rules.h"

namespace lithe::ir {
namespace {

using llvm::ArrayRef;
using mlir::success;
using mlir::Value;

bool VerifyFloats(const Rules& rules, Value first, mlir::ValueRange others) {
  return rules.Require(TypeOf(first).IsFloat(), "needs floats") &&
         llvm::all_of(others, [&](Value other) {
           return rules.SameElement(first, other);
         });
}

// `operand` may be absent.
bool VerifyStretches(const Rules& rules, const char* what, Value operand,
                     TensorType target) {
  if (!operand) return true;
  if (!rules.Rank(what, operand, target.Rank())) return false;
  Shape needed(target.getShape());
  for (auto [dim, found] : llvm::zip(needed, ShapeOf(operand))) {
    if (found == 1) dim = 1;
  }
  return rules.Type(what, operand.getType(), target.WithShape(needed));
}

TensorType BoolsLike(TensorType type) {
  return type.WithElement(mlir::IntegerType::get(type.getContext(), 1));
}

bool VerifyCotangents(mlir::Operation* op) {
  llvm::SmallVector<mlir::Type> needed;
  for (Value operand : op->getOperands().drop_front()) {
    if (TypeOf(operand).IsFloat()) needed.push_back(operand.getType());
  }
  return Rules(op).Types("result", op->getResultTypes(), needed);
}

template <typename Op>
bool VerifySteps(const Rules& rules, Op op) {
  auto within = [&](const char* what, ArrayRef<int64_t> values, size_t count,
                    int64_t least) {
    return rules.Count(what, values.size(), count) &&
           rules.Require(llvm::all_of(values,
                                      [&](int64_t value) {
                                        return value >= least &&
                                               llvm::isInt<48>(value);
                                      }),
                         llvm::Twine(what) + " are out of range");
  };
  const size_t axes = op.getWindow().size();
  return rules.Require(axes > 0, "needs a window") &&
         within("window sizes", op.getWindow(), axes, 1) &&
         within("strides", op.getStrides(), axes, 1) &&
         within("dilations", op.getDilations(), axes, 1) &&
         within("paddings", op.getPadding(), 2 * axes, 0);
}

template <typename Op>
Size WindowsAlong(Op op, size_t axis) {
  const int64_t stride = op.getStrides()[axis];
  Size room = ShapeOf(op.getInput())[axis + 1] + (stride - 1);
  if (!op.getSame()) {
    room = room + (op.getPadding()[2 * axis] + op.getPadding()[2 * axis + 1] -
                   (op.getWindow()[axis] - 1) * op.getDilations()[axis]);
  }
  return Size::FloorDiv(Size::Max(room, 0), stride);
}

// All but the channels.
template <typename Op>
bool VerifyWindows(const Rules& rules, Op op, Value output) {
  const Value input = op.getInput();
  if (!VerifyFloats(rules, input, output) || !VerifySteps(rules, op)) {
    return false;
  }
  const size_t axes = op.getWindow().size();
  const mlir::ValueRange splits = op.getSplits();
  const int rank = splits.empty() ? axes + 2 : 2;
  if (!rules.Rank("input", input, rank) ||
      !rules.Rank("output", output, rank)) {
    return false;
  }
  if (!splits.empty()) {
    return rules.Count("splits", splits.size(), 2) &&
           rules.Count("space axes", axes, 1) && rules.Splits(splits[0]) &&
           rules.Splits(splits[1]) &&
           rules.MayEqual("the output's splits", ShapeOf(splits[1])[0],
                          ShapeOf(splits[0])[0]);
  }
  return rules.Require(ShapeOf(output)[0] == ShapeOf(input)[0],
                       "must keep the batch") &&
         llvm::all_of(llvm::seq(axes), [&](size_t axis) {
           return rules.MayEqual("the number of windows",
                                 ShapeOf(output)[axis + 1],
                                 WindowsAlong(op, axis));
         });
}

template <typename Op>
bool VerifyConv(Op op, Value output) {
  const Rules rules(op);
  const Value kernel = op.getKernel();
  const int64_t groups = op.getGroups();
  if (!VerifyWindows(rules, op, output) ||
      !rules.Rank("kernel", kernel, op.getWindow().size() + 2) ||
      !rules.Require(groups > 0, "needs a group") ||
      !rules.Require(!op.getRounds() || TypeOf(output).getElement().isF32(),
                     "rounds only f32")) {
    return false;
  }
  const Size channels = ShapeOf(kernel).drop_back().back();
  const Size filters = ShapeOf(output).back();
  Shape needed(op.getWindow().begin(), op.getWindow().end());
  needed.append({channels, filters});
  return rules.Type("kernel", kernel.getType(),
                    TypeOf(output).WithShape(needed)) &&
         rules.MayEqual("the number of channels", ShapeOf(op.getInput()).back(),
                        channels * groups) &&
         rules.MayEqual("the number of filters", filters,
                        Size::FloorDiv(filters, groups) * groups);
}

template <typename Op>
bool VerifyPool(Op op, Value output) {
  const Rules rules(op);
  return VerifyWindows(rules, op, output) &&
         rules.Require(ShapeOf(output).back() == ShapeOf(op.getInput()).back(),
                       "must keep the channels");
}

// One seed, or one for each of the first batch indices or for each row.
bool VerifySeeds(const Rules& rules, Value seed, ArrayRef<Size> batch,
                 mlir::ValueRange splits) {
  const int rank = TypeOf(seed).Rank();
  Shape parts(batch);
  if (!splits.empty()) parts = {ShapeOf(splits[0])[0] - 1};
  parts.truncate(std::min<size_t>(parts.size(), rank));
  return rules.Integers("seed", seed, 64, rank) &&
         rules.Type("seed", seed.getType(), TypeOf(seed).WithShape(parts));
}

bool VerifyRowSplits(const Rules& rules, mlir::ValueRange splits) {
  return splits.empty() ||
         (rules.Count("splits", splits.size(), 2) && rules.Splits(splits[0]) &&
          rules.Type("the key splits", splits[1].getType(),
                     splits[0].getType()));
}

bool VerifyExtra(const Rules& rules, Value extra, TensorType weights,
                 mlir::ValueRange splits) {
  const TensorType type = TypeOf(extra);
  return type.Rank() < weights.Rank()
             ? VerifySeeds(rules, extra, weights.getShape().drop_back(3),
                           splits)
             : VerifyStretches(rules, "an extra", extra,
                               weights.WithElement(type.getElement()));
}

template <typename Op>
bool VerifyAttention(Op op, Value output) {
  const Rules rules(op);
  const TensorType query = TypeOf(op.getQuery());
  const int rank = query.Rank();
  if (!VerifyFloats(rules, op.getQuery(), {}) ||
      !rules.Require(query.getElement().isF32() ||
                         !(op.getRoundsScores() || op.getRoundsValues()),
                     "rounds only f32") ||
      !rules.MinRank("query", op.getQuery(), 3) ||
      !rules.Rank("key", op.getKey(), rank) ||
      !rules.Rank("value", op.getValue(), rank)) {
    return false;
  }
  const Size queries = query.getShape()[rank - 3];
  const Size heads = query.getShape()[rank - 2];
  const Size keys = ShapeOf(op.getKey())[rank - 3];
  const Size key_heads = ShapeOf(op.getKey())[rank - 2];
  const Size width = ShapeOf(op.getValue()).back();
  auto batch_of = [&](const Size& a, const Size& b, const Size& c) {
    return query.WithDim(rank - 3, a).WithDim(rank - 2, b).WithDim(rank - 1, c);
  };
  const TensorType weights = batch_of(heads, queries, keys);
  const double dropout = op.getDropout().convertToDouble();
  return rules.Type("key", op.getKey().getType(),
                    batch_of(keys, key_heads, query.getShape().back())) &&
         rules.Type("value", op.getValue().getType(),
                    batch_of(keys, key_heads, width)) &&
         rules.Type("output", output.getType(),
                    batch_of(queries, heads, width)) &&
         rules.MayEqual("the number of heads", heads,
                        Size::FloorDiv(heads, key_heads) * key_heads) &&
         VerifyStretches(rules, "bias", op.getBias(), weights) &&
         VerifyStretches(rules, "allowed", op.getAllowed(),
                         BoolsLike(weights)) &&
         rules.Require(op.getCausal() != Causal::kNone ||
                           (!op.getBehind() && !op.getAhead()),
                       "a band needs `causal` to place it") &&
         rules.Require(op.getSeed() ? dropout > 0 && dropout < 1 : dropout == 0,
                       "needs a dropout in (0, 1) and a seed, or neither") &&
         VerifyRowSplits(rules, op.getSplits()) &&
         (!op.getSeed() ||
          VerifySeeds(rules, op.getSeed(), query.getShape().drop_back(3),
                      op.getSplits())) &&
         llvm::all_of(op.getExtras(), [&](Value extra) {
           return VerifyExtra(rules, extra, weights, op.getSplits());
         });
}

template <typename Op>
bool VerifyNorm(Op op, Value output) {
  const Rules rules(op);
  const TensorType type = TypeOf(op.getInput());
  const ArrayRef<int64_t> axes = op.getAxes();
  return VerifyFloats(rules, op.getInput(), {}) &&
         rules.Type("output", output.getType(), type) &&
         llvm::all_of(axes,
                      [&](int64_t axis) { return rules.Axis(axis, output); }) &&
         rules.Require(
             llvm::adjacent_find(axes, std::greater_equal<>()) == axes.end(),
             "axes must ascend") &&
         rules.Require(op.getEpsilon().convertToDouble() > 0,
                       "epsilon must be positive") &&
         VerifyStretches(rules, "scale", op.getScale(), type) &&
         VerifyStretches(rules, "offset", op.getOffset(), type) &&
         VerifyStretches(rules, "mask", op.getMask(), BoolsLike(type));
}

}  // namespace

mlir::LogicalResult ConvOp::verify() {
  return success(VerifyConv(*this, getResult()));
}

mlir::LogicalResult ConvGradOp::verify() {
  return success(VerifyConv(*this, getCotangent()) && VerifyCotangents(*this));
}

mlir::LogicalResult PoolOp::verify() {
  return success(VerifyPool(*this, getResult()));
}

mlir::LogicalResult PoolGradOp::verify() {
  return success(VerifyPool(*this, getCotangent()) && VerifyCotangents(*this));
}

mlir::LogicalResult AttentionOp::verify() {
  return success(VerifyAttention(*this, getResult()));
}

mlir::LogicalResult AttentionGradOp::verify() {
  return success(VerifyAttention(*this, getCotangent()) &&
                 VerifyCotangents(*this));
}

mlir::LogicalResult NormOp::verify() {
  return success(VerifyNorm(*this, getResult()));
}

mlir::LogicalResult NormGradOp::verify() {
  return success(VerifyNorm(*this, getCotangent()) && VerifyCotangents(*this));
}

}  // namespace lithe::ir
