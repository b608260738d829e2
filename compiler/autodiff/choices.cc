#include "compiler/autodiff/choices.h"

#include <cmath>

#include "dialects/lithe/properties.h"

namespace lithe::autodiff {

using ir::BinaryKind;
using mlir::Value;

ir::Emitter Choices::Emit() {
  ir::Emitter emit = emit_;
  emit.setListener(this);
  return emit;
}

void Choices::EraseUnused() {
  for (; !emitted_.empty(); emitted_.pop_back()) {
    if (emitted_.back()->use_empty()) emitted_.back()->erase();
  }
}

void Choices::Add(Value value, Value chosen) {
  Union& all = unions_[value];
  all.everywhere |= !chosen;
  if (all.everywhere || all.whole == chosen) return;
  all.whole =
      all.whole ? Emit().Binary(BinaryKind::kOr, all.whole, chosen) : chosen;
}

Value Choices::Counted(Value chosen) {
  ir::Emitter emit = Emit();
  return emit.Cast(chosen, emit.getI32Type());
}

Value Choices::Of(Value value) {
  auto found = unions_.find(value);
  if (found == unions_.end() || found->second.everywhere) return nullptr;
  ir::Emitter emit = Emit();
  const ir::TensorType type = ir::TypeOf(value).WithElement(emit.getI32Type());
  if (Value counts = std::exchange(found->second.parts, {}).Total(emit, type)) {
    Add(value, emit.Cast(counts, emit.getI1Type()));
  }
  return unions_[value].whole;
}

Value Choices::Both(Value lhs, Value rhs) {
  if (!lhs || !rhs || lhs == rhs) return lhs ? lhs : rhs;
  return Emit().Binary(BinaryKind::kAnd, lhs, rhs);
}

Value OnlyWhere(ir::Emitter& emit, Value chosen, Value contribution) {
  if (!chosen) return contribution;
  return emit.Select(chosen, contribution, emit.FillLike(contribution, 0));
}

Value Wins(ir::Emitter& emit, Value x, Value equals_extreme) {
  const std::optional<double> constant = ConstantOf(x);
  if (constant && !std::isnan(*constant)) return equals_extreme;
  return emit.Binary(BinaryKind::kOr, equals_extreme,
                     emit.Compare(ir::Predicate::kNe, x, x));
}

std::optional<double> ConstantOf(Value value) {
  mlir::Operation* op = value.getDefiningOp();
  while (ir::Is<ir::Copies>(op) && op->getNumOperands() == 1) {
    op = op->getOperand(0).getDefiningOp();
  }
  auto fill = mlir::dyn_cast_if_present<ir::FillOp>(op);
  if (!fill) return std::nullopt;
  return mlir::cast<mlir::FloatAttr>(fill.getValue()).getValueAsDouble();
}

}  // namespace lithe::autodiff
