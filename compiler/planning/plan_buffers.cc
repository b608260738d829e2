// Chooses the memory that each kernel writes.
//
// Expects: kernels fused, and variables threaded.
// Ensures: every kernel has buffers, and the function returns nothing: results,
// scan outputs and new values of variables are written to their places.
//
// In order of preference, a result goes over its variable, in the commit;
// straight to the place that needs it; over an input that has no later use; or
// to a new buffer.

#include "compiler/passes.h"
#include "compiler/planning/buffers.h"
#include "compiler/planning/late_scatters.h"
#include "dialects/lithe/emitter.h"
#include "dialects/lithe/symbols.h"

namespace lithe::planning {
namespace {

using mlir::Operation;
using mlir::Value;

kernel::BufferType BufferFor(Value tensor) {
  return kernel::BufferType::get(ir::TypeOf(tensor));
}

// The assign that is the one use of `value`, if there is one.
ir::AssignVariableOp OnlyAssignOf(Value value) {
  while (value.hasOneUse() && mlir::isa<kernel::ViewOp>(*value.user_begin())) {
    value = value.user_begin()->getResult(0);
  }
  if (!value.hasOneUse() || !IsWhole(value)) return {};
  return mlir::dyn_cast<ir::AssignVariableOp>(*value.user_begin());
}

class Planner {
 public:
  explicit Planner(mlir::func::FuncOp function)
      : function_(function), shared_(FindSharedRoots(function)) {}

  void Run() {
    PlanCommit();
    DeliverResults();
    function_.walk([&](ir::ScanOp scan) { DeliverOutputs(scan); });
    function_.walk([&](mlir::Block* block) {
      if (!mlir::isa<kernel::FusedOp>(block->getParentOp())) PlanBlock(block);
    });
  }

 private:
  // Whether `fused` only updates variables, cannot fail, and reads each of
  // them in a way that lets it be overwritten.
  bool CanRunInCommit(kernel::FusedOp fused,
                      const llvm::DenseMap<int64_t, Value>& reads) const {
    if (!CannotFail(fused) || fused.Find<ir::ScatterOp>()) return false;
    for (mlir::OpResult result : fused.getResults()) {
      ir::AssignVariableOp assign = OnlyAssignOf(result);
      if (!assign) return false;
      Value old = reads.lookup(assign.getVariable());
      if (shared_.contains(old)) return false;
      for (auto [index, input] : llvm::enumerate(fused.getInputs())) {
        if (RootOf(input) == old &&
            !MayOverwrite(fused, index, result.getResultNumber())) {
          return false;
        }
      }
    }
    return true;
  }

  void PlanCommit() {
    mlir::Block& block = function_.front();
    llvm::DenseMap<int64_t, Value> reads;
    for (auto read : block.getOps<ir::ReadVariableOp>()) {
      reads[read.getVariable()] = read;
    }
    llvm::SmallVector<kernel::FusedOp> updates;
    llvm::DenseMap<Value, llvm::SmallPtrSet<Operation*, 1>> readers;
    for (auto fused : block.getOps<kernel::FusedOp>()) {
      if (!CanRunInCommit(fused, reads)) continue;
      updates.push_back(fused);
      for (Value input : fused.getInputs())
        readers[RootOf(input)].insert(fused);
    }
    llvm::SmallVector<LateScatter> scatters =
        FindLateScatters(function_, shared_);
    llvm::erase_if(scatters,
                   [&](LateScatter it) { return readers.contains(it.lend); });
    ir::Emitter emit(block.getTerminator());
    commit_ = kernel::CommitOp::create(emit);
    for (LateScatter late : scatters) {
      shared_.erase(late.lend);
      MoveIntoCommit(late, block.getTerminator());
      for (Value input : late.fused.getInputs())
        readers[RootOf(input)].insert(late.fused);
    }
    for (kernel::FusedOp fused : updates) {
      auto assigns = llvm::map_to_vector(fused.getResults(), OnlyAssignOf);
      // Another update that needs the old value must not find the new one.
      if (llvm::any_of(assigns, [&](ir::AssignVariableOp assign) {
            auto& others = readers[reads.lookup(assign.getVariable())];
            return others.size() > others.count(fused);
          })) {
        continue;
      }
      for (ir::AssignVariableOp assign : assigns) {
        Value value = assign.getValue();
        fused.getBuffersMutable().append(Value(kernel::VariableOp::create(
            emit, BufferFor(value), assign.getVariable())));
        assign.erase();
        while (auto view = value.getDefiningOp<kernel::ViewOp>()) {
          value = view.getInput();
          view.erase();
        }
      }
      fused->moveBefore(block.getTerminator());
    }
  }

  // Makes `value` end up in `place`, a new op before `before`.
  void Deliver(Value value, Operation* place, Operation* before) {
    Value root = RootOf(value);
    auto producer = root.getDefiningOp<kernel::FusedOp>();
    if (producer && producer->getBlock() == place->getBlock() &&
        !PreparedBuffer(producer) && IsWhole(value) &&
        SymbolsAreBound(value.getType(), root.getType()) &&
        places_.try_emplace(root, place->getResult(0)).second) {
      place->moveBefore(producer);
    } else {
      ir::Emitter emit(before);
      kernel::CopyOp::create(emit, value, place->getResult(0));
    }
  }

  // Whether `type` can stand wherever `known` can.
  static bool SymbolsAreBound(mlir::Type type, mlir::Type known) {
    llvm::StringSet<> symbols;
    ir::ForEachSymbol(known, [&](llvm::StringRef it) { symbols.insert(it); });
    bool bound = true;
    ir::ForEachSymbol(
        type, [&](llvm::StringRef it) { bound &= symbols.contains(it); });
    return bound;
  }

  void DeliverResults() {
    mlir::Block& block = function_.front();
    ir::Emitter emit(commit_);
    for (auto assign :
         llvm::make_early_inc_range(block.getOps<ir::AssignVariableOp>())) {
      Value value = assign.getValue();
      Deliver(value,
              kernel::StagedOp::create(emit, BufferFor(value),
                                       assign.getVariable()),
              commit_);
      assign.erase();
    }
    Operation* end = block.getTerminator();
    for (auto [index, value] : llvm::enumerate(end->getOperands())) {
      if (mlir::isa<ir::ArrayType>(value.getType())) {
        kernel::ArrayResultOp::create(emit, index, value);
      } else {
        Deliver(value, kernel::ResultOp::create(emit, BufferFor(value), index),
                commit_);
      }
    }
    end->setOperands({});
    function_.setType(emit.getFunctionType(block.getArgumentTypes(), {}));
  }

  void DeliverOutputs(ir::ScanOp scan) {
    mlir::Block& body = scan.getBody().front();
    Operation* yield = body.getTerminator();
    ir::Emitter emit(yield);
    size_t states = scan.getInits().size();
    for (mlir::OpOperand& use : yield->getOpOperands().drop_front(states)) {
      auto place = kernel::OutputBlockOp::create(
          emit, BufferFor(use.get()), use.getOperandNumber() - states);
      Deliver(use.get(), place, yield);
      use.set(kernel::ContentsOp::create(emit, place));
    }
    // Prefix state is overwritten at the end of each trip. If the old value is
    // still needed then, the trip works on a copy.
    for (size_t index = 0; index < states; ++index) {
      if (!IsPrefixState(scan, index)) continue;
      Value state = body.getArgument(index);
      bool needed = llvm::any_of(yield->getOpOperands(), [&](auto& use) {
        return use.getOperandNumber() != index && RootOf(use.get()) == state;
      });
      if (needed || shared_.contains(state)) {
        emit.setInsertionPointToStart(&body);
        Value copy = kernel::AllocateOp::create(emit, BufferFor(state));
        auto fill = kernel::CopyOp::create(emit, state, copy);
        state.replaceAllUsesExcept(kernel::ContentsOp::create(emit, copy),
                                   fill);
        shared_.insert(copy);
      }
    }
    emit.setInsertionPoint(yield);
    for (size_t index = 0; index < states; ++index) {
      Value state = body.getArgument(index);
      if (IsPrefixState(scan, index) && yield->getOperand(index) != state) {
        Value buffer = kernel::ReuseOp::create(emit, state);
        kernel::CopyOp::create(emit, yield->getOperand(index), buffer);
        yield->setOperand(index, kernel::ContentsOp::create(emit, buffer));
      }
    }
  }

  void PlanBlock(mlir::Block* block) {
    last_users_ = FindLastUsers(block);
    for (auto fused : block->getOps<kernel::FusedOp>()) {
      if (!fused.getBuffers().empty()) continue;
      llvm::SmallVector<Value> buffers;
      for (mlir::OpResult result : fused.getResults()) {
        buffers.push_back(ChooseBuffer(fused, result, buffers));
      }
      for (auto [result, buffer] : llvm::zip(fused.getResults(), buffers)) {
        // From here on the buffer's root stands for the result.
        Value root = RootOf(buffer);
        if (Operation* user = last_users_.lookup(result)) {
          last_users_[root] = user;
        }
        if (shared_.contains(result)) shared_.insert(root);
      }
      fused.getBuffersMutable().assign(buffers);
    }
  }

  // Whether `fused` is the last to use an input's buffer, and uses it once.
  bool IsLastUse(kernel::FusedOp fused, Value input) const {
    Value root = RootOf(input);
    return root.getParentBlock() == fused->getBlock() && IsOwned(root) &&
           last_users_.lookup(root) == fused &&
           llvm::count_if(fused.getInputs(), [&](Value other) {
             return RootOf(other) == root;
           }) == 1;
  }

  Value ChooseBuffer(kernel::FusedOp fused, mlir::OpResult result,
                     llvm::ArrayRef<Value> taken) {
    if (Value place = places_.lookup(result)) return place;
    ir::Emitter emit(fused);
    size_t index = result.getResultNumber();
    Operation* producer = fused.Yielded()[index].getDefiningOp();
    if (mlir::isa<kernel::ProductOp>(producer) && result.use_empty()) {
      // Only the rest of the kernel reads the product, so a result can take
      // its place block by block.
      for (auto [other, buffer] : llvm::zip(fused.getResults(), taken)) {
        if (ir::TypeOf(other).getElement() == ir::TypeOf(result).getElement()) {
          return buffer;
        }
      }
    }
    if (Value prepared = PreparedBuffer(fused)) return prepared;
    if (mlir::OpOperand* base = ScatterBase(fused);
        base != nullptr && IsLastUse(fused, base->get())) {
      Value buffer = kernel::WritableOp::create(emit, base->get());
      base->set(kernel::ContentsOp::create(emit, buffer));
      return buffer;
    }
    for (auto [number, input] : llvm::enumerate(fused.getInputs())) {
      Value root = RootOf(input);
      if (root.getDefiningOp<kernel::AllocateOp>() && !shared_.contains(root) &&
          MayOverwrite(fused, number, index) && IsLastUse(fused, input) &&
          !llvm::is_contained(llvm::map_range(taken, RootOf), root)) {
        return kernel::ReuseOp::create(emit, input);
      }
    }
    return kernel::AllocateOp::create(emit, BufferFor(result));
  }

  mlir::func::FuncOp function_;
  Operation* commit_ = nullptr;
  llvm::DenseSet<Value> shared_;
  // Results of kernels that are written straight to where they are needed.
  llvm::DenseMap<Value, Value> places_;
  llvm::DenseMap<Value, Operation*> last_users_;
};

struct PlanBuffersPass : NamedPass<PlanBuffersPass> {
  static constexpr char kName[] = "lithe-plan-buffers";
  static constexpr char kSummary[] = "Chooses the memory that kernels write";

  void getDependentDialects(mlir::DialectRegistry& registry) const override {
    registry.insert<kernel::KernelDialect>();
  }

  void runOnOperation() override { Planner(getOperation()).Run(); }
};

}  // namespace
}  // namespace lithe::planning

std::unique_ptr<mlir::Pass> lithe::CreatePlanBuffersPass() {
  return std::make_unique<planning::PlanBuffersPass>();
}
