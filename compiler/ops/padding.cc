// Padding of ragged rows, and padding with the elements of a value.

#include "compiler/masks/windows.h"
#include "compiler/ops/spaces.h"

namespace lithe {
namespace {

using internal::NewLength;
using internal::OpContext;
using internal::Outputs;
using internal::Spaces;

// An axis that is known to be long enough needs no indices.
std::optional<Expr> PadBySlices(const Expr& x, int axis, int64_t before,
                                int64_t after, PadMode mode) {
  const std::optional<int64_t> length = x.dim(axis).static_value();
  if (!length || std::max(before, after) >= *length) return std::nullopt;
  auto side = [&](int64_t count, bool at_start) {
    const bool from_start = at_start != (mode == PadMode::kCircular);
    const int64_t skipped = mode == PadMode::kReflect ? 1 : 0;
    const int64_t taken = mode == PadMode::kReplicate ? 1 : count;
    const int64_t first = from_start ? skipped : *length - skipped - taken;
    std::vector<Subscript> subscripts(axis, Slice());
    subscripts.emplace_back(Slice(first, first + taken));
    const Expr part = x[subscripts];
    ShapeExpr dims = part.shape();
    if (TraceOk()) dims[axis] = count;
    return mode == PadMode::kReflect ? Reverse(part, axis)
                                     : BroadcastTo(part, dims);
  };
  return Concat({side(before, true), x, side(after, false)}, axis);
}

void PadAxisOf(Spaces& spaces, int axis, const SizeExpr& before,
               const SizeExpr& after, PadMode mode) {
  const Expr& x = spaces.values();
  if (!x.is_ragged() && spaces.IsUniform(axis) && before.static_value() &&
      after.static_value()) {
    if (const std::optional<Expr> padded = PadBySlices(
            x, axis, *before.static_value(), *after.static_value(), mode)) {
      return spaces.Replace(*padded, [](int, const Expr& n) { return n; });
    }
  }
  const SizeExpr added = before + after;
  spaces.Resample(axis,
                  {x.is_ragged_axis(axis) ? 0 : x.dim(axis) + added,
                   [&](const Expr& lengths) { return lengths + added; }},
                  [&](const Outputs& out) {
                    return out.take(masked::PaddingSource(
                        out.position - before, out.old_length, mode));
                  });
}

}  // namespace

Expr internal::PadRows(OpContext& op, const Expr& x, const RowSides& sides,
                       PadMode mode, const Expr& fill) {
  Spaces spaces(op, x, x.rank());
  const NewLength padded = {0, [&](const Expr& lengths) {
                              const auto [before, after] = sides(lengths);
                              return lengths + before + after;
                            }};
  spaces.Resample(op.Get(Bare(x)).flat_axis(), padded, [&](const Outputs& out) {
    const Expr place = out.position - sides(out.old_length).first;
    const Expr taken =
        out.take(masked::PaddingSource(place, out.old_length, mode));
    if (mode != PadMode::kZeros) return taken;
    return Select(WithRank(place >= 0 && place < out.old_length, taken.rank()),
                  taken, fill.empty() ? ZerosLike(taken) : fill);
  });
  return spaces.Result();
}

Expr Pad(const Operand& x,
         const std::vector<std::pair<SizeExpr, SizeExpr>>& paddings,
         PadMode mode) {
  OpContext op("Pad", x.location());
  if (mode == PadMode::kZeros) return Pad(x, paddings);
  // Refuses all that cannot be padded.
  Pad(internal::Bare(x), paddings);
  if (!op.ok()) return {};
  const Expr input = x.ToExpr();
  Spaces spaces(op, input, input.rank());
  for (int axis = 0; axis < input.rank() && op.ok(); ++axis) {
    const SizeExpr before = MaxSize(paddings[axis].first, 0);
    const SizeExpr after = MaxSize(paddings[axis].second, 0);
    if ((before + after).static_value() == 0) continue;
    if (axis == 0 && internal::IsPadded(x)) {
      return op.Fail(
          "cannot repeat the first axis of a masked value; use "
          "FillPadding, or add a batch axis");
    }
    PadAxisOf(spaces, axis, before, after, mode);
  }
  return spaces.Result();
}

}  // namespace lithe
