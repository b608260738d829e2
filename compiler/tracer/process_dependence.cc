#include "compiler/tracer/process_dependence.h"

#include "dialects/lithe/symbols.h"

namespace lithe::internal {

ProcessDependence::ProcessDependence(mlir::Block& entry) { Visit(entry); }

void ProcessDependence::Visit(mlir::Block& block) {
  for (mlir::Operation& op : block) {
    if (auto bind = mlir::dyn_cast<ir::BindSizeOp>(op);
        bind && !Differs(bind.getInput())) {
      ir::ForEachSymbol(
          bind, [&](llvm::StringRef symbol) { same_symbols_.insert(symbol); });
    }
    auto cond = mlir::dyn_cast<ir::CondOp>(op);
    if (cond && !Differs(cond.getCondition())) {
      for (mlir::Region& branch : op.getRegions()) Visit(branch.front());
      for (mlir::OpResult result : op.getResults()) {
        const auto differs = [&](mlir::Region& branch) {
          return Differs(
              branch.front().back().getOperand(result.getResultNumber()));
        };
        if (llvm::none_of(op.getRegions(), differs)) same_.insert(result);
      }
    } else if (Differs(&op)) {
      op.walk([&](ir::AssignVariableOp assign) { assigns_.push_back(assign); });
    } else {
      same_.insert_range(op.getResults());
    }
  }
}

bool ProcessDependence::Differs(mlir::Operation* op) const {
  if (mlir::isa<ir::AllReduceOp>(op)) return false;
  // A check that fails on one rank fails on all.
  if (auto check = mlir::dyn_cast<ir::CheckOp>(op)) {
    return Differs(check.getInput());
  }
  bool differs = false;
  op->walk([&](mlir::Operation* part) {
    differs |= part->hasTrait<ir::PerProcess>();
    ir::ForEachSymbol(part, [&](llvm::StringRef symbol) {
      differs |= !same_symbols_.contains(symbol);
    });
    for (mlir::Value operand : part->getOperands()) {
      differs |= Differs(operand) &&
                 !op->isAncestor(operand.getParentBlock()->getParentOp());
    }
  });
  return differs;
}

}  // namespace lithe::internal
