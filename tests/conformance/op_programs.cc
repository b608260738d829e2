// The programs of the `ops` and `ragged` families.

#include <stdexcept>

#include "lithe/nn_ops.h"
#include "lithe/ops.h"
#include "lithe/ragged_ops.h"
#include "tests/conformance/registry.h"

namespace lithe::conformance {
namespace {

using In = const Inputs&;
using Attrs = const Attribute&;

Program Unary(Expr (*op)(const Operand&)) {
  return [op](In in, Attrs) { return op(in[0]); };
}

Program Binary(Expr (*op)(const Operand&, const Operand&)) {
  return [op](In in, Attrs) { return op(in[0], in[1]); };
}

Program Ternary(Expr (*op)(const Operand&, const Operand&, const Operand&)) {
  return [op](In in, Attrs) { return op(in[0], in[1], in[2]); };
}

Program OnAxis(Expr (*op)(const Operand&, int)) {
  return [op](In in, Attrs attrs) { return op(in[0], attrs["axis"].Int()); };
}

Program Reduction(Expr (*op)(const Operand&, const Axes&,
                             const ReduceOptions&)) {
  return [op](In in, Attrs attrs) {
    Axes axes;
    if (!attrs["axes"].IsNull()) axes = attrs["axes"].Ints<int>();
    return op(in[0], axes, {.keepdims = attrs["keepdims"].Bool()});
  };
}

Program BySegment(Expr (*op)(const Operand&, const Operand&, const SizeExpr&)) {
  return [op](In in, Attrs attrs) {
    return op(in[0], in[1], attrs["num_segments"].Int());
  };
}

std::optional<SizeExpr> OptionalSize(Attrs size) {
  if (size.IsNull()) return std::nullopt;
  return size.Int();
}

Expr ReshapeProgram(In in, Attrs attrs) {
  ShapeExpr shape;
  for (const Attribute& dim : attrs["shape"].Items()) {
    // "dim2" is the input's size on axis 2.
    shape.push_back(dim.IsString()
                        ? in[0].dim(std::stoi(dim.String().substr(3)))
                        : dim.Int());
  }
  return Reshape(in[0], shape);
}

Expr SliceProgram(In in, Attrs attrs) {
  std::vector<Subscript> subscripts;
  for (const Attribute& slice : attrs["slices"].Items()) {
    if (!slice.IsList()) {
      subscripts.push_back(SizeExpr(slice.Int()));
      continue;
    }
    std::vector<Attribute> parts = slice.Items();
    subscripts.push_back(Slice(OptionalSize(parts.at(0)),
                               OptionalSize(parts.at(1)),
                               parts.at(2).IsNull() ? 1 : parts[2].Int()));
  }
  return in[0][subscripts];
}

Programs Elementwise() {
  return {
      {"negative", Unary(Negative)},
      {"abs", Unary(Abs)},
      {"sign", Unary(Sign)},
      {"square", Unary(Square)},
      {"sqrt", Unary(Sqrt)},
      {"rsqrt", Unary(Rsqrt)},
      {"exp", Unary(Exp)},
      {"expm1", Unary(Expm1)},
      {"log", Unary(Log)},
      {"log1p", Unary(Log1p)},
      {"sin", Unary(Sin)},
      {"cos", Unary(Cos)},
      {"tanh", Unary(Tanh)},
      {"erf", Unary(Erf)},
      {"floor", Unary(Floor)},
      {"ceil", Unary(Ceil)},
      {"round", Unary(Round)},
      {"is_nan", Unary(IsNan)},
      {"is_finite", Unary(IsFinite)},
      {"sigmoid", Unary(Sigmoid)},
      {"logical_not", Unary(LogicalNot)},
      {"add", Binary(Add)},
      {"subtract", Binary(Subtract)},
      {"multiply", Binary(Multiply)},
      {"divide", Binary(Divide)},
      {"pow", Binary(Pow)},
      {"maximum", Binary(Maximum)},
      {"minimum", Binary(Minimum)},
      {"floor_div", Binary(FloorDiv)},
      {"floor_mod", Binary(FloorMod)},
      {"equal", Binary(Equal)},
      {"not_equal", Binary(NotEqual)},
      {"less", Binary(Less)},
      {"less_equal", Binary(LessEqual)},
      {"greater", Binary(Greater)},
      {"greater_equal", Binary(GreaterEqual)},
      {"logical_and", Binary(LogicalAnd)},
      {"logical_or", Binary(LogicalOr)},
      {"select", Ternary(Select)},
      {"clip",
       [](In in, Attrs attrs) {
         return Clip(in[0], attrs["low"].Float(), attrs["high"].Float());
       }},
      {"cast",
       [](In in, Attrs attrs) { return Cast(in[0], attrs["dtype"].Type()); }},
  };
}

Programs ReductionsAndProducts() {
  return {
      {"reduce_sum", Reduction(ReduceSum)},
      {"reduce_mean", Reduction(ReduceMean)},
      {"reduce_max", Reduction(ReduceMax)},
      {"reduce_min", Reduction(ReduceMin)},
      {"reduce_prod", Reduction(ReduceProd)},
      {"reduce_any", Reduction(ReduceAny)},
      {"reduce_all", Reduction(ReduceAll)},
      {"reduce_logsumexp", Reduction(ReduceLogSumExp)},
      {"reduce_variance", Reduction(ReduceVariance)},
      {"argmax", OnAxis(ArgMax)},
      {"segment_sum", BySegment(SegmentSum)},
      {"segment_mean", BySegment(SegmentMean)},
      {"segment_max", BySegment(SegmentMax)},
      {"cumsum",
       [](In in, Attrs attrs) {
         return Cumsum(in[0], attrs["axis"].Int(),
                       {.exclusive = attrs["exclusive"].Bool(),
                        .reverse = attrs["reverse"].Bool()});
       }},
      {"top_k",
       [](In in, Attrs attrs) {
         TopKResult top = TopK(in[0], attrs["k"].Int());
         return std::vector{top.values, top.indices};
       }},
      {"matmul",
       [](In in, Attrs attrs) {
         return Matmul(in[0], in[1],
                       {.transpose_a = attrs["transpose_a"].Bool(),
                        .transpose_b = attrs["transpose_b"].Bool()});
       }},
      {"einsum",
       [](In in, Attrs attrs) {
         return Einsum(attrs["equation"].String(), in.All());
       }},
  };
}

Programs Layout() {
  return {
      {"reshape", ReshapeProgram},
      {"strided_slice", SliceProgram},
      {"expand_dims", OnAxis(ExpandDims)},
      {"squeeze", OnAxis(Squeeze)},
      {"broadcast_like", Binary(BroadcastLike)},
      {"transpose",
       [](In in, Attrs attrs) {
         return Transpose(in[0], attrs["perm"].Ints<int>());
       }},
      {"concat",
       [](In in, Attrs attrs) {
         return Concat(in.All(), attrs["axis"].Int());
       }},
      {"stack",
       [](In in, Attrs attrs) { return Stack(in.All(), attrs["axis"].Int()); }},
      {"split",
       [](In in, Attrs attrs) {
         return Split(in[0], attrs["sizes"].Ints<SizeExpr>(),
                      attrs["axis"].Int());
       }},
      {"tile",
       [](In in, Attrs attrs) {
         return Tile(in[0], attrs["multiples"].Ints<SizeExpr>());
       }},
      {"reverse",
       [](In in, Attrs attrs) {
         return Reverse(in[0], attrs["axes"].Ints<int>());
       }},
      {"band_part",
       [](In in, Attrs attrs) {
         return BandPart(in[0], attrs["lower"].Int(), attrs["upper"].Int());
       }},
  };
}

Programs Indices() {
  return {
      {"scatter_add", Ternary(ScatterAdd)},
      {"range", Ternary(Range)},
      {"boolean_mask", Binary(BooleanMask)},
      {"gather",
       [](In in, Attrs attrs) {
         return Gather(in[0], in[1],
                       {.axis = attrs["axis"].Int(),
                        .batch_dims = attrs["batch_dims"].Int()});
       }},
      {"one_hot",
       [](In in, Attrs attrs) {
         return OneHot(in[0], attrs["depth"].Int(), kFloat32,
                       {.zeros_out_of_range = true});
       }},
      {"sequence_mask",
       [](In in, Attrs attrs) {
         return SequenceMask(in[0], OptionalSize(attrs["maxlen"]));
       }},
  };
}

Programs Neural() {
  return {
      {"softplus", Unary(Softplus)},
      {"relu", Unary(Relu)},
      {"elu", Unary(Elu)},
      {"silu", Unary(Silu)},
      {"softmax", OnAxis(Softmax)},
      {"log_softmax", OnAxis(LogSoftmax)},
      {"softmax_cross_entropy", Binary(SoftmaxCrossEntropy)},
      {"sparse_softmax_cross_entropy", Binary(SparseSoftmaxCrossEntropy)},
      {"sigmoid_cross_entropy", Binary(SigmoidCrossEntropy)},
      {"leaky_relu",
       [](In in, Attrs attrs) {
         return LeakyRelu(in[0], attrs["alpha"].Float());
       }},
      {"gelu",
       [](In in, Attrs attrs) {
         return Gelu(in[0], {.approximate = attrs["approximate"].Bool()});
       }},
      {"conv1d",
       [](In in, Attrs attrs) {
         return Conv(in[0], in[1],
                     {.strides = {attrs["stride"].Int()},
                      .dilations = {attrs["dilation"].Int()},
                      .padding = attrs["padding"].PaddingKind()});
       }},
      {"conv2d",
       [](In in, Attrs attrs) {
         return Conv(in[0], in[1],
                     {.strides = attrs["strides"].Ints(),
                      .dilations = attrs["dilations"].Ints(),
                      .padding = attrs["padding"].PaddingKind()});
       }},
  };
}

Programs RaggedRows() {
  return {
      {"ragged_from_row_lengths", Binary(RaggedFromLengths)},
      {"ragged_from_dense", Binary(RaggedFromPadded)},
      {"ragged_to_dense",
       [](In in, Attrs attrs) {
         return ToPadded(in[0], attrs["value"].Float());
       }},
      {"ragged_row_lengths",
       [](In in, Attrs) {
         Outcome outcome = RowLengths(in[0]);
         outcome.any_integer_width = true;
         return outcome;
       }},
  };
}

const Registration kRegistrations[] = {
    Registration(Elementwise()), Registration(ReductionsAndProducts()),
    Registration(Layout()),      Registration(Indices()),
    Registration(Neural()),      Registration(RaggedRows())};

}  // namespace
}  // namespace lithe::conformance
