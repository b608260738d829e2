#include "compiler/transforms/narrowing.h"

#include "compiler/transforms/dependence.h"

namespace lithe {
namespace {

using ir::ShapeOf;
using ir::Size;
using mlir::dyn_cast;
using mlir::isa;
using mlir::Operation;
using mlir::OpOperand;
using mlir::Value;
using Place = Narrowing::Place;

// Null if the value lacks those axes.
std::optional<Size> CountAt(Value value, const Place& place) {
  if (ir::TypeOf(value).Rank() < place.end()) return std::nullopt;
  return ir::Product(ShapeOf(value).slice(place.axis, place.axes));
}

Size ElementsOfARow(Value value, const Place& place) {
  return ir::Product(ShapeOf(value).take_front(place.axis)) * place.repeats *
         ir::Product(ShapeOf(value).drop_front(place.end()));
}

bool KeepsApart(Operation* op, const Place& place) {
  if (auto check = dyn_cast<ir::CheckSizesOp>(op)) {
    return check.getType() == check.getInput().getType();
  }
  if (isa<ir::StopGradientOp>(op)) return true;
  auto norm = dyn_cast<ir::NormOp>(op);
  return !isa<ir::ReshapeOp>(op) &&
         llvm::all_of(llvm::seq(place.axis, place.end()), [&](int axis) {
           return norm ? !llvm::is_contained(norm.getAxes(), axis)
                       : ir::KeepsRowsApart(op, axis);
         });
}

Value Guarded(ir::Emitter& emit, ir::CheckSizesOp check, Value value) {
  Operation* twin = emit.clone(*check);
  twin->setOperand(0, value);
  twin->getResult(0).setType(value.getType());
  return twin->getResult(0);
}

}  // namespace

Value IndicesOfTrue(ir::Emitter& emit, Value flags, const Size& count) {
  using ir::Reduction;
  const Value ones = emit.Cast(flags, emit.getI64Type());
  const Value places =
      emit.Cumsum(ones, 0, /*exclusive=*/true, /*reverse=*/false);
  emit.BindSize(emit.Reshape(emit.Reduce(Reduction::kSum, ones, {0}), {}),
                count);
  // A false one has the place of the next true one, and loses to it.
  const Value zeros = emit.Fill(ir::TypeOf(ones).WithShape({count + 1}), 0);
  const Value indices = emit.Scatter(Reduction::kMax, zeros, places,
                                     emit.Iota(ShapeOf(flags), 0));
  return emit.Slice(indices, 0, 0, count);
}

Narrowing::Narrowing(OpOperand& use, const Place& place, Choice choice,
                     simplify::Rewriter& rewriter)
    : user_(use.getOwner()), choice_(std::move(choice)), rewriter_(rewriter) {
  Ask(use, place);
  // NOLINTNEXTLINE(modernize-loop-convert): it grows.
  for (size_t i = 0; i < steps_.size(); ++i) {
    for (const auto& [next, at] : Reads(steps_[i].reads)) Ask(*next, at);
  }
}

Size Narrowing::TermsOfARow() const {
  Size terms = 0;
  for (const Step& step : steps_) {
    if (!isa<ir::MatmulOp, ir::AttentionOp>(step.op)) continue;
    terms = terms + ElementsOfARow(step.op->getResult(0), step.place) *
                        ShapeOf(step.op->getOperand(0)).back();
  }
  return terms;
}

Size Narrowing::CopiesOfARow() const {
  Size copies = 0;
  llvm::DenseSet<Value> seen = results_;
  for (const Step& step : steps_) {
    for (const auto& [use, place] : step.reads) {
      if (seen.insert(use->get()).second && !IsRepetition(use->get(), place)) {
        copies = copies + ElementsOfARow(use->get(), place);
      }
    }
  }
  return copies;
}

// An op becomes a step once all of its uses have asked for the same place.
void Narrowing::Ask(OpOperand& use, const Place& place) {
  const Value value = use.get();
  Operation* op = value.getDefiningOp();
  if (op == nullptr || op->getBlock() != user_->getBlock() ||
      op->getNumResults() != 1 || rewriter_.IsPinned(value) ||
      IsRepetition(value, place)) {
    return;
  }
  auto [entry, is_new] = demands_.try_emplace(value, Demand{place, 0});
  Demand& demand = entry->second;
  if (is_new) demand.uses_left = value.getNumUses();
  if (demand.place != place || --demand.uses_left != 0) return;
  Reads reads;
  if (!ListReads(op, place, reads)) return;
  steps_.push_back({op, place, std::move(reads)});
  results_.insert(value);
  if (auto check = dyn_cast<ir::CheckSizesOp>(op)) checks_.push_back(check);
}

bool Narrowing::Has(Value value, const Place& place) const {
  return CountAt(value, place) == place.repeats * choice_.all;
}

// Whether all rows are the same, so that fewer can be made anew.
bool Narrowing::IsRepetition(Value value, const Place& place) const {
  if (auto iota = rewriter_.Producer<ir::IotaOp>(value)) {
    const auto axis = static_cast<int>(iota.getAxis());
    return axis < place.axis || axis >= place.end();
  }
  auto broadcast = rewriter_.Producer<ir::BroadcastOp>(value);
  return rewriter_.FillValue(value) ||
         (broadcast && CountAt(broadcast.getInput(), place) == Size(1));
}

bool Narrowing::ListReads(Operation* op, const Place& place,
                          Reads& reads) const {
  if (auto reshape = dyn_cast<ir::ReshapeOp>(op)) {
    return ListReshaped(reshape, place, reads);
  }
  if (auto transpose = dyn_cast<ir::TransposeOp>(op);
      transpose && place.axes == 1) {
    const int axis = static_cast<int>(transpose.getPermutation()[place.axis]);
    reads.emplace_back(&op->getOpOperand(0), Place{axis, 1, place.repeats});
    return true;
  }
  if (auto matmul = dyn_cast<ir::MatmulOp>(op)) {
    const int rows = matmul.getType().Rank() - 2;
    reads.emplace_back(&matmul.getLhsMutable(), place);
    if (place.axis < rows) reads.emplace_back(&matmul.getRhsMutable(), place);
    return place.axis <= rows && place.axes == 1;
  }
  if (auto attention = dyn_cast<ir::AttentionOp>(op)) {
    return ListQueries(attention, place, reads);
  }
  if (auto custom = dyn_cast<ir::CustomGradientOp>(op)) {
    return ListWithRule(custom, place, reads);
  }
  return KeepsApart(op, place) &&
         ListAligned(op->getOpOperands(), place, reads);
}

// For operands that have the rows at the same place, or dims of 1 there.
bool Narrowing::ListAligned(llvm::MutableArrayRef<OpOperand> uses,
                            const Place& place, Reads& reads) const {
  return llvm::all_of(uses, [&](OpOperand& use) {
    if (!Has(use.get(), place)) return CountAt(use.get(), place) == Size(1);
    reads.emplace_back(&use, place);
    return true;
  });
}

bool Narrowing::ListReshaped(ir::ReshapeOp op, const Place& place,
                             Reads& reads) const {
  const llvm::ArrayRef<Size> from = ShapeOf(op.getInput()), to = ShapeOf(op);
  const Size outer = ir::Product(to.take_front(place.axis)) * place.repeats;
  const Size inner = ir::Product(to.drop_front(place.end()));
  const auto rank = static_cast<int>(from.size());
  for (int axes = 1; axes <= rank; ++axes) {
    for (int axis = 0; axis + axes <= rank; ++axis) {
      const std::optional<Size> repeats =
          Size::DivideExactly(outer, ir::Product(from.take_front(axis)));
      if (repeats && Has(op.getInput(), {axis, axes, *repeats}) &&
          ir::Product(from.drop_front(axis + axes)) == inner) {
        reads.emplace_back(&op.getInputMutable(), Place{axis, axes, *repeats});
        return true;
      }
    }
  }
  return false;
}

// What is drawn for a weight depends on its query's number, so an op that draws
// stays whole.
bool Narrowing::ListQueries(ir::AttentionOp op, const Place& place,
                            Reads& reads) const {
  const int rank = op.getType().Rank();
  if (place != Place{rank - 3} || op.getSeed() || !op.getSplits().empty() ||
      !BandOfChosen(op) || llvm::any_of(op.getExtras(), [&](Value extra) {
        return ir::TypeOf(extra).Rank() != rank;
      })) {
    return false;
  }
  reads.emplace_back(&op.getQueryMutable(), place);
  return ListAligned(op->getOpOperands().drop_front(3), {rank - 2}, reads);
}

// Null if no band keeps the chosen queries level with the same keys.
std::optional<ir::Causal> Narrowing::BandOfChosen(ir::AttentionOp op) const {
  if (op.getCausal() == ir::Causal::kNone) return ir::Causal::kNone;
  if (!choice_.start) return std::nullopt;
  const Size keys = ShapeOf(op.getKey()).take_back(3).front();
  const Size level = op.getCausal() == ir::Causal::kEnd
                         ? *choice_.start + keys - choice_.all
                         : *choice_.start;
  if (level == 0) return ir::Causal::kStart;
  if (level + choice_.count == keys) return ir::Causal::kEnd;
  return std::nullopt;
}

// The other rows would get a cotangent of zero, which the rule must keep.
bool Narrowing::ListWithRule(ir::CustomGradientOp op, const Place& place,
                             Reads& reads) const {
  const auto is_like_result = [&](Value value) {
    return Has(value, place) &&
           ShapeOf(value).take_front(place.end()) ==
               ShapeOf(op.getResult(0)).take_front(place.end());
  };
  if (!llvm::all_of(op->getOperands(), is_like_result) ||
      !HasRuleThatKeepsZeros(op)) {
    return false;
  }
  mlir::Block& rule = op.getBackward().front();
  Reads all;
  for (Operation& step : rule.without_terminator()) {
    if (step.getNumResults() != 1 || !is_like_result(step.getResult(0)) ||
        !(IsRepetition(step.getResult(0), place) || KeepsApart(&step, place)) ||
        isa<ir::CheckSizesOp>(step) ||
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

void Narrowing::Apply(Take take) {
  rewriter_.setInsertionPoint(user_);
  for (const Step& step : llvm::reverse(steps_)) Narrow(step, take);
}

void Narrowing::Narrow(const Step& step, Take take) {
  Operation* op = step.op;
  rewriter_.setLoc(op->getLoc());
  if (auto attention = dyn_cast<ir::AttentionOp>(op)) {
    attention.setCausal(*BandOfChosen(attention));
  }
  for (const auto& [use, place] : step.reads) {
    if (!results_.contains(use->get())) {
      use->set(RowsOf(use->get(), place, take));
    }
  }
  if (auto check = dyn_cast<ir::CheckSizesOp>(op)) {
    // A twin fails in its turn among the other checks.
    ir::Emitter emit(op);
    Guarded(emit, check, emit.Carrier({}));
  }
  op->moveBefore(user_);
  const auto shorten = [&](mlir::ValueRange values) {
    for (Value value : values) value.setType(Narrowed(value, step.place));
  };
  for (mlir::Region& region : op->getRegions()) {
    shorten(region.getArguments());
    for (Operation& inner : region.front()) shorten(inner.getResults());
  }
  shorten(op->getResults());
}

Value Narrowing::RowsOf(Value value, const Place& place, Take take) {
  const ir::TensorType type = Narrowed(value, place);
  if (IsRepetition(value, place)) {
    Value fewer = rewriter_.clone(*value.getDefiningOp())->getResult(0);
    fewer.setType(type);
    return fewer;
  }
  for (ir::CheckSizesOp check : checks_) {
    value = Guarded(rewriter_, check, value);
  }
  if (place == Place{place.axis}) return take(value, place.axis);
  const llvm::ArrayRef<Size> shape = ShapeOf(value);
  value = rewriter_.Reshape(
      value, {ir::Product(shape.take_front(place.axis)) * place.repeats,
              choice_.all, ir::Product(shape.drop_front(place.end()))});
  return rewriter_.Reshape(take(value, 1), type.getShape());
}

ir::TensorType Narrowing::Narrowed(Value value, const Place& place) const {
  ir::Shape shape(ShapeOf(value));
  std::fill_n(shape.begin() + place.axis, place.axes, 1);
  shape[place.axis] = place.repeats * choice_.count;
  return ir::TypeOf(value).WithShape(shape);
}

}  // namespace lithe
