// A convolution joins its taps into *patches*, a row for each window, and
// multiplies those by the kernel. Groups are the batch of that product.

#include "compiler/formulas/windows.h"

namespace lithe::formulas {
namespace {

using internal::Join;
using ir::Shape;
using ir::ShapeOf;
using ir::Size;
using llvm::ArrayRef;
using mlir::Value;

class Convolution {
 public:
  template <typename Op>
  Convolution(ir::Emitter& emit, Op op, Value output)
      : emit_(emit),
        taps_(emit, op, output),
        input_(op.getInput()),
        kernel_(op.getKernel()),
        groups_(op.getGroups()),
        channels_(ShapeOf(kernel_).drop_back().back()),
        filters_(Size::FloorDiv(ShapeOf(kernel_).back(), groups_)),
        windows_(ir::Product(taps_.output_dims())),
        depth_(channels_ * taps_.count()) {}

  Value Output() const {
    const Value patches = Patches();
    return FromMatrices(emit_.Matmul(patches, Weights()),
                        Join(taps_.output_dims(), {ShapeOf(kernel_).back()}));
  }

  ValueList Cotangents(Value cotangent) const {
    const Value g = Matrices(cotangent, windows_, filters_);
    const Value of_patches =
        FromMatrices(emit_.Matmul(g, emit_.TransposeMatrices(Weights())),
                     Grouped(taps_.output_dims(), depth_));
    const Value of_weights =
        emit_.Matmul(emit_.TransposeMatrices(Patches()), g);
    ValueList taps;
    for (int64_t tap : llvm::seq(taps_.count())) {
      taps.push_back(emit_.Slice(of_patches, ShapeOf(of_patches).size() - 1,
                                 channels_ * tap, channels_));
    }
    return {emit_.Reshape(taps_.PutBack(taps), ShapeOf(input_)),
            FromMatrices(of_weights, ShapeOf(kernel_))};
  }

 private:
  // A single group gets no axis.
  Shape Grouped(ArrayRef<Size> leading, const Size& last) const {
    return groups_ == 1 ? Join(leading, {last})
                        : Join(leading, {groups_, last});
  }

  // Between the elements of [rows, groups, columns] and a matrix for each
  // group.
  Value Matrices(Value x, const Size& rows, const Size& columns) const {
    return GroupsFirst(emit_.Reshape(x, Grouped(rows, columns)));
  }
  Value FromMatrices(Value matrices, ArrayRef<Size> shape) const {
    return emit_.Reshape(GroupsFirst(matrices), shape);
  }
  Value GroupsFirst(Value x) const {
    return groups_ == 1 ? x : emit_.Transpose(x, {1, 0, 2});
  }

  Value Weights() const { return Matrices(kernel_, depth_, filters_); }

  Value Patches() const {
    const Shape shape = Grouped(taps_.input_dims(), channels_);
    const ValueList taps = taps_.Take(emit_.Reshape(input_, shape));
    return Matrices(emit_.Concat(taps, shape.size() - 1), windows_, depth_);
  }

  ir::Emitter& emit_;
  Taps taps_;
  Value input_;
  Value kernel_;
  int64_t groups_;
  Size channels_;  // Of one group.
  Size filters_;   // Of one group.
  Size windows_;
  Size depth_;  // The length of a patch.
};

}  // namespace

ValueList Expand(ir::Emitter& emit, ir::ConvOp op) {
  return {Convolution(emit, op, op).Output()};
}

ValueList Expand(ir::Emitter& emit, ir::ConvGradOp op) {
  return Convolution(emit, op, op.getCotangent()).Cotangents(op.getCotangent());
}

}  // namespace lithe::formulas
