// Breaks each reduction into the two kinds that kernels run.
//
// Expects: gradients expanded.
// Ensures: a lithe.reduce is over the last axis alone, and every other axis is
// reduced by a kernel.block_reduce. A long reduction with nothing else to share
// among threads goes through partial results of fixed blocks, so its bits do
// not depend on the thread count.

#include "compiler/passes.h"
#include "dialects/kernel/ops.h"
#include "dialects/lithe/emitter.h"

namespace lithe::fusion {
namespace {

using ir::Size;
using mlir::Value;

Value ReduceBlocks(ir::Emitter& emit, ir::Reduction kind, Value x,
                   const Size& blocks, const Size& block) {
  return kernel::BlockReduceOp::create(emit, ir::TypeOf(x).WithDim(0, blocks),
                                       kind, x, block, ir::SizeAttr());
}

// Reduces the middle axis of `x` seen as [outer, length, inner].
Value ReduceRun(ir::Emitter& emit, ir::Reduction kind, Value x,
                const Size& outer, Size length, const Size& inner) {
  bool narrow = inner.IsStatic() && inner.constant() < 32;
  int64_t block = inner == 1 ? 4096 : (narrow ? 256 : 64);
  if (outer == 1 && ir::ProveAtMost(length, block) != ir::Truth::kTrue) {
    x = emit.Reshape(x, {length, inner});
    length = Size::FloorDiv(length + block - 1, block);
    x = ReduceBlocks(emit, kind, x, length, block);
  }
  if (inner == 1)
    return emit.Reduce(kind, emit.Reshape(x, {outer, length}), {1});
  return ReduceBlocks(emit, kind, emit.Reshape(x, {outer * length, inner}),
                      outer, length);
}

void Split(ir::ReduceOp reduce) {
  ir::Emitter emit(reduce);
  Value x = reduce.getInput();
  ir::Shape shape(ir::ShapeOf(x));
  auto is_reduced = [&](size_t axis) {
    return shape[axis] == 1 || llvm::is_contained(reduce.getAxes(), axis);
  };
  for (size_t end = shape.size(); end > 0; --end) {
    size_t begin = end;
    while (begin > 0 && is_reduced(begin - 1)) --begin;
    if (begin == end) continue;
    llvm::ArrayRef<Size> dims = shape;
    Size length = ir::Product(dims.slice(begin, end - begin));
    if (length != 1) {
      x = ReduceRun(emit, reduce.getKind(), x,
                    ir::Product(dims.take_front(begin)), length,
                    ir::Product(dims.drop_front(end)));
    }
    std::fill(shape.begin() + begin, shape.begin() + end, Size(1));
    end = begin + 1;
  }
  reduce.replaceAllUsesWith(emit.Reshape(x, ir::ShapeOf(reduce)));
  reduce.erase();
}

struct SplitReductionsPass : NamedPass<SplitReductionsPass> {
  static constexpr char kName[] = "lithe-split-reductions";
  static constexpr char kSummary[] = "Reduces along rows, or in blocks of rows";

  void getDependentDialects(mlir::DialectRegistry& registry) const override {
    registry.insert<kernel::KernelDialect>();
  }

  void runOnOperation() override { getOperation().walk(Split); }
};

}  // namespace
}  // namespace lithe::fusion

std::unique_ptr<mlir::Pass> lithe::CreateSplitReductionsPass() {
  return std::make_unique<fusion::SplitReductionsPass>();
}
