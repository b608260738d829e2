// Ops that put the elements of an axis in order.

#include <cmath>

#include "compiler/masks/rules.h"
#include "compiler/masks/steps.h"
#include "compiler/ops/operands.h"
#include "compiler/ops/rows.h"
#include "lithe/ops.h"

namespace lithe {
namespace {

using internal::Elements;
using internal::Iota;
using internal::Join;
using internal::Named;
using internal::OpContext;
using internal::Term;
using internal::Traced;
using ir::Size;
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

// result[r, i] = matrix[r, columns[r, i]], and likewise for any further axes.
Term FromEachRow(const Term& matrix, const Term& columns) {
  const llvm::ArrayRef<Size> dims = matrix.shape();
  const Term places = columns + Iota(matrix.emit(), columns.shape()) * dims[1];
  return matrix.Reshape(Join({dims[0] * dims[1]}, dims.drop_front(2)))
      .At(places.Flatten())
      .Reshape(Join(columns.shape(), dims.drop_front(2)));
}

// The columns of the `count` largest elements of each row, largest first.
Term SortAndCut(const Term& matrix, const Size& count) {
  ir::Emitter& emit = matrix.emit();
  const Value order = ir::ArgsortOp::create(
      emit, matrix.type().WithElement(emit.getI64Type()), matrix);
  return {emit, emit.Slice(order, 1, 0, count)};
}

// The same, quickly for a few of many. They all lie in the `count` blocks with
// the largest maxima, so only those are sorted.
Term FindLargest(const Term& matrix, const Size& count) {
  constexpr int64_t kShortestRow = 1024, kLeastBlock = 16;
  const Size rows = matrix.shape()[0], length = matrix.shape()[1];
  if (!length.IsStatic() || !count.IsStatic() || count == 0 ||
      length.constant() < kShortestRow ||
      length.constant() / count.constant() < 4 * kLeastBlock) {
    return SortAndCut(matrix, count);
  }
  // About as many elements are left as there are blocks.
  const auto balanced =
      static_cast<uint64_t>(std::sqrt(length.constant() / count.constant()));
  const int64_t width =
      std::max<int64_t>(llvm::bit_ceil(balanced), kLeastBlock);
  const Size blocks = Size::FloorDiv(length + (width - 1), width);
  ir::Emitter& emit = matrix.emit();
  const Value least =
      emit.Identity(matrix.type().WithShape({}), ir::Reduction::kMax);
  const Term split =
      Term(emit, internal::PadAxis(emit, matrix, 1, 0, blocks * width - length,
                                   least))
          .Reshape({rows, blocks, width});
  const Term maxima(emit, emit.Reduce(ir::Reduction::kMax, split, {2}));
  const Term best = SortAndCut(maxima.Reshape({rows, blocks}), count);
  // In their first order, so that the lower index wins a tie.
  const Term chosen(emit, ir::SortOp::create(emit, best.type(), best, best,
                                             Value(), 1, /*descending=*/false));
  const Term found = SortAndCut(
      FromEachRow(split, chosen).Reshape({rows, count * width}), count);
  const Term block = Quotient(found, width);
  return (FromEachRow(chosen, block) - block) * width + found;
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

Expr ArgSort(const Operand& x, int axis, const SortOptions& options) {
  return SortAlong("ArgSort", Wanted::kPositions, x, axis, options);
}

TopKResult TopK(const Operand& x, const SizeExpr& k) {
  OpContext op("TopK", x.location());
  if (masked::IsPadded(x)) return masked::TopK(x, k);
  Named input = GetOperand(op, x, "x", Elements::kNumbers);
  Size count = GetDim(op, k, "k");
  if (!RequireUniformTail(op, input, 1, internal::kMapOrPad)) return {};
  llvm::ArrayRef<Size> shape = ir::ShapeOf(input.value.values);
  Value checked =
      op.CheckSizes(input.value.values, count, ir::Predicate::kLe, shape.back(),
                    "k is {s0}, but the last axis has only {s1} elements: " +
                        Describe(input));
  if (!op.ok()) return {};

  ir::Emitter& emit = op.emit();
  Size rows = ir::Product(shape.drop_back());
  Term matrix = Term(emit, checked).Reshape({rows, shape.back()});
  Term indices = FindLargest(matrix.StopGradient(), count);
  auto result = [&](const Term& flat) {
    return op.Result(
        input.value.WithValues(flat.Reshape(Join(shape.drop_back(), {count}))));
  };
  return {result(FromEachRow(matrix, indices)),
          result(indices.Cast(emit.getI32Type()))};
}

}  // namespace lithe
