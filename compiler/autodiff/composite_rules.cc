// Gradient rules of the ops of composite_ops.td.

#include "compiler/autodiff/rule.h"
#include "compiler/formulas/attention.h"
#include "compiler/formulas/expand.h"

namespace lithe::autodiff {
namespace {

using mlir::Value;
using Values = llvm::SmallVector<Value>;

Values FloatsAmong(mlir::ValueRange values) {
  return llvm::filter_to_vector(
      values, [](Value value) { return IsDifferentiable(value.getType()); });
}

// Emits a `GradOp` with the operands and the attributes of `op`.
template <typename GradOp, typename Op>
void PullWhole(Op op, Pullback& p) {
  const Values floats = FloatsAmong(op->getOperands());
  Values operands = {p.Of(op)};
  llvm::append_range(operands, op->getOperands());
  mlir::NamedAttrList attributes(op->getAttrDictionary());
  if constexpr (Op::template hasTrait<
                    mlir::OpTrait::AttrSizedOperandSegments>()) {
    llvm::SmallVector<int32_t> segments = {1};
    llvm::append_range(segments, op.getProperties().operandSegmentSizes);
    attributes.set(Op::getOperandSegmentSizeAttr(),
                   p.getDenseI32ArrayAttr(segments));
  }
  auto grad = GradOp::create(p, mlir::ValueRange(floats).getTypes(), operands,
                             attributes.getAttrs());
  for (auto [operand, cotangent] : llvm::zip(floats, grad.getResults())) {
    p.Give(operand, Value(cotangent));
  }
}

// A convolution is linear in its input and in its kernel, so all of its
// derivatives are convolutions again.
void PullConvGrad(ir::ConvGradOp op, Pullback& p) {
  const Value cotangent = op.getCotangent();
  const Values factors = {op.getInput(), op.getKernel()};
  const mlir::DictionaryAttr attributes = op->getAttrDictionary();
  for (int side : {0, 1}) {
    const Value g = p.Of(op.getResult(side));
    if (!g) continue;
    Values operands(op->getOperands());
    operands[1 + side] = g;
    p.Give(cotangent, [&]() -> Value {
      return ir::ConvOp::create(p, mlir::TypeRange(cotangent.getType()),
                                llvm::ArrayRef(operands).drop_front(),
                                attributes.getValue());
    });
    p.Give(factors[1 - side], [&] {
      return ir::ConvGradOp::create(p, op.getResultTypes(), operands,
                                    attributes.getValue())
          .getResult(1 - side);
    });
  }
}

template <typename Op>
Values Formula(ir::Emitter& emit, Op op, Pullback& /*outer*/) {
  return formulas::Expand(emit, op);
}

// The gradient of attention's own formula. `emit` is in an empty block.
Values Formula(ir::Emitter& emit, ir::AttentionGradOp op, Pullback& outer) {
  mlir::OwningOpRef<ir::AttentionGradOp> twin = op.clone();
  llvm::SmallVector<Seed> sources;
  for (mlir::OpOperand& use : twin.get()->getOpOperands().drop_front()) {
    if (!IsDifferentiable(use.get().getType())) continue;
    // One value may be several operands, and has a cotangent as each.
    use.set(ir::ReshapeOp::create(emit, use.get().getType(), use.get()));
    sources.push_back({use.get(), nullptr});
  }
  const Value result = formulas::AttentionFormula(emit, *twin);
  Pullback pullback(emit, outer.namer(), &outer);
  for (mlir::Operation& made : *emit.getInsertionBlock())
    pullback.Append(&made);
  Values cotangents = pullback.Run({{result, op.getCotangent()}}, sources);
  for (auto [cotangent, source] : llvm::zip(cotangents, sources)) {
    if (!cotangent) cotangent = Zeros(emit, source.value.getType());
  }
  return cotangents;
}

// Differentiates a copy of the op that is made of primitives.
template <typename Op>
void PullFormula(Op op, Pullback& p) {
  mlir::Block copy;
  ir::Emitter emit(p.getLoc(), p.getContext());
  emit.setInsertionPointToEnd(&copy);
  llvm::SmallVector<Seed> outputs, sources;
  for (auto [value, result] :
       llvm::zip_equal(Formula(emit, op, p), op.getResults())) {
    outputs.push_back({value, p.Of(result)});
  }
  for (Value operand :
       llvm::SetVector<Value>(llvm::from_range, op->getOperands())) {
    if (p.IsActive(operand)) sources.push_back({operand, nullptr});
  }
  Pullback inner(p, p.namer(), &p);
  for (mlir::Operation& made : copy) inner.Append(&made);
  p.getInsertionBlock()->getOperations().splice(p.getInsertionPoint(),
                                                copy.getOperations());
  const Values gradients = inner.Run(outputs, sources);
  for (auto [source, gradient] : llvm::zip(sources, gradients)) {
    p.Give(source.value, gradient);
  }
}

template <typename Op, typename GradOp,
          void (*kPullGrad)(GradOp, Pullback&) = PullFormula<GradOp>>
void AttachPair(mlir::MLIRContext& context) {
  AttachRule<Op, PullWhole<GradOp, Op>>(context);
  AttachRule<GradOp, kPullGrad>(context);
}

}  // namespace

void AttachCompositeRules(mlir::MLIRContext& context) {
  AttachPair<ir::ConvOp, ir::ConvGradOp, PullConvGrad>(context);
  AttachPair<ir::PoolOp, ir::PoolGradOp>(context);
  AttachPair<ir::AttentionOp, ir::AttentionGradOp>(context);
  AttachPair<ir::NormOp, ir::NormGradOp>(context);
}

}  // namespace lithe::autodiff
