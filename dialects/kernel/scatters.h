// What lowering and scheduling note on a scatter, for fusion and code
// generation.

#ifndef LITHE_DIALECTS_KERNEL_SCATTERS_H_
#define LITHE_DIALECTS_KERNEL_SCATTERS_H_

#include "dialects/kernel/ops.h"

namespace lithe::kernel {

// Marks a scatter whose indices never fall.
inline constexpr char kSortedAttribute[] = "sorted";
inline bool IsSorted(ir::ScatterOp op) { return op->hasAttr(kSortedAttribute); }

// Marks one whose indices all differ, so that threads can share its updates.
inline constexpr char kDistinctAttribute[] = "distinct";
inline bool IsDistinct(ir::ScatterOp op) {
  return op->hasAttr(kDistinctAttribute);
}

inline mlir::Value Marked(mlir::Value scatter, const char* attribute) {
  scatter.getDefiningOp()->setAttr(attribute,
                                   mlir::UnitAttr::get(scatter.getContext()));
  return scatter;
}

// Whether the op is a gather that puts updates in the order of a sort, and so
// reads each row once.
inline bool Permutes(mlir::Operation* op) {
  auto gather = mlir::dyn_cast<ir::GatherOp>(op);
  if (!gather) return false;
  auto sort = gather.getIndices().getDefiningOp<SortIndicesOp>();
  return sort && sort.getOrder() == gather.getIndices();
}

// Has each update computed in pieces of so many elements, such as the heads of
// an attention, which each have a factor of their own.
inline constexpr char kPieceAttribute[] = "piece";
inline constexpr int64_t kWidestPiece = 1024;

inline ir::Size RowWidth(mlir::Value table) {
  return ir::Product(ir::ShapeOf(table).drop_front());
}

inline ir::Size PieceWidth(ir::ScatterOp op) {
  auto piece = op->getAttrOfType<mlir::IntegerAttr>(kPieceAttribute);
  return piece ? ir::Size(piece.getInt()) : RowWidth(op);
}

}  // namespace lithe::kernel

#endif  // LITHE_DIALECTS_KERNEL_SCATTERS_H_
