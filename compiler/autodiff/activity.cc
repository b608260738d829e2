#include "compiler/autodiff/activity.h"

#include "compiler/autodiff/rule.h"

namespace lithe::autodiff {

using mlir::Value;
using mlir::ValueRange;

Dependences::Dependences(llvm::ArrayRef<mlir::Operation*> ops) {
  for (mlir::Operation* top : ops) {
    top->walk([&](mlir::Operation* op) { TakeIn(op); });
  }
}

void Dependences::TakeIn(mlir::Operation* op) {
  if (auto rule = mlir::dyn_cast<Differentiable>(op)) {
    rule.Connect(*this);
  } else {
    // So that a missing rule is an error, and never a gradient of zero.
    ConnectAll(op->getOperands(), op->getResults());
  }
}

llvm::DenseSet<Value> Dependences::Behind(ValueRange outputs) {
  Dependences graph(llvm::ArrayRef<mlir::Operation*>{});
  llvm::DenseSet<mlir::Operation*> taken;
  llvm::DenseSet<Value> reached;
  for (llvm::SmallVector<Value> work(outputs); !work.empty();) {
    const Value value = work.pop_back_val();
    if (!reached.insert(value).second) continue;
    // The way into a region is through a result of its op.
    mlir::Operation* op = value.getDefiningOp();
    if (op != nullptr && taken.insert(op).second) graph.TakeIn(op);
    work.append(graph.backward_.lookup(value));
  }
  return reached;
}

void Dependences::Connect(Value from, Value to) {
  if (!IsDifferentiable(from.getType()) || !IsDifferentiable(to.getType())) {
    return;
  }
  forward_[from].push_back(to);
  backward_[to].push_back(from);
}

void Dependences::ConnectPairs(ValueRange from, ValueRange to) {
  for (auto [source, target] : llvm::zip_equal(from, to)) {
    Connect(source, target);
  }
}

void Dependences::ConnectAll(ValueRange from, ValueRange to) {
  for (Value target : to) {
    for (Value source : from) Connect(source, target);
  }
}

llvm::DenseSet<Value> Dependences::Reach(const Edges& edges, ValueRange from) {
  llvm::DenseSet<Value> reached;
  llvm::SmallVector<Value> work(from);
  while (!work.empty()) {
    Value value = work.pop_back_val();
    if (!reached.insert(value).second) continue;
    auto found = edges.find(value);
    if (found != edges.end()) work.append(found->second);
  }
  return reached;
}

llvm::DenseSet<Value> Dependences::Between(ValueRange sources,
                                           ValueRange outputs) const {
  const llvm::DenseSet<Value> varied = Reach(forward_, sources);
  llvm::DenseSet<Value> active;
  for (Value value : Reach(backward_, outputs)) {
    if (varied.contains(value) && IsDifferentiable(value.getType())) {
      active.insert(value);
    }
  }
  return active;
}

}  // namespace lithe::autodiff
