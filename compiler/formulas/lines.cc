#include "compiler/formulas/lines.h"

namespace lithe::internal {

Term Lines::Running(ir::RunningKind kind, const Term& x) const {
  ir::Emitter& emit = x.emit();
  const ir::TensorType type = kind >= ir::RunningKind::kArgMax
                                  ? x.type().WithElement(emit.getI64Type())
                                  : x.type();
  return {emit, ir::RunningOp::create(emit, type, kind, x, splits, axis)};
}

Term Lines::DiscountedSum(const Term& x, const Term& links,
                          bool reverse) const {
  return {x.emit(), ir::DiscountedSumOp::create(x.emit(), x.type(), x, links,
                                                splits, axis, reverse)};
}

Term Lines::Positions(const Term& x) const {
  ir::Emitter& emit = x.emit();
  const Term on_axis = Iota(emit, x.shape(), axis);
  if (!splits) return on_axis;
  ir::Shape column(x.shape().size(), 1);
  column[0] = x.shape()[0];
  return on_axis -
         Term(emit, splits).At(emit.RowIds(splits, column[0])).Reshape(column);
}

Term Lines::Previous(const Term& x, double first) const {
  ir::Emitter& emit = x.emit();
  const ir::Size length = x.shape()[axis];
  const Term moved(
      emit, emit.Slice(emit.Unslice(x, axis, 1, length + 1), axis, 0, length));
  return Where(Positions(x) > 0, moved, first);
}

Term Lines::Take(const Term& x, const Term& positions) const {
  const Term own = Iota(x.emit(), {x.type().Count()});
  const Term moves =
      (positions - Positions(x)) * ir::Product(x.shape().drop_front(axis + 1));
  return x.Flatten().At(own + moves.Flatten()).Reshape(x.shape());
}

}  // namespace lithe::internal
