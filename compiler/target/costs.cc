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
      return is_f64 ? kLibm : 6;
    case UnaryKind::kExpm1:
    case UnaryKind::kSigmoid:
    case UnaryKind::kTanh:
    case UnaryKind::kLog:
      return is_f64 ? kLibm : 9;
    case UnaryKind::kLog1p:
    case UnaryKind::kErf:
      return is_f64 ? kLibm : 14;
    case UnaryKind::kSin:
    case UnaryKind::kCos:
      return is_f64 ? kLibm : 30;
    default:
      return 1;
  }
}

int BinaryCost(BinaryKind kind, bool is_f64) {
  switch (kind) {
    case BinaryKind::kDiv:
      return is_f64 ? 10 : 4;
    case BinaryKind::kPow:
      return is_f64 ? 500 : 250;
    case BinaryKind::kFloorDiv:
    case BinaryKind::kFloorMod:
      return 80;
    default:
      return 1;
  }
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

}  // namespace lithe::target
