// Ops that put the elements of an axis in order.

#include "compiler/masks/steps.h"
#include "compiler/ops/operands.h"
#include "compiler/ops/rows.h"
#include "lithe/ops.h"

namespace lithe {
namespace {

using internal::Elements;
using internal::Named;
using internal::OpContext;
using internal::Traced;
using mlir::Value;

// For each flat value of `x`, its position on `axis`.
Value Positions(ir::Emitter& emit, const Traced& x, int axis) {
  const llvm::ArrayRef<ir::Size> shape = ir::ShapeOf(x.values);
  if (!x.is_ragged() || axis > x.flat_axis()) {
    return emit.Iota(shape, axis - x.flat_axis());
  }
  ir::Shape column(shape.size(), 1);
  column[0] = shape[0];
  return emit.Broadcast(PositionOnAxis(emit, x.ragged, axis).Reshape(column),
                        shape);
}

// `values` in the order of `keys`. Both are flat values of `x`.
Value SortBy(ir::Emitter& emit, const Traced& x, int axis, Value keys,
             Value values, bool descending = false) {
  const bool within_rows = x.is_ragged() && axis == x.flat_axis();
  return ir::SortOp::create(emit, values.getType(), keys, values,
                            within_rows ? x.ragged.back().splits : Value(),
                            axis - x.flat_axis(), descending);
}

enum class Wanted { kElements, kPositions };

// The real elements are sorted among the real places, so the mask stays. On a
// padded axis, positions count real steps.
Expr SortReal(OpContext& op, Wanted wanted, const Expr& x, int axis,
              bool descending) {
  const Expr bare = internal::Bare(x);
  const internal::MaskParts parts = internal::PartsOf(x);
  const internal::MaskParts touching =
      internal::Touching(parts, internal::Bit(axis));
  if (!op.ok()) return {};
  const Traced keys = op.Get(bare);
  Value values = wanted == Wanted::kElements ? keys.values
                                             : Positions(op.emit(), keys, axis);
  auto sort = [&](Value by, Value what, bool down = false) {
    return SortBy(op.emit(), keys, axis, by, what, down);
  };
  if (touching.empty()) {
    return masked::Like(
        x, op.Result(keys.WithValues(sort(keys.values, values, descending))));
  }
  const Expr real = BroadcastLike(internal::AllReal(touching), bare);
  if (wanted == Wanted::kPositions && masked::IsPaddedOn(parts, axis)) {
    values = op.Get(masked::RanksOf(real, axis)).values;
  }
  const Value is_padding = op.Get(Cast(!real, kInt32)).values;
  if (!op.ok()) return {};
  const Value sorted = sort(keys.values, values, descending);
  const Value real_first =
      sort(sort(keys.values, is_padding, descending), sorted);
  const Value places = sort(is_padding, Positions(op.emit(), keys, axis));
  return masked::Like(x, op.Result(keys.WithValues(sort(places, real_first))));
}

Expr SortAlong(const char* name, Wanted wanted, const Operand& x, int axis,
               const SortOptions& options) {
  OpContext op(name, x.location());
  const Named input =
      GetOperand(op, internal::Bare(x), "x", Elements::kNumbers);
  if (!op.ok()) return {};
  const Traced& keys = input.value;
  axis = op.GetAxis(axis, keys.rank());
  if (!op.ok()) return {};
  if (axis < keys.flat_axis()) {
    return op.Fail(
        "axis " + std::to_string(axis) +
        " stands before a ragged axis, so its elements do not line up: " +
        Describe(input) + "; pad with ToPadded first");
  }
  if (masked::IsPadded(x))
    return SortReal(op, wanted, *x.expr(), axis, options.descending);
  ir::Emitter& emit = op.emit();
  const Value values =
      wanted == Wanted::kElements ? keys.values : Positions(emit, keys, axis);
  return op.Result(keys.WithValues(
      SortBy(emit, keys, axis, keys.values, values, options.descending)));
}

}  // namespace

Expr Sort(const Operand& x, int axis, const SortOptions& options) {
  return SortAlong("Sort", Wanted::kElements, x, axis, options);
}

Expr Argsort(const Operand& x, int axis, const SortOptions& options) {
  return SortAlong("Argsort", Wanted::kPositions, x, axis, options);
}

}  // namespace lithe
