#include "dialects/lithe/queries.h"

#include <limits>

namespace lithe::ir {

using mlir::Value;

bool IsBinary(mlir::Operation* op, BinaryKind kind) {
  auto binary = mlir::dyn_cast_if_present<BinaryOp>(op);
  return binary && binary.getKind() == kind;
}

bool IsZeros(Value value) {
  auto fill = value.getDefiningOp<FillOp>();
  auto number =
      fill ? mlir::dyn_cast<mlir::FloatAttr>(fill.getValue()) : nullptr;
  return number && number.getValue().isZero();
}

Value BeforeReshapes(Value value) {
  while (auto reshape = value.getDefiningOp<ReshapeOp>()) {
    value = reshape.getInput();
  }
  return value;
}

Value InverseOrder(Value indices) {
  auto pack = indices.getDefiningOp<PackRowsOp>();
  if (!pack) return nullptr;
  if (indices == pack.getRowOrder()) return pack.getRowPlace();
  if (indices == pack.getRowPlace()) return pack.getRowOrder();
  if (indices == pack.getTokenOrder()) return pack.getTokenPlace();
  return indices == pack.getTokenPlace() ? pack.getTokenOrder() : Value();
}

bool SwapsLastTwo(llvm::ArrayRef<int64_t> permutation) {
  const int64_t rank = std::ssize(permutation);
  return llvm::equal(permutation.drop_back(2), llvm::seq(rank - 2)) &&
         permutation.back() == rank - 2;
}

bool IsSurelyAtMost(const Size& lhs, const Size& rhs) {
  return ProveAtMost(lhs, rhs) == Truth::kTrue;
}

bool HasGradientRequest(mlir::Operation* root) {
  return root->walk([](GradientOp) { return mlir::WalkResult::interrupt(); })
      .wasInterrupted();
}

mlir::OperandRange Yielded(mlir::Region& region) {
  return region.front().back().getOperands();
}

bool HasSegmentRows(mlir::Type type, llvm::ArrayRef<Size> segments) {
  auto tensor = mlir::dyn_cast<TensorType>(type);
  return tensor && tensor.Rank() > 0 &&
         llvm::is_contained(segments, tensor.getShape().front());
}

mlir::TypedAttr ReductionIdentity(Reduction kind, mlir::Type element) {
  const bool is_extreme = kind == Reduction::kMax || kind == Reduction::kMin;
  const bool lowest = kind == Reduction::kMax;
  const int plain = kind == Reduction::kProd ? 1 : 0;
  if (!element.isInteger()) {
    const double infinity = std::numeric_limits<double>::infinity();
    const double extreme = lowest ? -infinity : infinity;
    return mlir::FloatAttr::get(element, is_extreme ? extreme : plain);
  }
  const unsigned width = element.getIntOrFloatBitWidth();
  llvm::APInt value(width, plain);
  if (is_extreme) {
    value = lowest ? llvm::APInt::getSignedMinValue(width)
                   : llvm::APInt::getSignedMaxValue(width);
    // As a signed number, true would be -1.
    if (width == 1) value.flipAllBits();
  }
  return mlir::IntegerAttr::get(element, value);
}

}  // namespace lithe::ir
