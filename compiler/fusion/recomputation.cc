#include "compiler/fusion/recomputation.h"

#include "compiler/target/costs.h"
#include "dialects/kernel/fusable.h"
#include "dialects/kernel/route.h"
#include "llvm/ADT/SetVector.h"

namespace lithe::fusion {
namespace {

using mlir::Operation;
using mlir::Value;
using Operations = llvm::SmallSetVector<Operation*, 16>;

// For 8 lanes of 4 bytes, in the units of target::ElementwiseCost. A value that
// is held from a forward pass to its backward pass counts as one more transfer.
constexpr int kRead = 24;
constexpr int kWrite = 24;
constexpr int kHold = 24;
// In ops. Holding a value for fewer costs less in proportion.
constexpr int kShortLife = 32;
// An epilogue could have written something else over the product.
constexpr int kKeepProduct = 4;
// Small values, and those of one trip of a loop, are likely to be in cache.
constexpr int64_t kMostCachedElements = 32 << 10;
constexpr int kCacheSpeedUp = 6;

constexpr int kWorthSharing = 9;

constexpr int kMaxVisits = 64;
constexpr int kUnaffordable = 1 << 20;

void Raise(llvm::DenseMap<Value, int>& positions, Value value, int position) {
  int& last = positions[value];
  last = std::max(last, position);
}

bool IsInCache(Operation* op) {
  const ir::Size count = ir::TypeOf(op->getResult(0)).Count();
  return op->getParentOfType<ir::Loop>() ||
         (count.IsStatic() && count.constant() <= kMostCachedElements);
}

// If `op` is elementwise in one product, and else only in broadcasts, returns
// that product. `sources` get it and the ops between.
Operation* FindSources(Operation* op, Operations& sources) {
  Operation* product = nullptr;
  for (llvm::SmallVector<Value> work(op->getOperands()); !work.empty();) {
    Operation* source = work.pop_back_val().getDefiningOp();
    if (mlir::isa_and_present<ir::FillOp, ir::BroadcastOp>(source)) continue;
    if (source == nullptr || source->getBlock() != op->getBlock() ||
        sources.size() == kMaxVisits) {
      return nullptr;
    }
    if (!sources.insert(source)) continue;
    if (kernel::KeepsPosition(source)) {
      llvm::append_range(work, source->getOperands());
    } else if (product == nullptr && mlir::isa<kernel::ProductOp>(source)) {
      product = source;
    } else {
      return nullptr;
    }
  }
  return product;
}

bool MayRepeat(Operation* op, const Group& reader) {
  // An update that reads the old values of other variables cannot run in place.
  return op->hasTrait<ir::Elementwise>() && !reader.updates_variable() &&
         ir::TypeOf(op->getResult(0)).Count() != 1 &&
         reader.CanAbsorb(op, /*stored=*/false, /*free=*/false);
}

}  // namespace

// The cheapest way found for one kernel to get the operands of one op.
class Recomputation::Estimate {
 public:
  Estimate(const Recomputation& known, Operation* op, int position,
           const Group& reader)
      : known_(known),
        op_(op),
        position_(position),
        reader_(reader),
        speed_up_(IsInCache(op) ? kCacheSpeedUp : 1) {}

  // Its other readers get the same choice, so only loads count for the op.
  bool ComputingIsCheaper() {
    return ToCompute(op_) < ToLoad(op_->getResult(0), known_.last_loads_);
  }

  bool CanCompute() { return ToCompute(op_) < kUnaffordable; }

 private:
  int ToLoad(Value value, const llvm::DenseMap<Value, int>& last_uses) const {
    Operation* producer = value.getDefiningOp();
    const bool is_own = producer != nullptr &&
                        producer->getBlock() == op_->getBlock() &&
                        !producer->hasTrait<ir::Borrowed>();
    int cost = kRead;
    if (is_own) {
      const int life = std::max(reader_.position() - position_, kShortLife);
      const int last = last_uses.lookup_or(value, position_);
      cost += kHold * std::clamp(reader_.position() - last, 0, life) / life;
      if (!last_uses.contains(value)) cost += ToWrite(producer);
    }
    const int bits = ir::TypeOf(value).getElement().getIntOrFloatBitWidth();
    return cost * std::max(bits, 8) / 32 / speed_up_;
  }

  static int ToWrite(Operation* producer) {
    if (mlir::isa<kernel::ProductOp>(producer)) return kKeepProduct;
    return kernel::IsFusable(producer) && !kernel::CombinesRows(producer) &&
                   !mlir::isa<ir::ConcatOp>(producer)
               ? kWrite
               : 0;
  }

  int ToCompute(Operation* op) {
    if (++visits_ > kMaxVisits) return kUnaffordable;
    int cost = target::OpCost(op);
    for (Value operand : op->getOperands()) cost += ToGet(operand);
    return std::min(cost, kUnaffordable);
  }

  int ToGet(Value value) {
    if (reader_.Reads(value) || paid_.contains(value)) return 0;
    Operation* producer = value.getDefiningOp();
    const bool is_here =
        producer != nullptr && producer->getBlock() == op_->getBlock();
    if (is_here && kernel::IsFree(producer) &&
        !mlir::isa<ir::ReshapeOp>(producer)) {
      // A broadcast reads next to nothing, and a fill or an iota nothing.
      const bool is_small = producer->getNumOperands() == 0 ||
                            mlir::isa<ir::BroadcastOp>(producer);
      return is_small && reader_.CanFollow(op_->getResult(0), producer)
                 ? 0
                 : kUnaffordable;
    }
    int cost = ToLoad(value, known_.last_reads_);
    if (is_here && producer->hasTrait<ir::KeepsPosition>()) {
      const size_t paid_before = paid_.size();
      const int computed = ToCompute(producer);
      while (computed >= cost && paid_.size() > paid_before) paid_.pop_back();
      cost = std::min(cost, computed);
    }
    paid_.insert(value);
    return cost;
  }

  const Recomputation& known_;
  Operation* op_;
  int position_;
  const Group& reader_;
  int speed_up_;
  int visits_ = 0;
  // What the choices so far already load or compute.
  llvm::SmallSetVector<Value, 16> paid_;
};

void Recomputation::NoteRead(Value value, int position) {
  Raise(last_reads_, value, position);
}

void Recomputation::NoteLoad(Value value, int position) {
  NoteRead(value, position);
  Raise(last_loads_, value, position);
}

bool Recomputation::IsPossible(Operation* op, int position,
                               const Group& reader) const {
  return MayRepeat(op, reader) &&
         Estimate(*this, op, position, reader).CanCompute();
}

bool Recomputation::Pays(Operation* op, int position,
                         const Group& reader) const {
  return MayRepeat(op, reader) &&
         Estimate(*this, op, position, reader).ComputingIsCheaper();
}

bool Recomputation::ReplacesProduct(Operation* op, const Group& reader) const {
  if (!op->hasTrait<ir::Elementwise>() || IsInCache(op)) return false;
  Operations sources;
  Operation* product = FindSources(op, sources);
  if (product == nullptr) return false;
  // Nothing else may keep the product, or a value on the way from it.
  Operations derived;
  derived.insert(product);
  for (size_t next = 0; next < derived.size(); ++next) {
    const Value value = derived[next]->getResult(0);
    if (next == kMaxVisits || reader.Reads(value) ||
        (sources.contains(derived[next]) && last_reads_.contains(value))) {
      return false;
    }
    for (Operation* user : value.getUsers()) {
      if (user != op && kernel::KeepsPosition(user)) derived.insert(user);
    }
  }
  // What leads to other values too is computed here in any case.
  Operations shared;
  for (Operation* other : derived) {
    if (!sources.contains(other)) shared.insert(other);
  }
  int saved = 0;
  for (size_t next = 0; next < shared.size(); ++next) {
    for (Value operand : shared[next]->getOperands()) {
      Operation* source = operand.getDefiningOp();
      if (sources.contains(source) && shared.insert(source)) {
        saved += target::OpCost(source);
      }
    }
  }
  return saved >= kWorthSharing;
}

}  // namespace lithe::fusion
