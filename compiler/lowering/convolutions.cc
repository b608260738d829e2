#include "compiler/lowering/convolutions.h"

#include "compiler/lowering/strided_view.h"
#include "dialects/lithe/emitter.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "runtime/routines/optional.h"

namespace lithe::lowering {
namespace {

using fusion::StridedView;
using ir::Shape;
using ir::ShapeOf;
using ir::Size;
using mlir::Value;

// runtime/convolutions/routines.cc says what these take.
constexpr llvm::StringLiteral kOutput = "conv";
constexpr llvm::StringLiteral kInputGradient = "conv_input_grad";
constexpr llvm::StringLiteral kKernelGradient = "conv_kernel_grad";

// `[all but the last, last]`
Shape AsMatrix(llvm::ArrayRef<Size> shape) {
  return {ir::Product(shape.drop_back()), shape.back()};
}

// `[taps, channels, filters]`
Shape ByTaps(llvm::ArrayRef<Size> kernel) {
  return {ir::Product(kernel.drop_back(2)), kernel.drop_back().back(),
          kernel.back()};
}

class Convolution {
 public:
  // `output` has the shape of the forward op's result.
  template <typename Op>
  Convolution(Op op, Value output)
      : emit_(op),
        input_(op.getInput()),
        kernel_(op.getKernel()),
        output_(output),
        splits_(op.getSplits()),
        rounds_(op.getRounds()),
        weights_(ByTaps(ShapeOf(kernel_))),
        filters_(Size::FloorDiv(weights_[2], op.getGroups())) {
    const int64_t groups = op.getGroups();
    parameters_ = {groups, weights_[1], filters_, op.getSame() ? 1 : 0,
                   std::ssize(op.getWindow())};
    for (auto [i, window] : llvm::enumerate(op.getWindow())) {
      parameters_.append({window, op.getStrides()[i], op.getDilations()[i],
                          op.getPadding()[2 * i]});
    }
    is_pointwise_ =
        groups == 1 && weights_[0] == 1 &&
        llvm::all_of(op.getStrides(), [](int64_t it) { return it == 1; }) &&
        llvm::all_of(op.getPadding(), [](int64_t it) { return it == 0; }) &&
        ShapeOf(input_).drop_back() == ShapeOf(output).drop_back();
  }

  Value Output() {
    if (is_pointwise_) {
      const Value rows = Matrix(input_);
      return Matmul(rows, Matrix(kernel_), output_);
    }
    return WithKernel(kOutput, input_, output_, weights_[1]);
  }

  Value InputGradient() {
    if (is_pointwise_) {
      const Value rows = Matrix(output_);
      return Matmul(rows, emit_.TransposeMatrices(Matrix(kernel_)), input_);
    }
    return WithKernel(kInputGradient, output_, input_, filters_);
  }

  Value KernelGradient() {
    if (is_pointwise_) {
      const Value columns = emit_.TransposeMatrices(Matrix(input_));
      return Matmul(columns, Matrix(output_), kernel_);
    }
    // A single column takes no epilogue.
    const Shape dims = {ir::Product(weights_), 1,
                        AsMatrix(ShapeOf(output_))[0]};
    return Product(kKernelGradient, kernel_.getType(), input_, output_, dims,
                   {}, WholeLayout());
  }

 private:
  Value Matrix(Value x) { return emit_.Reshape(x, AsMatrix(ShapeOf(x))); }

  Value Matmul(Value lhs, Value rhs, Value like) {
    return emit_.Reshape(emit_.Matmul(lhs, rhs, rounds_), ShapeOf(like));
  }

  Shape WholeLayout() const {
    return {0, weights_[1] * weights_[2], weights_[2], 1};
  }

  Value WithKernel(llvm::StringRef routine, Value source, Value like,
                   const Size& depth) {
    Shape dims = AsMatrix(ShapeOf(like));
    dims.push_back(weights_[0] * depth);
    return Product(routine, like.getType(), source,
                   emit_.Reshape(kernel_, weights_), dims, WholeLayout(), {});
  }

  Value Product(llvm::StringRef routine, mlir::Type type, Value lhs, Value rhs,
                const Shape& dims, const Shape& rhs_layout,
                const Shape& result_layout) {
    core::routines::LinkConvolutions();
    return kernel::ProductOp::create(
        emit_, type, lhs, rhs, splits_, dims, Shape(), rhs_layout,
        result_layout, /*packed=*/false, emit_.getStringAttr(routine),
        ir::SizesAttr::get(emit_.getContext(), parameters_), rounds_);
  }

  ir::Emitter emit_;
  Value input_;
  Value kernel_;
  Value output_;
  mlir::ValueRange splits_;
  bool rounds_;
  Shape weights_;
  Size filters_;  // Of one group.
  Shape parameters_;
  bool is_pointwise_;
};

void FoldResultTranspose(kernel::ProductOp product) {
  if (!product->hasOneUse()) return;
  auto transpose = mlir::dyn_cast<ir::TransposeOp>(*product->user_begin());
  if (!transpose) return;
  StridedView view = StridedView::Whole(transpose);
  view.Permute(mlir::invertPermutationVector(transpose.getPermutation()));
  if (!view.Reshape(ByTaps(ShapeOf(product)))) return;
  product.setResultLayout(view.Layout());
  product.getResult().setType(transpose.getType());
  transpose.replaceAllUsesWith(product.getResult());
  transpose.erase();
}

// The gradient of a pointwise kernel is a matrix among axes of size one. Moves
// a transpose that swaps its two axes next to the matmul, which absorbs it.
void TransposeMatmul(ir::TransposeOp transpose) {
  auto reshape = transpose.getInput().getDefiningOp<ir::ReshapeOp>();
  if (!reshape || !reshape->hasOneUse()) return;
  auto matmul = reshape.getInput().getDefiningOp<ir::MatmulOp>();
  const llvm::ArrayRef<Size> shape = ShapeOf(reshape);
  if (!matmul || !matmul->hasOneUse() || ShapeOf(matmul).size() != 2 ||
      shape.take_back(2) != ShapeOf(matmul) ||
      ir::Product(shape.drop_back(2)) != 1) {
    return;
  }
  const llvm::ArrayRef<int64_t> order = transpose.getPermutation();
  const int64_t last = std::ssize(order) - 1;
  if (llvm::find(order, last) > llvm::find(order, last - 1)) return;
  ir::Emitter emit(transpose);
  transpose.replaceAllUsesWith(
      emit.Reshape(emit.TransposeMatrices(matmul), ShapeOf(transpose)));
  transpose.erase();
  reshape.erase();
}

}  // namespace

bool LowerConvolution(mlir::Operation* op) {
  if (auto conv = mlir::dyn_cast<ir::ConvOp>(op)) {
    conv.replaceAllUsesWith(Convolution(conv, conv).Output());
  } else if (auto grad = mlir::dyn_cast<ir::ConvGradOp>(op)) {
    Convolution convolution(grad, grad.getCotangent());
    // The input may die with this one, and so make room for its own gradient.
    grad.getResult(1).replaceAllUsesWith(convolution.KernelGradient());
    grad.getResult(0).replaceAllUsesWith(convolution.InputGradient());
  } else {
    return false;
  }
  op->erase();
  return true;
}

void FoldKernelViews(mlir::func::FuncOp function) {
  function.walk(TransposeMatmul);
  llvm::SmallVector<kernel::ProductOp> products;
  function.walk([&](kernel::ProductOp it) { products.push_back(it); });
  for (kernel::ProductOp product : products) {
    const llvm::StringRef routine = product.getRoutine().value_or("");
    if (routine == kKernelGradient) FoldResultTranspose(product);
    if (routine != kOutput && routine != kInputGradient) continue;
    const StridedView view = StridedView::Trace(product.getRhs());
    product.getRhsMutable().assign(view.base);
    product.setRhsLayout(view.Layout());
  }
}

}  // namespace lithe::lowering
