#include "compiler/batching/in_order.h"

#include "compiler/transforms/dependence.h"
#include "compiler/transforms/trip_blocks.h"
#include "dialects/lithe/queries.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace lithe::batching {

using mlir::Operation;
using mlir::Value;

bool HasNonlinearRule(Operation* op) {
  const auto visit = [](ir::CustomGradientOp custom) {
    return HasLinearRule(custom) ? mlir::WalkResult::advance()
                                 : mlir::WalkResult::interrupt();
  };
  return op->walk(visit).wasInterrupted() &&
         ir::HasGradientRequest(op->getParentOfType<mlir::func::FuncOp>());
}

llvm::DenseSet<Operation*> OpsOfLargeState(ir::ScanOp map, IsBound outside) {
  if (IsSmall(CountOf(map.getInits()))) return {};
  mlir::Block& body = map.getBody().front();
  const size_t states = map.getInits().size();
  const llvm::DenseSet<Value> of_row = FromArguments(body);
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
