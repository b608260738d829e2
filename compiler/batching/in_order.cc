#include "compiler/batching/in_order.h"

#include "compiler/transforms/trip_blocks.h"
#include "dialects/lithe/queries.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace lithe::batching {
namespace {

using mlir::Operation;
using mlir::Value;
using ValueSet = llvm::DenseSet<Value>;

llvm::SetVector<Value> InputsOf(Operation* op) {
  llvm::SetVector<Value> inputs = Captures(op);
  inputs.insert_range(op->getOperands());
  return inputs;
}

// The block's arguments, and all that is computed from them.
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

bool IsLinearRule(mlir::Block& rule) {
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

}  // namespace

bool HasNonlinearRule(Operation* op) {
  const auto visit = [](ir::CustomGradientOp custom) {
    return IsLinearRule(custom.getBackward().front())
               ? mlir::WalkResult::advance()
               : mlir::WalkResult::interrupt();
  };
  return op->walk(visit).wasInterrupted() &&
         ir::HasGradientRequest(op->getParentOfType<mlir::func::FuncOp>());
}

llvm::DenseSet<Operation*> OpsOfLargeState(ir::ScanOp map, IsBound outside) {
  if (IsSmall(CountOf(map.getInits()))) return {};
  mlir::Block& body = map.getBody().front();
  const size_t states = map.getInits().size();
  const ValueSet of_row = FromArguments(body);
  const ir::Size given = CountOf(body.getArguments().drop_front(states));
  llvm::SetVector<Operation*> ops;
  const auto add_users = [&](Value value) {
    for (Operation* user : value.getUsers()) {
      if (user != &body.back()) ops.insert(body.findAncestorOpInBlock(*user));
    }
  };
  const auto add_maker = [&](Value value) {
    const ir::Size count = CountOf(value);
    if (value.getDefiningOp() && of_row.contains(value) &&
        AllBound(count, outside) && !IsSmall(count) &&
        ir::ProveAtMost(count, given) != ir::Truth::kTrue) {
      ops.insert(value.getDefiningOp());
    }
  };
  for (size_t i = 0; i < states; ++i) {
    add_users(body.getArgument(i));
    add_maker(body.back().getOperand(i));
  }
  for (size_t i = 0; i < ops.size(); ++i) {
    Operation* op = ops[i];
    for (Value result : op->getResults()) add_users(result);
    for (Value input : InputsOf(op)) add_maker(input);
  }
  return {ops.begin(), ops.end()};
}

bool IsSmall(const ir::Size& count) {
  constexpr int64_t kMostElements = 4096;
  return ir::ProveAtMost(count, kMostElements) == ir::Truth::kTrue;
}

}  // namespace lithe::batching
