// Batching rules for convolution, pooling and the norm.

#include "compiler/batching/rule.h"
#include "compiler/formulas/expand.h"

namespace lithe::batching {
namespace {

using internal::Join;
using ir::Shape;
using ir::ShapeOf;
using mlir::Operation;
using mlir::Value;

// Whether a `_grad` op is asked for more than the cotangent of its input.
bool GivesWeightGradients(Operation* op) {
  return llvm::any_of(op->getResults().drop_front(),
                      [](Value result) { return !result.use_empty(); });
}

// A copy of `op` with other operands, whose first result has the given shape.
// Any others belong to shared weights and are not used.
template <typename Op>
Op CloneWithFirstResult(Op op, Batcher& b, mlir::ValueRange operands,
                        Dims shape) {
  auto copy = mlir::cast<Op>(b.emit().clone(*op));
  copy->setOperands(operands);
  const ir::TensorType type = ir::TypeOf(op->getResult(0));
  copy->getResult(0).setType(type.WithShape(shape));
  b.SetFlat(op->getResult(0), copy->getResult(0));
  return copy;
}

// Rows join the batch axis, or one space axis that varies is ragged. Images of
// different sizes go one by one.
template <typename Op>
bool BatchWindows(Op op, Batcher& b) {
  constexpr bool kIsGradient = requires { op.getCotangent(); };
  Rows& rows = b.rows();
  const Dims input = ShapeOf(op.getInput());
  const Dims output =
      ShapeOf(kIsGradient ? op->getOperand(0) : Value(op->getResult(0)));
  const bool is_ragged = rows.Varies(input.drop_front());
  const size_t batched = kIsGradient ? 2 : 1;
  if (!op.getSplits().empty() || GivesWeightGradients(op) ||
      !llvm::all_of(op->getOperands().drop_front(batched),
                    [&](Value weight) { return b.IsShared(weight); }) ||
      (is_ragged && (input.size() != 3 || input[0] != 1 ||
                     rows.Varies(input[2]) || !rows.Varies(output[1]))) ||
      (!is_ragged && rows.Varies(output.drop_front()))) {
    return false;
  }
  auto merged = [&](Dims shape) {
    const Shape flat = rows.FlatShape(shape);
    const size_t own = is_ragged ? 1 : shape.size() - 1;
    return Join({ir::Product(Dims(flat).drop_back(own))}, shape.take_back(own));
  };
  llvm::SmallVector<Value> operands;
  for (Value operand : op->getOperands()) {
    if (operands.size() >= batched) {
      operands.push_back(b.Of(operand));
    } else {
      const Value flat = b.Flat(operand);
      operands.push_back(b.emit().Reshape(flat, merged(ShapeOf(operand))));
    }
  }
  llvm::SmallVector<Value> splits;
  if (is_ragged) splits = {rows.Splits(input), rows.Splits(output)};
  CloneWithFirstResult(op, b, operands, merged(ShapeOf(op->getResult(0))))
      .getSplitsMutable()
      .assign(splits);
  return true;
}

template <typename Op>
bool BatchNorm(Op op, Batcher& b) {
  constexpr bool kIsGradient = requires { op.getCotangent(); };
  Rows& rows = b.rows();
  const Dims shape = ShapeOf(op.getInput());
  if (GivesWeightGradients(op) || llvm::any_of(op.getAxes(), [&](int64_t axis) {
        return rows.Varies(shape[axis]);
      })) {
    b.RunInstead(op,
                 [&](ir::Emitter& emit) { return formulas::Expand(emit, op); });
    return true;
  }
  llvm::SmallVector<Value> operands;
  for (Value operand : op->getOperands()) {
    operands.push_back(operands.size() < (kIsGradient ? 2 : 1)
                           ? b.Flat(operand)
                           : b.Stretchable(operand, shape));
  }
  Op copy = CloneWithFirstResult(op, b, operands, rows.FlatShape(shape));
  copy.setAxes(llvm::map_to_vector(op.getAxes(), [&](int64_t axis) -> int64_t {
    return rows.FlatAxis(shape, axis);
  }));
  for (size_t i = 1; i < copy->getNumResults(); ++i) {
    copy->getResult(i).setType(operands[i + 1].getType());
  }
  return true;
}

}  // namespace

void AddCompositeRules(RuleTable& rules) {
  rules.Add(BatchWindows<ir::ConvOp>);
  rules.Add(BatchWindows<ir::ConvGradOp>);
  rules.Add(BatchWindows<ir::PoolOp>);
  rules.Add(BatchWindows<ir::PoolGradOp>);
  rules.Add(BatchNorm<ir::NormOp>);
  rules.Add(BatchNorm<ir::NormGradOp>);
}

}  // namespace lithe::batching
