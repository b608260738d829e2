#include "compiler/verify_buffers.h"

#include <map>

#include "compiler/planning/buffers.h"
#include "dialects/lithe/queries.h"
#include "dialects/lithe/verify_rules.h"

namespace lithe::planning {
namespace {

using ir::Rules;
using mlir::Operation;
using mlir::Value;

// Follows the references along each path.
class ReferenceVerifier {
 public:
  bool Verify(mlir::Block& block) {
    Hold(block.getArguments());
    for (Operation& op : block) {
      if (!Verify(&op)) return false;
    }
    auto leaks = [&](Value value) { return held_.contains(value); };
    for (Operation& op : block) {
      if (llvm::any_of(op.getResults(), leaks)) {
        return Rules(&op).Require(false, "makes a reference that leaks");
      }
    }
    return Rules(block.getParentOp())
        .Require(llvm::none_of(block.getArguments(), leaks),
                 "has state whose reference leaks");
  }

 private:
  void Hold(mlir::ValueRange values) {
    for (Value value : values) {
      if (RootOf(value) == value && IsOwned(value)) held_.insert(value);
    }
  }

  bool Verify(Operation* op) {
    const Rules rules(op);
    const bool releases = mlir::isa<kernel::ReleaseOp>(op);
    llvm::SmallVector<Value> given_up;
    for (mlir::OpOperand& use : op->getOpOperands()) {
      Value root = RootOf(use.get());
      // A loop's next condition is read as soon as it is computed.
      const bool was_read = op == op->getBlock()->getTerminator() &&
                            mlir::isa<ir::WhileOp>(op->getParentOp());
      if (releases || Consumes(use)) {
        given_up.push_back(root);
      } else if (!was_read && IsOwned(root) && !held_.contains(root)) {
        return rules.Require(false, "uses a buffer after its release");
      }
    }
    for (Value root : given_up) {
      if (!rules.Require(IsOwned(root),
                         "gives up memory that it does not own") ||
          !rules.Require(held_.erase(root), "gives up a reference twice")) {
        return false;
      }
    }
    if (!mlir::isa<kernel::FusedOp>(op) && !VerifyRegions(op)) return false;
    Hold(op->getResults());
    return true;
  }

  bool VerifyRegions(Operation* op) {
    if (op->getNumRegions() == 0) return true;
    llvm::DenseSet<Value> other = held_;
    if (!Verify(op->getRegion(0).front())) return false;
    auto cond = mlir::dyn_cast<ir::CondOp>(op);
    if (!cond) {
      return Rules(op).Require(held_ == other,
                               "gives up an outer reference on each trip");
    }
    std::swap(held_, other);
    return Verify(cond.getElseRegion().front()) &&
           Rules(op).Require(held_ == other,
                             "gives up a reference in only one branch");
  }

  llvm::DenseSet<Value> held_;
};

// Follows the writes, in program order.
class WriteVerifier {
 public:
  bool Verify(mlir::Block& block) {
    Define(block.getArguments());
    return llvm::all_of(block, [&](Operation& op) { return Verify(&op); });
  }

 private:
  // The root, but one value for all the ways to name a variable.
  Value MemoryOf(Value value) {
    Value root = RootOf(value);
    std::optional<int64_t> variable;
    if (auto read = root.getDefiningOp<ir::ReadVariableOp>()) {
      variable = read.getVariable();
    } else if (auto place = root.getDefiningOp<kernel::VariableOp>()) {
      variable = place.getIndex();
    }
    return variable ? variables_.try_emplace(*variable, root).first->second
                    : root;
  }

  void Define(mlir::ValueRange values) {
    for (Value value : values) {
      if (mlir::isa<ir::TensorType>(value.getType())) {
        readers_[MemoryOf(value)].push_back(value);
      }
    }
  }

  bool Verify(Operation* op) {
    const Rules rules(op);
    auto is_stale = [&](Value value) { return stale_.contains(value); };
    if (!rules.Require(mlir::isa<kernel::ReleaseOp>(op) ||
                           llvm::none_of(op->getOperands(), is_stale),
                       "reads a value that has been overwritten") ||
        !rules.Require(!committed_ || IsSafe(op),
                       "can fail, but is after the commit")) {
      return false;
    }
    committed_ |= mlir::isa<kernel::CommitOp>(op);
    if (KeepsOperands(op)) {
      for (Value kept : op->getOperands()) shared_.insert(MemoryOf(kept));
    }
    const bool valid =
        llvm::TypeSwitch<Operation*, bool>(op)
            .Case([&](kernel::FusedOp fused) { return VerifyKernel(fused); })
            .Case([&](kernel::CopyOp copy) { return Write(op, copy.getTo()); })
            .Case([&](kernel::CopyToSliceOp copy) {
              return rules.Require(
                         MemoryOf(copy.getFrom()) != MemoryOf(copy.getTo()),
                         "reads memory that overlaps what it writes") &&
                     Write(op, copy.getTo());
            })
            .Case([&](kernel::ReuseOp reuse) {
              return rules.Require(IsPrivate(RootOf(reuse)),
                                   "takes memory that may have another holder");
            })
            .Default([&](Operation*) {
              return llvm::all_of(op->getRegions(), [&](mlir::Region& region) {
                return Verify(region.front());
              });
            });
    Define(op->getResults());
    return valid;
  }

  static bool IsSafe(Operation* op) {
    auto fused = mlir::dyn_cast<kernel::FusedOp>(op);
    return fused ? CannotFail(fused)
                 : mlir::isa<kernel::VariableOp, kernel::ViewOp,
                             kernel::ReleaseOp, mlir::func::ReturnOp>(op);
  }

  static bool IsPrivate(Value root) {
    auto state = mlir::dyn_cast<mlir::BlockArgument>(root);
    if (!state) return mlir::isa<kernel::AllocateOp>(root.getDefiningOp());
    auto scan = mlir::dyn_cast<ir::ScanOp>(state.getOwner()->getParentOp());
    return scan && state.getArgNumber() < scan.getInits().size() &&
           IsPrefixState(scan, state.getArgNumber());
  }

  bool VerifyKernel(kernel::FusedOp fused) {
    const Rules rules(fused);
    mlir::OperandRange buffers = fused.getBuffers();
    if (!rules.Require(!buffers.empty(), "has no buffers")) return false;
    const auto inputs = llvm::map_to_vector(
        fused.getInputs(), [&](Value input) { return MemoryOf(input); });
    // A result may take the place of the product, block by block.
    const size_t apart =
        buffers.size() - (fused.Find<kernel::ProductOp>() ? 1 : 0);
    llvm::SmallDenseSet<Value> written;
    for (auto [result, buffer] : llvm::enumerate(buffers)) {
      Value memory = MemoryOf(buffer);
      if (result < apart && !written.insert(memory).second) {
        return rules.Require(false, "writes two results that overlap");
      }
      for (auto [input, read] : llvm::enumerate(inputs)) {
        if (read == memory && !MayOverwrite(fused, input, result) &&
            ScatterBase(fused) != &fused->getOpOperand(input)) {
          return rules.Require(false,
                               "reads memory that overlaps what it writes");
        }
      }
      if (!Write(fused, buffer)) return false;
    }
    return true;
  }

  // Whether `writer` keeps to the part that `writable` names.
  static bool KeepsToPart(Operation* writer, kernel::WritableOp writable) {
    if (writable.getRows()) {
      auto fused = mlir::dyn_cast<kernel::FusedOp>(writer);
      mlir::OpOperand* base = fused ? ScatterBase(fused) : nullptr;
      return base != nullptr && RootOf(base->get()) == writable.getResult();
    }
    auto copy = mlir::dyn_cast<kernel::CopyToSliceOp>(writer);
    return !writable.getStarts() ||
           (copy && copy.getStartsAttr() == writable.getStartsAttr() &&
            ir::ShapeOf(copy.getFrom()) == *writable.getDims());
  }

  bool Write(Operation* op, Value buffer) {
    const Rules rules(op);
    Value root = RootOf(buffer);
    Value memory = MemoryOf(buffer);
    stale_.insert_range(std::exchange(readers_[memory], {}));
    auto writable = root.getDefiningOp<kernel::WritableOp>();
    return rules.Require(
               committed_ || !root.getDefiningOp<kernel::VariableOp>(),
               "writes a variable before the commit") &&
           rules.Require(root.getParentBlock() == op->getBlock(),
                         "writes memory of an enclosing block") &&
           rules.Require(!shared_.contains(memory),
                         "writes memory that has another holder") &&
           rules.Require(!writable || KeepsToPart(op, writable),
                         "writes more than was made writable");
  }

  bool committed_ = false;
  std::map<int64_t, Value> variables_;
  // The tensors that show what each memory holds at present.
  llvm::DenseMap<Value, llvm::SmallVector<Value, 2>> readers_;
  llvm::DenseSet<Value> stale_;
  llvm::DenseSet<Value> shared_;
};

// A lent variable may change at any time, so it can have no second name. It
// must be settled, or a change that was meant for a copy would stay.
bool VerifyLoans(mlir::Block& block) {
  llvm::DenseMap<int64_t, int> names;
  llvm::DenseSet<int64_t> settled;
  for (Operation& op : block) {
    llvm::TypeSwitch<Operation*>(&op)
        .Case([&](ir::ReadVariableOp read) { ++names[read.getVariable()]; })
        .Case<kernel::LendOp, kernel::VariableOp, kernel::StagedOp>(
            [&](auto place) { ++names[place.getIndex()]; })
        .Case([&](kernel::SettleOp it) { settled.insert(it.getIndex()); });
  }
  return llvm::all_of(block.getOps<kernel::LendOp>(), [&](kernel::LendOp lend) {
    const Rules rules(lend);
    return rules.Require(names[lend.getIndex()] == 1,
                         "lends a variable that has another name") &&
           rules.Require(settled.contains(lend.getIndex()),
                         "lends a variable that is never settled");
  });
}

bool VerifyFunction(mlir::func::FuncOp function) {
  if (function.empty() || function.getOps<kernel::CommitOp>().empty()) {
    return true;
  }
  mlir::Block& block = function.front();
  return VerifyLoans(block) && WriteVerifier().Verify(block) &&
         (!function->hasAttr(kReleasedAttribute) ||
          ReferenceVerifier().Verify(block));
}

}  // namespace

mlir::LogicalResult VerifyBuffers(Operation* root) {
  bool valid = true;
  root->walk<mlir::WalkOrder::PreOrder>([&](mlir::func::FuncOp function) {
    valid &= VerifyFunction(function);
    return mlir::WalkResult::skip();
  });
  return mlir::success(valid);
}

}  // namespace lithe::planning
