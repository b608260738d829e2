// The gradient rule of a sort.

#include "compiler/autodiff/rule.h"

namespace lithe::autodiff {
namespace {

using mlir::Value;

// The order is a step function of the keys.
void ConnectSort(ir::SortOp op, Dependences& graph) {
  graph.Connect(op.getValues(), op);
}

// Sorting the positions as the values were says where each one came from.
void PullSort(ir::SortOp op, Pullback& p) {
  const llvm::ArrayRef<ir::Size> shape = ir::ShapeOf(op);
  const ir::Shape flat = {op.getType().Count()};
  p.Give(op.getValues(), [&] {
    const Value positions = p.Reshape(p.Iota(flat, 0), shape);
    const Value origins =
        ir::SortOp::create(p, positions.getType(), op.getKeys(), positions,
                           op.getSplits(), op.getAxis(), op.getDescending());
    const Value g = p.Reshape(p.Of(op), flat);
    return p.Reshape(p.Scatter(ir::Reduction::kSum, p.FillLike(g, 0),
                               p.Reshape(origins, flat), g),
                     shape);
  });
}

}  // namespace

void AttachSortingRules(mlir::MLIRContext& context) {
  AttachRule<ir::SortOp, PullSort, ConnectSort>(context);
}

}  // namespace lithe::autodiff
