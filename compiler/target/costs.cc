#include "compiler/target/costs.h"

namespace lithe::target {
namespace {

using ir::BinaryKind;
using ir::UnaryKind;

int UnaryCost(UnaryKind kind, bool is_f64) {
  constexpr int kLibm = 250;
  switch (kind) {
    case UnaryKind::kSqrt:
      return is_f64 ? 18 : 6;
    case UnaryKind::kExp:
    case UnaryKind::kExp2:
      return is_f64 ? kLibm : 6;
    case UnaryKind::kExpm1:
    case UnaryKind::kSigmoid:
    case UnaryKind::kTanh:
    case UnaryKind::kLog:
    case UnaryKind::kLog2:
      return is_f64 ? kLibm : 9;
    case UnaryKind::kLog1p:
    case UnaryKind::kErf:
    case UnaryKind::kLog10:
    case UnaryKind::kAsin:
    case UnaryKind::kAcos:
    case UnaryKind::kAtan:
    case UnaryKind::kSinh:
    case UnaryKind::kCosh:
      return is_f64 ? kLibm : 14;
    case UnaryKind::kSin:
    case UnaryKind::kCos:
    case UnaryKind::kTan:
    case UnaryKind::kAsinh:
    case UnaryKind::kAcosh:
    case UnaryKind::kAtanh:
    case UnaryKind::kErfc:
      return is_f64 ? kLibm : 30;
    case UnaryKind::kErfinv:
      return is_f64 ? 8 * kLibm : 30;
    default:
      return 1;
  }
}

int BinaryCost(BinaryKind kind, bool is_f64) {
  switch (kind) {
    case BinaryKind::kDiv:
      return is_f64 ? 10 : 4;
    case BinaryKind::kAtan2:
      return is_f64 ? 500 : 18;
    case BinaryKind::kFmod:
      return is_f64 ? 500 : 60;
    case BinaryKind::kPow:
      return is_f64 ? 500 : 250;
    case BinaryKind::kFloorDiv:
    case BinaryKind::kFloorMod:
      return 80;
    default:
      return 1;
  }
}

// For 8 lanes of every op in the kernel, and of its memory traffic.
int64_t VectorCost(kernel::FusedOp op) {
  int64_t cost = 2 * static_cast<int64_t>(op.getBody().getNumArguments() +
                                          op.Yielded().size());
  for (mlir::Operation& member : op.getBody().front()) cost += OpCost(&member);
  return cost;
}

}  // namespace

int ElementwiseCost(mlir::Operation* op) {
  const bool is_f64 = ir::TypeOf(op->getResult(0)).getElement().isF64();
  if (auto unary = mlir::dyn_cast<ir::UnaryOp>(op)) {
    return UnaryCost(unary.getKind(), is_f64);
  }
  if (auto binary = mlir::dyn_cast<ir::BinaryOp>(op)) {
    return BinaryCost(binary.getKind(), is_f64);
  }
  return 1;
}

int OpCost(mlir::Operation* op) {
  if (op->hasTrait<ir::Elementwise>()) return ElementwiseCost(op);
  return mlir::isa<ir::RandomBitsOp>(op) ? 8 : 0;
}

ir::Size LoopCost(kernel::FusedOp op, const ir::Size& elements) {
  return ir::Size::FloorDiv(elements * VectorCost(op), 8) + 4;
}

ir::Size KernelCost(kernel::FusedOp op) {
  ir::Size cost = op.getRows() * LoopCost(op, op.getWidths().front());
  if (auto product = op.Find<kernel::ProductOp>()) {
    // Two vectors of multiply-adds in a cycle.
    cost = cost + ir::Size::FloorDiv(ir::Product(product.getDims()), 16);
  }
  return cost;
}

bool IsFloat32Sum(ir::Reduction kind, mlir::Value input) {
  return kind == ir::Reduction::kSum && ir::TypeOf(input).getElement().isF32();
}

}  // namespace lithe::target
