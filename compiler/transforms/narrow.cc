// Computes only the rows that a short slice reads, as when a classifier takes
// one token of a Transformer's last layer.
//
// Expects: simplified, attention raised, and maps not yet batched.
// Ensures: the same results, failures of checks and gradients, but that a row
// which nothing reads no longer turns an infinite value into a NaN gradient.
//
// The slice moves up through the ops that serve only it and keep its rows
// apart. It stops at the keys and values of attention.

#include "compiler/passes.h"
#include "compiler/transforms/dependence.h"
#include "compiler/transforms/simplify.h"
#include "dialects/lithe/queries.h"

namespace lithe {
namespace {

using ir::ShapeOf;
using ir::Size;
using mlir::dyn_cast;
using mlir::isa;
using mlir::Operation;
using mlir::OpOperand;
using mlir::Value;

// Where the sliced axis lies in a value: `axis` has it `repeats` times, end to
// end, as after `[batch, length]` is flattened.
struct Place {
  bool operator==(const Place&) const = default;

  int axis;
  Size repeats;
};

// The operands of which an op would read only the slice.
using Reads = llvm::SmallVector<std::pair<OpOperand*, Place>>;

class Narrowing {
 public:
  Narrowing(ir::SliceOp slice, simplify::Rewriter& rewriter)
      : slice_(slice),
        whole_(ShapeOf(slice.getInput())[slice.getAxis()]),
        length_(ShapeOf(slice)[slice.getAxis()]),
        rewriter_(rewriter) {}

  // Returns whether there is work worth saving.
  bool Plan() {
    if (!IsShort()) return false;
    Ask(slice_.getInputMutable(), {static_cast<int>(slice_.getAxis()), 1});
    for (size_t i = 0; i < steps_.size(); ++i) {
      for (const auto& [use, place] : Reads(steps_[i].reads)) Ask(*use, place);
    }
    return llvm::any_of(steps_, [](const Step& step) {
      return isa<ir::MatmulOp, ir::AttentionOp>(step.op);
    });
  }

  // The ops move down to the slice, where its sizes are bound and checked.
  void Apply() {
    rewriter_.setLoc(slice_.getLoc());
    rewriter_.setInsertionPoint(slice_);
    for (const Step& step : steps_) {
      if (auto check = dyn_cast<ir::CheckSizesOp>(step.op)) {
        checks_.push_back(check);
      }
    }
    for (const Step& step : llvm::reverse(steps_)) Narrow(step);
    slice_.replaceAllUsesWith(slice_.getInput());
    slice_.erase();
  }

 private:
  struct Step {
    Operation* op;
    Place place;
    Reads reads;
  };
  struct Demand {
    Place place;
    unsigned uses_left;
  };

  // A longer slice would not repay the copies of what it reads.
  bool IsShort() const {
    constexpr int64_t kFewOfUnknown = 16;
    return ir::ProveAtMost(2 * length_, whole_) == ir::Truth::kTrue ||
           (!whole_.IsStatic() &&
            ir::ProveAtMost(length_, kFewOfUnknown) == ir::Truth::kTrue);
  }

  // An op becomes a step once all of its uses have asked for the same place.
  void Ask(OpOperand& use, const Place& place) {
    const Value value = use.get();
    Operation* op = value.getDefiningOp();
    if (op == nullptr || op->getBlock() != slice_->getBlock() ||
        op->getNumResults() != 1 || rewriter_.IsPinned(value) ||
        IsRepetition(value, place)) {
      return;
    }
    auto [entry, is_new] = demands_.try_emplace(value, Demand{place, 0});
    Demand& demand = entry->second;
    if (is_new) demand.uses_left = value.getNumUses();
    if (demand.place != place || --demand.uses_left != 0) return;
    if (Reads reads; ListReads(op, place, reads)) {
      steps_.push_back({op, place, std::move(reads)});
    }
  }

  // Whether the value is the same all along the axis, and so is made anew.
  bool IsRepetition(Value value, const Place& place) const {
    auto broadcast = rewriter_.Producer<ir::BroadcastOp>(value);
    return rewriter_.FillValue(value) ||
           (broadcast && ShapeOf(broadcast.getInput())[place.axis] == 1);
  }

  // Returns false if the op needs more than the slice of some operand.
  bool ListReads(Operation* op, const Place& place, Reads& reads) const {
    if (auto reshape = dyn_cast<ir::ReshapeOp>(op)) {
      const std::optional<Place> before = BeforeReshape(reshape, place);
      if (before) reads.emplace_back(&reshape.getInputMutable(), *before);
      return before.has_value();
    }
    if (auto transpose = dyn_cast<ir::TransposeOp>(op)) {
      const int axis = static_cast<int>(transpose.getPermutation()[place.axis]);
      reads.emplace_back(&op->getOpOperand(0), Place{axis, place.repeats});
      return true;
    }
    if (auto matmul = dyn_cast<ir::MatmulOp>(op)) {
      const int rows = matmul.getType().Rank() - 2;
      reads.emplace_back(&matmul.getLhsMutable(), place);
      if (place.axis < rows) reads.emplace_back(&matmul.getRhsMutable(), place);
      return place.axis <= rows;
    }
    if (auto attention = dyn_cast<ir::AttentionOp>(op)) {
      return ListReadsOfQueries(attention, place, reads);
    }
    if (auto custom = dyn_cast<ir::CustomGradientOp>(op)) {
      return ListReadsOfRule(custom, place, reads);
    }
    return KeepsApart(op, place.axis) &&
           ListAligned(op->getOpOperands(), place, reads);
  }

  static bool KeepsApart(Operation* op, int axis) {
    if (auto norm = dyn_cast<ir::NormOp>(op)) {
      return !llvm::is_contained(norm.getAxes(), axis);
    }
    if (auto check = dyn_cast<ir::CheckSizesOp>(op)) {
      return check.getType() == check.getInput().getType();
    }
    if (isa<ir::StopGradientOp>(op)) return true;
    return !isa<ir::ReshapeOp>(op) && ir::KeepsRowsApart(op, axis);
  }

  // For operands that have the place too, or else a dim of 1 there.
  bool ListAligned(llvm::MutableArrayRef<OpOperand> uses, const Place& place,
                   Reads& reads) const {
    return llvm::all_of(uses, [&](OpOperand& use) {
      if (ShapeOf(use.get()).size() <= static_cast<size_t>(place.axis)) {
        return false;
      }
      if (Has(use.get(), place)) reads.emplace_back(&use, place);
      return Has(use.get(), place) || ShapeOf(use.get())[place.axis] == 1;
    });
  }

  bool Has(Value value, const Place& place) const {
    const llvm::ArrayRef<Size> shape = ShapeOf(value);
    return static_cast<size_t>(place.axis) < shape.size() &&
           shape[place.axis] == place.repeats * whole_;
  }

  std::optional<Place> BeforeReshape(ir::ReshapeOp op,
                                     const Place& place) const {
    const llvm::ArrayRef<Size> from = ShapeOf(op.getInput()), to = ShapeOf(op);
    const Size outer = ir::Product(to.take_front(place.axis)) * place.repeats;
    const Size inner = ir::Product(to.drop_front(place.axis + 1));
    for (size_t axis = 0; axis < from.size(); ++axis) {
      const Size leading = ir::Product(from.take_front(axis));
      const std::optional<Size> repeats = Size::DivideExactly(outer, leading);
      if (repeats && from[axis] == *repeats * whole_ &&
          ir::Product(from.drop_front(axis + 1)) == inner) {
        return Place{static_cast<int>(axis), *repeats};
      }
    }
    return std::nullopt;
  }

  // What is drawn for a weight depends on its query's number, so an op that
  // draws stays whole.
  bool ListReadsOfQueries(ir::AttentionOp op, const Place& place,
                          Reads& reads) const {
    const int rank = op.getType().Rank();
    if (place != Place{rank - 3, 1} || op.getSeed() ||
        !op.getSplits().empty() || !BandAfterSlice(op) ||
        llvm::any_of(op.getExtras(), [&](Value extra) {
          return ir::TypeOf(extra).Rank() != rank;
        })) {
      return false;
    }
    reads.emplace_back(&op.getQueryMutable(), place);
    return ListAligned(op->getOpOperands().drop_front(3), {rank - 2, 1}, reads);
  }

  // Null if no band keeps the sliced queries level with the same keys.
  std::optional<ir::Causal> BandAfterSlice(ir::AttentionOp op) const {
    if (op.getCausal() == ir::Causal::kNone) return ir::Causal::kNone;
    ir::SliceOp slice = slice_;
    if (slice.getStep() != 1) return std::nullopt;
    const Size keys = ShapeOf(op.getKey()).take_back(3).front();
    const Size level = op.getCausal() == ir::Causal::kEnd
                           ? slice.getStart() + keys - whole_
                           : slice.getStart();
    if (level == 0) return ir::Causal::kStart;
    if (level + length_ == keys) return ir::Causal::kEnd;
    return std::nullopt;
  }

  // The other rows would get a cotangent of zero, which a linear rule keeps.
  bool ListReadsOfRule(ir::CustomGradientOp op, const Place& place,
                       Reads& reads) const {
    const auto has_place = [&](Value value) { return Has(value, place); };
    if (!llvm::all_of(op->getOperands(), has_place) || !HasLinearRule(op)) {
      return false;
    }
    mlir::Block& rule = op.getBackward().front();
    Reads all;
    for (Operation& step : rule.without_terminator()) {
      if (step.getNumResults() != 1 || !has_place(step.getResult(0)) ||
          rewriter_.IsPinned(step.getResult(0)) ||
          !(IsRepetition(step.getResult(0), place) ||
            ir::KeepsRowsApart(&step, place.axis)) ||
          isa<ir::ReshapeOp>(step) ||
          !ListAligned(step.getOpOperands(), place, all)) {
        return false;
      }
    }
    ListAligned(rule.back().getOpOperands(), place, all);
    ListAligned(op->getOpOperands(), place, all);
    llvm::copy_if(all, std::back_inserter(reads), [&](const auto& read) {
      return read.first->get().getParentBlock() != &rule;
    });
    return true;
  }

  void Narrow(const Step& step) {
    Operation* op = step.op;
    if (auto attention = dyn_cast<ir::AttentionOp>(op)) {
      attention.setCausal(*BandAfterSlice(attention));
    }
    for (const auto& [use, place] : step.reads) {
      if (!narrowed_.contains(use->get())) use->set(SliceOf(use->get(), place));
    }
    if (auto check = dyn_cast<ir::CheckSizesOp>(op)) {
      // A twin fails in its turn among the other checks.
      ir::Emitter emit(op);
      Guard(emit, check, emit.Carrier({}));
    }
    op->moveBefore(slice_);
    const auto shorten = [&](mlir::ValueRange values) {
      for (Value value : values) value.setType(Shorter(value, step.place));
    };
    for (mlir::Region& region : op->getRegions()) {
      shorten(region.getArguments());
      for (Operation& inner : region.front()) shorten(inner.getResults());
    }
    shorten(op->getResults());
    narrowed_.insert(op->getResult(0));
  }

  ir::TensorType Shorter(Value value, const Place& place) const {
    return ir::TypeOf(value).WithDim(place.axis, place.repeats * length_);
  }

  static Value Guard(ir::Emitter& emit, ir::CheckSizesOp check, Value value) {
    Operation* twin = emit.clone(*check);
    twin->setOperand(0, value);
    twin->getResult(0).setType(value.getType());
    return twin->getResult(0);
  }

  Value SliceOf(Value value, const Place& place) {
    const ir::TensorType type = Shorter(value, place);
    if (IsRepetition(value, place)) {
      Value shorter = rewriter_.clone(*value.getDefiningOp())->getResult(0);
      shorter.setType(type);
      return shorter;
    }
    for (ir::CheckSizesOp check : checks_) {
      value = Guard(rewriter_, check, value);
    }
    int axis = place.axis;
    if (place.repeats != 1) {
      const llvm::ArrayRef<Size> shape = ShapeOf(value);
      value = rewriter_.Reshape(
          value, {ir::Product(shape.take_front(axis)) * place.repeats, whole_,
                  ir::Product(shape.drop_front(axis + 1))});
      axis = 1;
    }
    return rewriter_.Reshape(rewriter_.Slice(value, axis, slice_.getStart(),
                                             length_, slice_.getStep()),
                             type.getShape());
  }

  ir::SliceOp slice_;
  Size whole_;
  Size length_;
  simplify::Rewriter& rewriter_;
  llvm::DenseMap<Value, Demand> demands_;
  // Each comes before the steps that make its operands.
  std::vector<Step> steps_;
  llvm::SmallVector<ir::CheckSizesOp> checks_;
  llvm::DenseSet<Value> narrowed_;
};

struct NarrowPass : NamedPass<NarrowPass> {
  static constexpr char kName[] = "lithe-narrow";
  static constexpr char kSummary[] =
      "Computes only the rows that a short slice reads";

  void runOnOperation() override {
    simplify::Rewriter rewriter(getOperation());
    llvm::SmallVector<ir::SliceOp> slices;
    getOperation().walk([&](ir::SliceOp slice) {
      if (!rewriter.IsPinned(slice)) slices.push_back(slice);
    });
    for (ir::SliceOp slice : llvm::reverse(slices)) {
      if (Narrowing narrowing(slice, rewriter); narrowing.Plan()) {
        narrowing.Apply();
      }
    }
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> CreateNarrowPass() {
  return std::make_unique<NarrowPass>();
}

}  // namespace lithe
