#include "compiler/transforms/dependence.h"

#include "compiler/transforms/regions.h"
#include "dialects/lithe/queries.h"

namespace lithe {
namespace {

using mlir::Operation;
using mlir::Value;
using ValueSet = llvm::DenseSet<Value>;

// The operands in which an op is linear while those outside `moving` are fixed.
llvm::SmallVector<Value, 2> LinearPart(Operation* op, const ValueSet& moving) {
  if (mlir::isa<ir::MatmulOp>(op) || ir::IsBinary(op, ir::BinaryKind::kMul)) {
    return {op->getOperand(moving.contains(op->getOperand(0)) ? 0 : 1)};
  }
  if (auto select = mlir::dyn_cast<ir::SelectOp>(op)) {
    return {select.getOnTrue(), select.getOnFalse()};
  }
  if (ir::IsBinary(op, ir::BinaryKind::kDiv) ||
      (mlir::isa<ir::CastOp>(op) && ir::TypeOf(op->getResult(0)).IsFloat() &&
       !ir::TypeOf(op->getResult(0)).getElement().isBF16())) {
    return {op->getOperand(0)};
  }
  if (mlir::isa<ir::YieldOp>(op)) return op->getOperands();
  return ir::LinearOperands(op);
}

}  // namespace

llvm::SetVector<Value> InputsOf(Operation* op) {
  llvm::SetVector<Value> inputs = Captures(op);
  inputs.insert_range(op->getOperands());
  return inputs;
}

ValueSet FromArguments(mlir::Block& block) {
  ValueSet values;
  values.insert_range(block.getArguments());
  for (Operation& op : block) {
    if (llvm::any_of(InputsOf(&op),
                     [&](Value input) { return values.contains(input); })) {
      values.insert_range(op.getResults());
    }
  }
  return values;
}

bool HasLinearRule(ir::CustomGradientOp custom) {
  mlir::Block& rule = custom.getBackward().front();
  const ValueSet moving = FromArguments(rule);
  const auto moves = [&](Value value) { return moving.contains(value); };
  return llvm::all_of(rule, [&](Operation& op) {
    if (&op != &rule.back() && llvm::none_of(InputsOf(&op), moves)) return true;
    const llvm::SmallVector<Value, 2> part = LinearPart(&op, moving);
    return op.getNumRegions() == 0 &&
           llvm::count_if(part, moves) ==
               llvm::count_if(op.getOperands(), moves) &&
           llvm::all_of(part,
                        [&](Value x) { return moves(x) || ir::IsZeros(x); });
  });
}

bool HasRuleThatKeepsZeros(ir::CustomGradientOp custom) {
  mlir::Block& rule = custom.getBackward().front();
  ValueSet zeros;
  zeros.insert_range(rule.getArguments());
  const auto is_zero = [&](Value x) {
    return zeros.contains(x) || ir::IsZeros(x);
  };
  for (Operation& op : rule.without_terminator()) {
    const llvm::SmallVector<Value, 2> part = LinearPart(&op, zeros);
    if (!part.empty() && llvm::all_of(part, is_zero)) {
      zeros.insert_range(op.getResults());
    }
  }
  return llvm::all_of(rule.back().getOperands(), is_zero);
}

}  // namespace lithe
