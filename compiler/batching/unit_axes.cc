#include "compiler/batching/unit_axes.h"

#include "dialects/lithe/emitter.h"
#include "llvm/ADT/TypeSwitch.h"

namespace lithe::batching {
namespace {

using ir::ShapeOf;
using mlir::isa;
using mlir::Operation;
using mlir::Value;
using Axes = llvm::SmallVector<int64_t>;

// Whether the op's operands and results agree on what each axis means, but for
// a vector of indices or splits.
bool HasCommonAxes(Operation* op) {
  return op->hasTrait<ir::Elementwise>() ||
         isa<ir::FillOp, ir::IotaOp, ir::BroadcastOp, ir::SliceOp,
             ir::UnsliceOp, ir::ConcatOp, ir::GatherOp, ir::ScatterOp,
             ir::ReduceOp, ir::SegmentReduceOp, ir::NormOp, ir::NormGradOp>(op);
}

// The axes that an op names, and a way to change them.
Axes NamedAxes(Operation* op) {
  return llvm::TypeSwitch<Operation*, Axes>(op)
      .Case<ir::IotaOp, ir::SliceOp, ir::UnsliceOp, ir::ConcatOp>(
          [](auto it) { return Axes{static_cast<int64_t>(it.getAxis())}; })
      .Case<ir::ReduceOp, ir::NormOp, ir::NormGradOp>(
          [](auto it) { return Axes(it.getAxes()); })
      .Default(Axes());
}

void SetNamedAxes(Operation* op, const Axes& axes) {
  llvm::TypeSwitch<Operation*>(op)
      .Case<ir::IotaOp, ir::SliceOp, ir::UnsliceOp, ir::ConcatOp>(
          [&](auto it) { it.setAxis(axes[0]); })
      .Case<ir::ReduceOp, ir::NormOp, ir::NormGradOp>(
          [&](auto it) { it.setAxes(axes); });
}

// Attention looks for the ops that make its masks, which these shapes may be.
bool MayBeMask(llvm::ArrayRef<ir::Size> shape) {
  return shape[0] == 1 || (!shape.end()[-1].IsStatic() && shape.size() > 3);
}

void Drop(Operation* op) {
  if (!HasCommonAxes(op)) return;
  const auto shape = ShapeOf(op->getResult(0));
  if (shape.size() < 3 || MayBeMask(shape)) return;
  const auto values = llvm::to_vector(llvm::concat<Value>(
      op->getOperands(), mlir::ValueRange(op->getResults())));
  const auto is_full = [&](Value value) {
    return ShapeOf(value).size() == shape.size();
  };
  const auto rank = std::ssize(shape);
  const Axes kept = llvm::filter_to_vector(llvm::seq(rank), [&](int64_t axis) {
    return axis == 0 || axis == rank - 1 ||
           llvm::any_of(values, [&](Value value) {
             return is_full(value) && ShapeOf(value)[axis] != 1;
           });
  });
  const Axes named = NamedAxes(op);
  Axes renamed;
  for (auto [place, axis] : llvm::enumerate(kept)) {
    if (llvm::is_contained(named, axis)) renamed.push_back(place);
  }
  if (std::ssize(kept) == rank || renamed.empty() != named.empty()) return;

  const auto squeezed = [&](Value value) {
    return llvm::map_to_vector(
        kept, [&](int64_t axis) { return ShapeOf(value)[axis]; });
  };
  SetNamedAxes(op, renamed);
  ir::Emitter emit(op);
  for (mlir::OpOperand& operand : op->getOpOperands()) {
    if (!is_full(operand.get())) continue;
    operand.set(emit.Reshape(operand.get(), squeezed(operand.get())));
  }
  emit.setInsertionPointAfter(op);
  for (Value result : op->getResults()) {
    const ir::TensorType type = ir::TypeOf(result);
    result.setType(type.WithShape(squeezed(result)));
    const Value restored = emit.Reshape(result, type.getShape());
    result.replaceAllUsesExcept(restored, restored.getDefiningOp());
  }
}

}  // namespace

void DropUnitAxes(Operation* root) { root->walk(Drop); }

}  // namespace lithe::batching
