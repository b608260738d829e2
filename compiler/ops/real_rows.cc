#include "compiler/ops/real_rows.h"

#include "lithe/control_flow.h"
#include "lithe/ragged_ops.h"

namespace lithe::internal {
namespace {

// `real`, which may be empty, for only the first `lengths` of its steps.
Expr Shortened(const Expr& real, const Expr& ones, const Expr& lengths,
               const std::string& role) {
  const Expr counts = real.empty() ? ones : Cast(real, kInt64);
  const Expr wanted = Cast(lengths, kInt64);
  const Expr steps = ReduceSum(counts, 1);
  Assert(Equal(wanted.dim(0), steps.dim(0)),
         "there are {} " + role + " for {} rows",
         {wanted.dim(0), steps.dim(0)});
  Assert(wanted >= 0 && wanted <= steps,
         role + " has {} for row {}, which has {} steps",
         {wanted, Range(steps.dim(0)), steps});
  return counts > 0 && Cumsum(counts, 1) <= ExpandDims(wanted, 1);
}

}  // namespace

RealRows::RealRows(OpContext& op, const Expr& x, const std::string& role,
                   Elements elements, const Expr& lengths,
                   const std::string& lengths_role)
    : x_(x) {
  const Expr bare = x.WithMask({});
  const Named input = GetOperand(op, bare, role, elements);
  if (!op.ok()) return;
  const bool floats = elements == Elements::kFloats;
  if (x.rank() != (floats ? 3 : 2) || input.value.flat_axis() > 1 ||
      x.mask().rank() > 2) {
    op.Fail(std::string("needs [batch, steps") + (floats ? ", classes" : "") +
            "], ragged or masked on the steps alone, but " + Describe(input) +
            "; for one sequence, use ExpandDims(x, 0)");
    return;
  }
  const Expr ones = x.is_ragged() ? OnesLike(RowPositions(x))
                                  : Ones({x.dim(0), x.dim(1)}, kInt64);
  if (const Expr mask = x.mask(); !mask.empty()) {
    real_ = BroadcastLike(mask.rank() == 1 ? ExpandDims(mask, 1) : mask, ones);
  }
  if (!lengths.empty()) {
    const Named given =
        GetOperand(op, lengths.WithMask({}), lengths_role, Elements::kIntegers);
    if (op.ok() && lengths.rank() != 1) {
      op.Fail("needs a length for each row, but " + Describe(given));
    }
    if (!op.ok()) return;
    real_ = Shortened(real_, ones, lengths.WithMask({}), lengths_role);
  }
  if (!real_.empty()) {
    values_ = RaggedFromMask(bare, real_);
  } else if (x.is_ragged()) {
    values_ = bare;
  } else {
    ShapeExpr flat = {x.dim(0) * x.dim(1)};
    if (floats) flat.push_back(x.dim(2));
    values_ = RaggedFromLengths(Reshape(bare, flat),
                                Full({x.dim(0)}, x.dim(1), kInt64));
  }
}

Expr RealRows::Restore(const Expr& y) const {
  if (!TraceOk()) return {};
  Expr flat = y.flat_values();
  if (!real_.empty()) {
    const Expr real = Reshape(real_.flat_values(), {-1});
    std::vector<std::pair<SizeExpr, SizeExpr>> zero_first(flat.rank(), {0, 0});
    zero_first[0].first = 1;
    flat = Gather(Pad(flat, zero_first),
                  Select(real, Cumsum(Cast(real, kInt64)), 0));
  }
  const Expr mask = x_.mask();
  if (x_.is_ragged())
    return x_.WithMask({}).WithFlatValues(flat).WithMask(mask);
  ShapeExpr shape = {x_.dim(0), x_.dim(1)};
  if (flat.rank() == 2) shape.push_back(flat.dim(1));
  return Reshape(flat, shape).WithMask(mask);
}

Expr RealRows::PerRow(const Expr& y) const {
  return x_.mask().rank() == 1 ? y.WithMask(x_.mask()) : y;
}

}  // namespace lithe::internal
