#include "compiler/transforms/merge_products.h"

#include "dialects/lithe/emitter.h"
#include "llvm/ADT/MapVector.h"

namespace lithe {
namespace {

using mlir::Value;

constexpr int64_t kMaxElementsForOneTrip = 2048;

// A transpose is free to a product, but not to a concat.
bool IsPlainWeight(Value value, ir::ScanOp scan) {
  const ir::TensorType type = ir::TypeOf(value);
  return !scan.getBody().isAncestor(value.getParentRegion()) &&
         type.Rank() == 2 && type.Count().IsStatic() && type.Count() != 0 &&
         (scan.getTrips() != 1 ||
          type.Count().constant() <= kMaxElementsForOneTrip) &&
         !value.getDefiningOp<ir::TransposeOp>();
}

void Merge(llvm::ArrayRef<ir::MatmulOp> products, ir::ScanOp scan) {
  ir::MatmulOp first = products.front();
  ir::Emitter emit(first);
  emit.setInsertionPoint(scan);
  Value weights = emit.Concat(
      llvm::map_to_vector(products,
                          [](ir::MatmulOp it) -> Value { return it.getRhs(); }),
      1);
  emit.setInsertionPoint(first);
  Value merged = emit.Matmul(first.getLhs(), weights, first.getRounds());
  ir::Size start = 0;
  for (ir::MatmulOp product : products) {
    const ir::Size width = ir::ShapeOf(product)[1];
    product.replaceAllUsesWith(emit.Slice(merged, 1, start, width));
    start = start + width;
  }
  for (ir::MatmulOp product : products) product.erase();
}

}  // namespace

void MergeProducts(ir::ScanOp scan) {
  llvm::MapVector<std::pair<Value, mlir::Attribute>,
                  llvm::SmallVector<ir::MatmulOp>>
      by_lhs;
  for (ir::MatmulOp product : scan.getBody().getOps<ir::MatmulOp>()) {
    if (IsPlainWeight(product.getRhs(), scan)) {
      by_lhs[{product.getLhs(), product.getRoundsAttr()}].push_back(product);
    }
  }
  for (const auto& [lhs, products] : by_lhs) {
    if (products.size() > 1) Merge(products, scan);
  }
}

}  // namespace lithe
