// The op that replaces a slice of a value.

#include "compiler/ops/operands.h"
#include "compiler/tracer/indices.h"
#include "lithe/ops.h"

namespace lithe {

using internal::Describe;

Expr UpdateSlice(const Operand& x, const Operand& update,
                 const std::vector<Operand>& starts) {
  internal::OpContext op("UpdateSlice", x.location());
  const auto operands = GetOperands(op, {{"x", &x}, {"update", &update}},
                                    internal::Elements::kAny);
  if (!op.ok()) return {};
  const std::string both = Describe(operands[0], operands[1]);
  if (operands[0].value.is_ragged() || operands[1].value.is_ragged()) {
    return op.Fail("needs dense values, but " + both +
                   "; update x.flat_values()");
  }
  const int rank = operands[0].value.rank();
  if (operands[1].value.rank() != rank) {
    return op.Fail("the ranks must match, but " + both +
                   "; add axes of size 1 with ExpandDims");
  }
  if (std::ssize(starts) != rank) {
    return op.Fail("needs a start for each axis, but there are " +
                   std::to_string(starts.size()) + " and " +
                   Describe(operands[0]));
  }
  const mlir::Value base = operands[0].value.values;
  mlir::Value part = operands[1].value.values;
  ir::Shape firsts;
  for (int axis = 0; axis < rank; ++axis) {
    const std::string on_axis = "on axis " + std::to_string(axis);
    firsts.push_back(GetCountSize(op, starts[axis], "the start " + on_axis));
    if (!op.ok()) return {};
    const ir::Size length = ir::ShapeOf(part)[axis];
    const ir::Size dim = ir::ShapeOf(base)[axis];
    // The sum of a start and a length could overflow.
    part = op.CheckSizes(part, firsts.back(), ir::Predicate::kLe, dim - length,
                         "an update of length {s2} at start {s0} is out of "
                         "range for size {s3} " +
                             on_axis + " of " + Describe(operands[0]),
                         {length, dim});
    if (!op.ok()) return {};
  }
  return op.Result(mlir::Value(ir::UpdateSliceOp::create(
      op.emit(), base.getType(), base, part, firsts)));
}

}  // namespace lithe
