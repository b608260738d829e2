#include "dialects/kernel/route.h"

#include "llvm/ADT/TypeSwitch.h"

namespace lithe::kernel {

std::optional<int> FirstColumnAxis(llvm::ArrayRef<ir::Size> shape,
                                   const ir::Size& width) {
  ir::Size columns = 1;
  int axis = static_cast<int>(shape.size());
  while (columns != width) {
    if (axis == 0) return std::nullopt;
    columns = columns * shape[--axis];
  }
  return axis;
}

ir::Size NaturalWidth(llvm::ArrayRef<ir::Size> shape) {
  for (const ir::Size& dim : llvm::reverse(shape)) {
    if (dim != 1) return dim;
  }
  return 1;
}

bool MovesAxis(mlir::Operation* op, int axis) {
  return llvm::TypeSwitch<mlir::Operation*, bool>(op)
      .Case([&](ir::BroadcastOp broadcast) {
        return ir::ShapeOf(broadcast.getInput())[axis] !=
               ir::ShapeOf(broadcast)[axis];
      })
      .Case([&](ir::TransposeOp transpose) {
        return transpose.getPermutation()[axis] != axis;
      })
      .Case<ir::SliceOp, ir::UnsliceOp, ir::IotaOp>(
          [&](auto moved) { return static_cast<int>(moved.getAxis()) == axis; })
      .Case([&](ir::GatherOp) { return axis == 0; });
}

bool KeepsPosition(mlir::Operation* op) {
  return op->hasTrait<ir::KeepsPosition>();
}

Route RouteOf(mlir::Operation* op, const ir::Size& width) {
  llvm::ArrayRef<ir::Size> shape = ir::ShapeOf(op->getResult(0));
  std::optional<int> first = FirstColumnAxis(shape, width);
  if (!first) return Route::kMisaligned;
  auto columns = llvm::seq<int>(*first, static_cast<int>(shape.size()));
  if (llvm::none_of(columns, [&](int axis) { return MovesAxis(op, axis); })) {
    return Route::kWholeRow;
  }
  if (mlir::isa<ir::BroadcastOp>(op) &&
      ir::Product(ir::ShapeOf(op->getOperand(0)).drop_front(*first)) == 1) {
    return Route::kOneElement;
  }
  if (shape[*first] != width) return Route::kMisaligned;
  bool shifted = llvm::TypeSwitch<mlir::Operation*, bool>(op)
                     .Case<ir::SliceOp, ir::UnsliceOp>(
                         [](auto slice) { return slice.getStep() == 1; })
                     .Default(false);
  return shifted && MovesAxis(op, *first) ? Route::kShifted : Route::kScattered;
}

}  // namespace lithe::kernel
