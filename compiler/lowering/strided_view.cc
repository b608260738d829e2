#include "compiler/lowering/strided_view.h"

namespace lithe::fusion {
namespace {

// Axes that are evenly spaced in memory, merged.
struct Run {
  ir::Size length;
  ir::Size stride;
};

// Innermost first.
llvm::SmallVector<Run> RunsOf(const StridedView& view) {
  llvm::SmallVector<Run> runs;
  for (auto [dim, stride] :
       llvm::reverse(llvm::zip(view.shape, view.strides))) {
    if (dim == 1) continue;
    if (!runs.empty() && stride == runs.back().length * runs.back().stride) {
      runs.back().length = runs.back().length * dim;
    } else {
      runs.push_back({dim, stride});
    }
  }
  if (runs.empty()) runs.push_back({1, 1});
  return runs;
}

}  // namespace

bool StridedView::Reshape(llvm::ArrayRef<ir::Size> to) {
  llvm::SmallVector<Run> runs = RunsOf(*this);
  ir::Shape steps(to.size());
  size_t run = 0;
  ir::Size covered = 1;
  for (size_t axis = to.size(); axis-- > 0;) {
    if (covered == runs[run].length && run + 1 < runs.size()) {
      ++run;
      covered = 1;
    }
    steps[axis] = runs[run].stride * covered;
    covered = covered * to[axis];
  }
  if (run + 1 < runs.size()) return false;
  shape.assign(to.begin(), to.end());
  strides = std::move(steps);
  return true;
}

StridedView StridedView::Whole(mlir::Value value) {
  StridedView view{value, 0, ir::Shape(ir::ShapeOf(value)), {}};
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    view.strides.push_back(
        ir::Product(ir::ShapeOf(value).drop_front(axis + 1)));
  }
  return view;
}

bool StridedView::CanTrace(mlir::Value value) {
  return value.getDefiningOp<ir::Strided>() ||
         value.getDefiningOp<ir::ReshapeOp>();
}

StridedView StridedView::Trace(mlir::Value value) {
  llvm::SmallVector<mlir::Operation*> chain;
  while (CanTrace(value)) {
    chain.push_back(value.getDefiningOp());
    value = chain.back()->getOperand(0);
  }
  StridedView view = Whole(value);
  for (mlir::Operation* op : llvm::reverse(chain)) {
    llvm::ArrayRef<ir::Size> shape = ir::ShapeOf(op->getResult(0));
    if (auto strided = mlir::dyn_cast<ir::Strided>(op)) {
      strided.Restride(view.offset, view.strides);
    } else if (!view.Reshape(shape)) {
      view = Whole(op->getResult(0));
      view.base = op->getOperand(0);
    }
    view.shape.assign(shape.begin(), shape.end());
  }
  return view;
}

void StridedView::Permute(llvm::ArrayRef<int64_t> permutation) {
  StridedView before = *this;
  for (auto [axis, source] : llvm::enumerate(permutation)) {
    shape[axis] = before.shape[source];
    strides[axis] = before.strides[source];
  }
}

bool StridedView::IsContiguous() const {
  llvm::SmallVector<Run> runs = RunsOf(*this);
  return runs.size() == 1 && runs.front().stride == 1;
}

ir::Shape StridedView::Layout() const {
  ir::Shape layout = {offset};
  llvm::append_range(layout, strides);
  return layout;
}

}  // namespace lithe::fusion
