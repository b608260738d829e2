#include "compiler/row_gradients/wholes.h"

#include "compiler/transforms/regions.h"
#include "mlir/IR/BuiltinOps.h"

namespace lithe::row_gradients {

using ir::ShapeOf;
using ir::Size;
using mlir::Value;

Wholes::Wholes(ir::ScanOp map, IsBound outside, ir::SymbolNamer& namer)
    : map_(map),
      before_(map),
      inside_(map.getBody().front().getTerminator()),
      rows_(before_, namer, map.getTrips(), outside) {
  const auto blocks =
      map.getBody().getArguments().drop_front(map.getInits().size());
  for (auto [segment, splits] : llvm::zip(map.getSegments(), map.getSplits())) {
    std::optional<Size> total;
    for (auto [block, whole] : llvm::zip(blocks, map.getSequences())) {
      if (ShapeOf(block)[0] == segment) total = ShapeOf(whole)[0];
    }
    rows_.BindSplits(segment, splits, total);
    segments_.emplace_back(segment, segment);
  }
}

Size Wholes::SegmentFor(const Size& length) {
  for (const auto& [known, segment] : segments_) {
    if (known == length) return segment;
  }
  const Size segment = rows_.namer().Fresh("terms");
  map_.getSplitsMutable().append(Value(rows_.Splits(length)));
  map_.setSegments(internal::Join(map_.getSegments(), segment));
  return segments_.emplace_back(length, segment).second;
}

internal::Term Wholes::Of(ir::Emitter& emit, Value value) {
  const llvm::ArrayRef<Size> shape = ShapeOf(value);
  const ir::TensorType type = rows_.FlatType(value.getType());
  const ir::TensorType block =
      type.WithDim(0, rows_.Varies(shape) ? SegmentFor(shape[0]) : 1);
  mlir::Operation* yield = map_.getBody().front().getTerminator();
  yield->insertOperands(yield->getNumOperands(),
                        inside_.Reshape(value, block.getShape()));
  auto stand_in = mlir::UnrealizedConversionCastOp::create(
      emit, mlir::TypeRange(type), mlir::ValueRange());
  return {emit, stand_ins_.emplace_back(stand_in.getResult(0))};
}

void Wholes::Commit() {
  llvm::SmallVector<mlir::Type> types(map_.getResultTypes());
  llvm::append_range(types, mlir::ValueRange(stand_ins_).getTypes());
  const mlir::ValueRange results = WithResults(map_, types)->getResults();
  map_.replaceAllUsesWith(results.drop_back(stand_ins_.size()));
  map_.erase();
  for (auto [stand_in, whole] :
       llvm::zip(stand_ins_, results.take_back(stand_ins_.size()))) {
    stand_in.replaceAllUsesWith(whole);
    stand_in.getDefiningOp()->erase();
  }
}

}  // namespace lithe::row_gradients
