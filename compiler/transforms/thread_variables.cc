// Turns the state of variables into values.
//
// Expects: a function as it was traced.
// Ensures: a function reads each variable at most once, at its start, and
// assigns it at most once, at its end. A region op that assigned a variable
// carries it as state or returns it. Gradient requests name only sources, and
// these are pinned.
//
// A read that does not see the entry value is tapped to it, so the gradient of
// the entry value is the sum over all reads, and none passes through an assign.

#include <map>

#include "compiler/passes.h"
#include "compiler/transforms/pins.h"
#include "compiler/transforms/regions.h"
#include "dialects/lithe/emitter.h"

namespace lithe {
namespace {

using mlir::Operation;
using mlir::Value;

class Threader {
 public:
  explicit Threader(mlir::func::FuncOp function) : top_(function.front()) {}

  mlir::LogicalResult Run() {
    ThreadBlock(top_);
    ir::Emitter emit(&top_.back());
    for (auto [variable, value] : current_) {
      if (value == entries_.lookup(variable)) continue;
      ir::AssignVariableOp::create(emit, value.getLoc(), variable, value);
    }
    return mlir::failure(failed_);
  }

 private:
  Value Entry(int64_t variable, mlir::Type type, mlir::Location loc) {
    Value& entry = entries_[variable];
    if (!entry) {
      auto builder = mlir::OpBuilder::atBlockBegin(&top_);
      if (last_read_) builder.setInsertionPointAfter(last_read_);
      last_read_ = ir::ReadVariableOp::create(builder, loc, type, variable);
      entry = last_read_->getResult(0);
    }
    return entry;
  }

  Value Current(int64_t variable, mlir::Type type, mlir::Location loc) {
    auto found = current_.find(variable);
    return found != current_.end() ? found->second : Entry(variable, type, loc);
  }

  void ThreadBlock(mlir::Block& block) {
    for (Operation& op : llvm::make_early_inc_range(block)) {
      if (auto read = mlir::dyn_cast<ir::ReadVariableOp>(op)) {
        ThreadRead(read);
      } else if (auto assign = mlir::dyn_cast<ir::AssignVariableOp>(op)) {
        ThreadAssign(assign);
      } else if (auto request = mlir::dyn_cast<ir::GradientOp>(op)) {
        ThreadRequest(request);
      } else if (op.getNumRegions() > 0) {
        ThreadRegions(&op);
      }
    }
  }

  void ThreadRead(ir::ReadVariableOp read) {
    const ir::TensorType type = read.getType();
    Value value = Current(read.getVariable(), type, read.getLoc());
    if (type.IsFloat()) {
      Value entry = Entry(read.getVariable(), type, read.getLoc());
      ir::Emitter emit(read);
      if (value != entry) value = ir::TapOp::create(emit, value, entry);
    }
    read.replaceAllUsesWith(value);
    read.erase();
  }

  void ThreadAssign(ir::AssignVariableOp assign) {
    ir::Emitter emit(assign);
    Value value = assign.getValue();
    if (ir::TypeOf(value).IsFloat()) {
      value = ir::StopGradientOp::create(emit, value);
    }
    current_[assign.getVariable()] = value;
    assign.erase();
  }

  void ThreadRequest(ir::GradientOp request) {
    llvm::SmallVector<Value> entries;
    for (auto [variable, result] : llvm::zip(
             request.getVariables(),
             request.getResults().drop_front(request.getSources().size()))) {
      entries.push_back(Entry(variable, result.getType(), request.getLoc()));
    }
    request.getSourcesMutable().append(entries);
    request.setVariables({});
  }

  void ThreadRegions(Operation* op) {
    std::map<int64_t, mlir::Type> assigned;
    op->walk([&](ir::AssignVariableOp assign) {
      assigned[assign.getVariable()] = assign.getValue().getType();
    });
    if (assigned.empty()) {
      for (mlir::Region& region : op->getRegions()) ThreadBlock(region.front());
      return;
    }
    if (mlir::isa<ir::CustomGradientOp>(op)) {
      op->emitError("a custom gradient cannot assign a variable");
      failed_ = true;
      return;
    }
    llvm::SmallVector<int64_t> variables;
    llvm::SmallVector<Value> before;
    for (auto [variable, type] : assigned) {
      variables.push_back(variable);
      before.push_back(Current(variable, type, op->getLoc()));
    }

    std::optional<mlir::MutableOperandRange> inits = Inits(op);
    const size_t first = inits ? inits->size() : op->getNumResults();
    if (inits) inits->append(before);
    for (mlir::Region& region : op->getRegions()) {
      mlir::Block& block = region.front();
      for (auto [i, value] : llvm::enumerate(before)) {
        current_[variables[i]] =
            inits
                ? block.insertArgument(first + i, value.getType(), op->getLoc())
                : value;
      }
      ThreadBlock(block);
      // A while yields its condition first.
      block.back().insertOperands(
          first + mlir::isa<ir::WhileOp>(op),
          llvm::map_to_vector(
              variables, [&](int64_t variable) { return current_[variable]; }));
    }

    llvm::SmallVector<mlir::Type> types(op->getResultTypes());
    for (auto [i, value] : llvm::enumerate(before)) {
      types.insert(types.begin() + first + i, value.getType());
    }
    llvm::SmallVector<Value> results(WithResults(op, types)->getResults());
    for (auto [i, variable] : llvm::enumerate(variables)) {
      current_[variable] = results[first + i];
    }
    results.erase(results.begin() + first,
                  results.begin() + first + variables.size());
    op->replaceAllUsesWith(results);
    op->erase();
  }

  static std::optional<mlir::MutableOperandRange> Inits(Operation* op) {
    if (auto loop = mlir::dyn_cast<ir::Loop>(op)) return loop.getInitsMutable();
    return std::nullopt;
  }

  mlir::Block& top_;
  Operation* last_read_ = nullptr;
  llvm::DenseMap<int64_t, Value> entries_;
  std::map<int64_t, Value> current_;  // Of the variables assigned so far.
  bool failed_ = false;
};

struct ThreadVariablesPass : NamedPass<ThreadVariablesPass> {
  static constexpr char kName[] = "lithe-thread-variables";
  static constexpr char kSummary[] = "Turns the state of variables into values";

  void runOnOperation() override {
    PinSources(getOperation());
    if (mlir::failed(Threader(getOperation()).Run())) signalPassFailure();
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> CreateThreadVariablesPass() {
  return std::make_unique<ThreadVariablesPass>();
}

}  // namespace lithe
