// Moving channels to and from space.

#include "compiler/ops/spaces.h"
#include "lithe/control_flow.h"
#include "lithe/image_ops.h"
#include "lithe/ragged_ops.h"

namespace lithe {
namespace {

using internal::Elements;
using internal::OpContext;
using internal::Spaces;

// Between [batch, space..., channels * factor^axes] and
// [batch, (space * factor)..., channels], for a dense `x` that fits.
Expr Shuffle(const Expr& x, int64_t factor, int64_t block, bool inverse) {
  const int axes = x.rank() - 2;
  const ShapeExpr dims = x.shape();
  const SizeExpr channels = inverse ? dims.back() : dims.back() / block;
  ShapeExpr deep = {dims[0]}, wide = deep, result = deep;
  std::vector<int> order = {0};
  for (int axis = 1; axis <= axes; ++axis) {
    const SizeExpr coarse = inverse ? dims[axis] / factor : dims[axis];
    deep.push_back(coarse);
    wide.insert(wide.end(), {coarse, factor});
    order.insert(order.end(), {axis, axes + 1 + axis});
    result.push_back(inverse ? coarse : coarse * factor);
  }
  deep.push_back(channels);
  deep.insert(deep.end(), axes, factor);
  wide.push_back(channels);
  order.push_back(axes + 1);
  result.push_back(inverse ? channels * block : channels);
  if (!inverse) return Reshape(Transpose(Reshape(x, deep), order), result);
  std::vector<int> back(order.size());
  for (int axis = 0; axis < std::ssize(order); ++axis) back[order[axis]] = axis;
  return Reshape(Transpose(Reshape(x, wide), back), result);
}

// `x`, checked to have a multiple of `factor` on `axis`.
Expr WithMultiple(OpContext& op, const Expr& x, int axis, int64_t factor,
                  const std::string& message) {
  const internal::Traced input = op.Get(x);
  if (!op.ok()) return {};
  const ir::Size dim = input.shape()[axis];
  return op.Result(op.CheckSizes(input.values, dim, ir::Predicate::kEq,
                                 ir::Size::FloorDiv(dim, factor) * factor,
                                 message));
}

Expr ShufflePixels(const char* name, const Operand& x, int64_t factor,
                   bool inverse) {
  OpContext op(name, x.location());
  const int axes = CountSpaceAxes(op, x, Elements::kAny);
  if (!op.ok()) return {};
  int64_t block = 1;
  for (int axis = 0; axis < axes; ++axis) {
    constexpr int64_t kLargestBlock = int64_t{1} << 30;
    if (factor < 1 || factor > kLargestBlock / block) {
      return op.Fail(
          "the factor must be positive, and at most 2^30 over all axes, but "
          "is " +
          std::to_string(factor));
    }
    block *= factor;
  }
  const std::string of_x = ": x is " + x.ToExpr().ToString();
  const std::string divide =
      "the factor " + std::to_string(factor) + " does not divide ";
  auto new_lengths = [&](int, const Expr& lengths) {
    if (!inverse) return lengths * factor;
    Assert(lengths % factor == 0, divide + "a row of length {}", {lengths});
    return FloorDiv(lengths, factor);
  };

  Spaces spaces(op, x.ToExpr(), axes + 1);
  const Expr rows = spaces.values();
  // Ragged rows, end to end, are one sequence.
  Expr dense = rows.is_ragged() ? ExpandDims(rows.flat_values(), 0) : rows;
  const Expr lengths =
      rows.is_ragged() ? new_lengths(1, RowLengths(rows)) : Expr();
  if (!inverse) {
    dense = WithMultiple(op, dense, axes + 1, block,
                         "needs a multiple of " + std::to_string(block) +
                             " channels, but has {s0}" + of_x);
  }
  for (int axis = 1; inverse && axis <= axes && op.ok(); ++axis) {
    if (!spaces.IsUniform(axis)) {
      std::vector<Subscript> whole(axis, Slice());
      whole.emplace_back(Slice(0, dense.dim(axis) / factor * factor));
      dense = dense[whole];
    }
    dense = WithMultiple(
        op, dense, axis, factor,
        divide + "the size {s0} of axis " + std::to_string(axis) + of_x);
  }
  if (!op.ok()) return {};
  const Expr y = Shuffle(dense, factor, block, inverse);
  spaces.Replace(
      rows.is_ragged() ? RaggedFromLengths(Squeeze(y, 0), lengths) : y,
      new_lengths);
  return spaces.Result();
}

}  // namespace

Expr PixelShuffle(const Operand& x, AnyInt factor) {
  return ShufflePixels("PixelShuffle", x, factor, /*inverse=*/false);
}

Expr PixelUnshuffle(const Operand& x, AnyInt factor) {
  return ShufflePixels("PixelUnshuffle", x, factor, /*inverse=*/true);
}

}  // namespace lithe
