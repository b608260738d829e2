#include "compiler/attention/folder.h"

#include <cmath>

#include "compiler/transforms/dependence.h"
#include "compiler/transforms/regions.h"
#include "dialects/lithe/bfloat16.h"
#include "mlir/IR/IRMapping.h"

namespace lithe::attention {
namespace {

using internal::Term;
using ir::ShapeOf;
using ir::TypeOf;
using mlir::Operation;
using mlir::Value;

bool IsStep(Operation& op) {
  return op.hasTrait<ir::Elementwise>() ||
         mlir::isa<ir::FillOp, ir::StopGradientOp>(op);
}

bool IsElementwiseRule(ir::CustomGradientOp op) {
  if (op.getNumResults() != 1) return false;
  auto has_its_shape = [&](Value value) {
    const auto type = mlir::dyn_cast<ir::TensorType>(value.getType());
    return type && type.getShape() == ShapeOf(op.getResult(0));
  };
  return llvm::all_of(op.getInputs(), has_its_shape) &&
         llvm::all_of(op.getBackward().front().without_terminator(),
                      [&](Operation& step) {
                        return IsStep(step) && has_its_shape(step.getResult(0));
                      });
}

// The routine reads no elements of two bytes.
bool ReadsBFloat16(Operation* op) {
  const auto reads = [](Operation* step) {
    return llvm::any_of(step->getOperandTypes(), ir::IsBFloat16)
               ? mlir::WalkResult::interrupt()
               : mlir::WalkResult::advance();
  };
  return op->walk(reads).wasInterrupted();
}

}  // namespace

Folder::Folder(Frame& frame, mlir::Location location, mlir::Type element)
    : frame_(frame), draft_(location) {
  draft_.AddInput(element);
}

void Folder::SetDependents(const llvm::DenseSet<Value>* values,
                           std::function<Value(const Seen&)> recognize) {
  dependents_ = values;
  recognize_ = std::move(recognize);
}

bool Folder::ok() const { return !failed_ && sides_.size() <= kMostSides; }

bool Folder::CanFold(const Seen& traced) const {
  Operation* op = ProducerOf(traced.value);
  if (op == nullptr) return false;
  if (mlir::isa<ir::FillOp>(op)) return true;
  const bool is_square = frame_.Spans(traced, frame_.FromEnd(-2)) &&
                         frame_.Spans(traced, frame_.FromEnd(-1));
  if (!(dependents_ != nullptr && dependents_->contains(traced.value)) &&
      (!is_square || steps_ > kMostSteps)) {
    return false;
  }
  auto custom = mlir::dyn_cast<ir::CustomGradientOp>(op);
  if (custom) return IsElementwiseRule(custom) && !ReadsBFloat16(op);
  if (!mlir::isa<ir::RandomBitsOp>(op))
    return IsStep(*op) && !ReadsBFloat16(op);
  // The bits go by position, so the value must lie as the weights do.
  return frame_.IsInOrder(traced);
}

bool Folder::Folds(const Seen& x) { return CanFold(frame_.Trace(x)); }

Term Folder::Fold(const Seen& x) {
  const Seen traced = frame_.Trace(x);
  for (const auto& [known, scalar] : folded_) {
    if (frame_.Same(known, traced)) return Scalar(scalar);
  }
  Value scalar = recognize_ ? recognize_(traced) : Value();
  if (!scalar) scalar = CanFold(traced) ? FoldOp(traced) : Value(Side(traced));
  folded_.emplace_back(traced, scalar);
  return Scalar(scalar);
}

Value Folder::FoldOp(const Seen& traced) {
  Operation* op = traced.value.getDefiningOp();
  if (auto random = mlir::dyn_cast<ir::RandomBitsOp>(op)) {
    return Bits(random.getKey());
  }
  ++steps_;
  mlir::IRMapping scalars;
  for (Value value : InputsOf(op))
    scalars.map(value, Value(Fold(traced.With(value))));
  Operation* copy = draft_.emit().clone(*op, scalars);
  auto make_scalar = [](Value value) {
    value.setType(TypeOf(value).WithShape({}));
  };
  copy->walk([&](Operation* step) {
    llvm::for_each(step->getResults(), make_scalar);
    for (mlir::Region& region : step->getRegions()) {
      llvm::for_each(region.getArguments(), make_scalar);
    }
  });
  return copy->getResult(0);
}

Term Folder::Side(const Seen& x) {
  failed_ |= dependents_ != nullptr && dependents_->contains(x.value);
  sides_.push_back({x, /*is_seed=*/false});
  return Scalar(draft_.AddInput(TypeOf(x.value).getElement()));
}

Term Folder::Bits(Value seed) {
  sides_.push_back({{seed, {}}, /*is_seed=*/true});
  return Scalar(draft_.AddInput(draft_.emit().getI32Type()));
}

internal::ValueList Folder::PlaceSides(ir::Emitter& emit,
                                       llvm::ArrayRef<int> order) const {
  return llvm::map_to_vector(sides_, [&](const Input& side) {
    return side.is_seed ? side.seen.value
                        : frame_.Place(emit, side.seen, order);
  });
}

Term HideUnless(const Term& allowed, const Term& scores) {
  return WithGradient({scores}, Where(allowed, scores, -HUGE_VAL),
                      [](Term g) { return internal::ValueList{g}; });
}

}  // namespace lithe::attention
