#include "compiler/autodiff/pullback.h"

#include "compiler/autodiff/rule.h"
#include "dialects/lithe/bfloat16.h"

namespace lithe::autodiff {

using mlir::Operation;
using mlir::Value;

mlir::Location GradientLoc(mlir::Location forward) {
  return mlir::NameLoc::get(
      mlir::StringAttr::get(forward.getContext(), "gradient"), forward);
}

void Pullback::Append(Operation* op) {
  ops_.push_back(op);
  marks_.push_back(scope_.Mark());
  scope_.Pass(op);
}

llvm::SmallVector<Value> Pullback::Run(llvm::ArrayRef<Seed> outputs,
                                       llvm::ArrayRef<Seed> sources) {
  llvm::SmallVector<Value> from, to;
  for (const Seed& source : sources) {
    from.push_back(source.value);
    if (source.cotangent) At(source.value) = Cotangent(source.cotangent);
  }
  for (const Seed& output : outputs) {
    if (output.cotangent) to.push_back(output.value);
  }
  active_ = Dependences(ops_).Between(from, to);

  const mlir::Location loc = getLoc();
  for (const Seed& output : outputs) {
    if (!output.cotangent) continue;
    const mlir::Type type = CotangentType(output.value.getType());
    Give(
        output.value, [&] { return Retype(*this, output.cotangent, type); },
        output.chosen
            ? choices_.Emit().Reshape(output.chosen, ir::ShapeOf(output.value))
            : Value());
  }
  for (auto [op, mark] : llvm::reverse(llvm::zip(ops_, marks_))) {
    scope_.Rewind(mark);
    Pull(op);
  }
  setLoc(loc);
  choices_.EraseUnused();

  llvm::SmallVector<Value> gradients;
  for (Value source : from) {
    Value gradient = Of(source);
    Value replacement = gradient ? replacements_.lookup(gradient) : Value();
    gradients.push_back(replacement ? replacement : gradient);
  }
  for (Operation* op : replaced_) {
    for (Value result : op->getResults()) {
      result.replaceAllUsesWith(replacements_[result]);
    }
    op->erase();
  }
  if (outer_) outer_->failed_ |= failed_;
  return gradients;
}

void Pullback::Pull(Operation* op) {
  auto is_active = [&](Value value) { return IsActive(value); };
  auto has_cotangent = [&](Value value) { return cotangents_.contains(value); };
  if (llvm::none_of(op->getResults(), has_cotangent) ||
      (op->getNumRegions() == 0 &&
       llvm::none_of(op->getOperands(), is_active))) {
    return;
  }
  setLoc(GradientLoc(op->getLoc()));
  if (auto rule = mlir::dyn_cast<Differentiable>(op)) return rule.Pull(*this);
  Refuse(op);
}

void Pullback::Refuse(Operation* op) {
  op->emitOpError("has no gradient rule");
  failed_ = true;
}

llvm::SmallVector<Value> Pullback::ActiveCaptures(Operation* op) const {
  return llvm::filter_to_vector(Captures(op),
                                [&](Value value) { return IsActive(value); });
}

Value Pullback::Of(Value value) {
  auto found = cotangents_.find(value);
  if (found == cotangents_.end()) return nullptr;
  return found->second.Total(*this, value.getType());
}

Value Pullback::OfOrZeros(Value value) {
  Value cotangent = Of(value);
  return cotangent ? cotangent : Zeros(*this, value.getType());
}

void Pullback::Give(Value value, Value contribution, Value chosen) {
  if (!contribution || !IsActive(value)) return;
  cotangents_[value].Add(*this, ir::Widened(*this, contribution));
  choices_.Add(value, chosen);
}

void Pullback::Give(Value value, llvm::function_ref<Value()> make,
                    Value chosen) {
  if (IsActive(value)) Give(value, make(), chosen);
}

void Pullback::GiveMoved(Value operand, Value result,
                         llvm::function_ref<Value(ir::Emitter&, Value)> move) {
  if (!IsActive(operand)) return;
  const Value contribution = move(*this, Of(result));
  const Value chosen = ChosenOf(result);
  ir::Emitter masks = choices_.Emit();
  Give(operand, contribution, chosen ? move(masks, chosen) : Value());
}

void Pullback::GivePart(Value operand, Value result,
                        llvm::function_ref<void(Cotangent&, Value)> add) {
  const Value g = Of(result);
  const Value chosen = ChosenOf(result);
  if (!chosen) return add(At(operand), g);
  add(cotangents_[operand], g);
  add(choices_.PartsOf(operand), choices_.Counted(chosen));
}

Cotangent& Pullback::At(Value value) {
  choices_.Add(value, /*chosen=*/nullptr);
  return cotangents_[value];
}

bool Pullback::IsBound(llvm::StringRef symbol) const {
  return scope_.IsBound(symbol) || (outer_ && outer_->IsBound(symbol));
}

void Pullback::Replace(Operation* op, mlir::ValueRange results) {
  replaced_.push_back(op);
  for (auto [from, to] : llvm::zip_equal(op->getResults(), results)) {
    replacements_[from] = to;
  }
}

}  // namespace lithe::autodiff
