// Turns each matmul into a product on strided operands.
//
// Expects: gradients expanded.
// Ensures: transposes, slices and broadcasts of an operand, and a transpose of
// the result, are strides. A matrix that a loop multiplies by on every trip is
// packed once, before the loop. Transposes of a convolution's kernel, and of
// its gradient, are strides too.

#include "compiler/lowering/convolutions.h"
#include "compiler/lowering/large_trips.h"
#include "compiler/lowering/strided_view.h"
#include "compiler/passes.h"
#include "dialects/kernel/ops.h"
#include "dialects/lithe/emitter.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

namespace lithe::fusion {
namespace {

// The outermost loop around `op` that `value` is defined outside of.
mlir::Operation* OutermostLoopWithout(mlir::Value value, mlir::Operation* op) {
  mlir::Operation* loop = nullptr;
  for (; op->getBlock() != value.getParentBlock(); op = op->getParentOp()) {
    if (mlir::isa<ir::Loop>(op->getParentOp()) &&
        !lowering::HasLargeTrips(op->getParentOp())) {
      loop = op->getParentOp();
    }
  }
  return loop;
}

// A static view is in bounds even if the loop, and its checks, never run.
bool IsStaticMatrix(const StridedView& view) {
  auto all_static = [](llvm::ArrayRef<ir::Size> sizes) {
    return llvm::all_of(sizes, std::mem_fn(&ir::Size::IsStatic));
  };
  return view.shape.size() == 2 && all_static(view.shape) &&
         all_static(view.Layout()) && all_static(ir::ShapeOf(view.base));
}

// Batching leaves these for the terms of a product that rounds.
bool HasSingleElements(ir::MatmulOp matmul) {
  return matmul.getRounds() && ir::ShapeOf(matmul.getLhs()).back() == 1 &&
         ir::Product(ir::ShapeOf(matmul).take_back(2)) == 1;
}

void Lower(ir::MatmulOp matmul) {
  if (HasSingleElements(matmul)) {
    ir::Emitter emit(matmul);
    const mlir::Value lhs = emit.RoundToBFloat16(matmul.getLhs());
    matmul.replaceAllUsesWith(
        emit.Mul(lhs, emit.RoundToBFloat16(matmul.getRhs())));
    return matmul.erase();
  }
  StridedView lhs = StridedView::Trace(matmul.getLhs());
  StridedView rhs = StridedView::Trace(matmul.getRhs());
  mlir::Value replaced = matmul;
  StridedView result = StridedView::Whole(replaced);
  int64_t rank = ir::TypeOf(matmul).Rank();

  auto transpose = matmul->hasOneUse()
                       ? mlir::dyn_cast<ir::TransposeOp>(*matmul->user_begin())
                       : nullptr;
  if (transpose && transpose.getPermutation().back() >= rank - 2) {
    replaced = transpose;
    result = StridedView::Whole(replaced);
    result.Permute(mlir::invertPermutationVector(transpose.getPermutation()));
    // The columns of a result must be adjacent.
    if (transpose.getPermutation().back() == rank - 2) {
      auto swapped = llvm::to_vector(llvm::seq(rank));
      std::swap(swapped[rank - 2], swapped[rank - 1]);
      std::swap(lhs, rhs);
      for (StridedView* view : {&lhs, &rhs, &result}) view->Permute(swapped);
    }
  }

  ir::Emitter emit(matmul);
  mlir::Operation* loop = OutermostLoopWithout(rhs.base, matmul);
  bool packed = loop != nullptr && IsStaticMatrix(rhs);
  if (packed) {
    mlir::OpBuilder::InsertionGuard guard(emit);
    emit.setInsertionPoint(loop);
    rhs = StridedView::Whole(
        kernel::PackOp::create(emit, ir::TypeOf(matmul).WithShape(rhs.shape),
                               rhs.base, rhs.Layout(), matmul.getRounds()));
  }
  ir::Shape dims = result.shape;
  dims.push_back(lhs.shape.back());
  auto product = kernel::ProductOp::create(
      emit, replaced.getType(), lhs.base, rhs.base, dims, lhs.Layout(),
      rhs.Layout(), result.Layout(), packed);
  product.setRounds(matmul.getRounds());
  product.setRhsIsRounded(packed && matmul.getRounds());
  replaced.replaceAllUsesWith(product);
  if (replaced != matmul) transpose.erase();
  matmul.erase();
}

struct LowerProductsPass : NamedPass<LowerProductsPass> {
  static constexpr char kName[] = "lithe-lower-products";
  static constexpr char kSummary[] = "Gives products strided, packed operands";

  void getDependentDialects(mlir::DialectRegistry& registry) const override {
    registry.insert<kernel::KernelDialect>();
  }

  void runOnOperation() override {
    lowering::FoldKernelViews(getOperation());
    llvm::SmallVector<ir::MatmulOp> matmuls;
    getOperation().walk([&](ir::MatmulOp op) { matmuls.push_back(op); });
    llvm::for_each(matmuls, Lower);
  }
};

}  // namespace
}  // namespace lithe::fusion

std::unique_ptr<mlir::Pass> lithe::CreateLowerProductsPass() {
  return std::make_unique<fusion::LowerProductsPass>();
}
