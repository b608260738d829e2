// What the reference cases do not reach, on dense values.

#include <cmath>

#include "tests/ops/evaluate.h"

namespace lithe::harness {
namespace {

class DenseOps : public OpTest {};
LITHE_ON_BOTH_BACKENDS(DenseOps);

const Tensor kMatrix = F32({{1, 2, 3}, {4, 5, 6}});
const Tensor kFive = I32({0, 1, 2, 3, 4});

TEST_P(DenseOps, SizesFillAndCast) {
  EXPECT_EQ(Show({kMatrix}, FORMULA(Full({x.dim(0)}, x.dim(1), kFloat32))),
            "[3, 3]");
  EXPECT_EQ(Show({kMatrix}, FORMULA(Cast(ElementCount(x), kFloat64) / 4)),
            "1.5");
  EXPECT_EQ(Show({kMatrix}, FORMULA(x[0] / x.dim(0))), "[0.5, 1, 1.5]");
  EXPECT_EQ(Show({kMatrix}, FORMULA(OnesLike(x[0], kBool))),
            "[true, true, true]");
  EXPECT_EQ(Show({kMatrix}, FORMULA(x.dim(0) < x.dim(1) && !(x.dim(0) == 1))),
            "true");
}

TEST_P(DenseOps, RangesOfSizesAndFloats) {
  EXPECT_EQ(Show({kFive}, FORMULA(Range(x.dim(0)) + Cast(x, kInt64))),
            "[0, 2, 4, 6, 8]");
  EXPECT_EQ(Show({kFive}, FORMULA(Range(x.dim(0), 0, -2))), "[5, 3, 1]");
  EXPECT_EQ(Show({kFive}, FORMULA(Range(x[4], x[1]))), "[]");
  EXPECT_EQ(Show({kMatrix}, FORMULA(Range(0, x[{0, 0}], 0.25))),
            "[0, 0.25, 0.5, 0.75]");
}

TEST_P(DenseOps, TracedIndicesAndBounds) {
  EXPECT_EQ(Show({kMatrix, I32(-1)}, FORMULA(x[{Slice(), y}])), "[3, 6]");
  EXPECT_EQ(Show({kFive, I32(2)}, FORMULA(x[Slice(ToSize(y), 99)])),
            "[2, 3, 4]");
  EXPECT_EQ(Show({kFive, I32(1)}, FORMULA(x[Slice({}, ToSize(y) - 3)])),
            "[0, 1, 2]");
  EXPECT_EQ(Show({kFive}, FORMULA(x[x.dim(0) - 2])), "3");
  EXPECT_EQ(Show({kFive}, FORMULA(x[Slice(7, 9)])), "[]");
  EXPECT_EQ(Show({kFive}, FORMULA(x[Slice(-9, {}, -1)])), "[]");
}

TEST_P(DenseOps, NeighbouringSlicesNeedNoCheck) {
  Function differences = Traced({TensorSpec(kInt32, {None})}, [](Expr x) {
    Expr later = x[Slice(1, {})];
    Expr earlier = x[Slice({}, -1)];
    EXPECT_TRUE(ProvablyEqual(later.dim(0), earlier.dim(0)));
    return later - earlier;
  });
  EXPECT_TRUE(Gives(differences, {I32({1, 4, 9})}, {I32({3, 5})}));
  EXPECT_TRUE(Gives(differences, {I32({})}, {I32({})}));
}

TEST_P(DenseOps, ProductsOfIntegersAndVectors) {
  EXPECT_EQ(Show({I32({{1, 2}, {3, 4}})}, FORMULA(Matmul(x, x))),
            "[[7, 10], [15, 22]]");
  EXPECT_EQ(Show({kMatrix}, FORMULA(Matmul(x, x[0]))), "[14, 32]");
  EXPECT_EQ(Show({kMatrix}, FORMULA(Matmul(x[0], x[1]))), "32");
  EXPECT_EQ(Show({kMatrix, F32({1, 10})}, FORMULA(Matmul(y, Stack({x, -x})))),
            "[[41, 52, 63], [-41, -52, -63]]");
}

TEST_P(DenseOps, EinsumForms) {
  const Tensor square = F32({{1, 2}, {3, 4}});
  EXPECT_EQ(Show({square}, FORMULA(Einsum("ii", {x}))), "5");
  EXPECT_EQ(Show({square}, FORMULA(Einsum("ii->i", {x}))), "[1, 4]");
  EXPECT_EQ(Show({square}, FORMULA(Einsum("ji", {x}))), "[[1, 3], [2, 4]]");
  EXPECT_EQ(Show({square}, FORMULA(Einsum("ij, jk, kl -> il", {x, x, x}))),
            "[[37, 54], [81, 118]]");
  EXPECT_EQ(Show({kMatrix, F32({{1, 0, 1}})},
                 FORMULA(Einsum("...d,...d->...", {x, y}))),
            "[4, 10]");
}

TEST_P(DenseOps, GatherInBatchesPastOtherAxes) {
  const Tensor cube = I32({{{0, 1, 2}, {3, 4, 5}}, {{6, 7, 8}, {9, 10, 11}}});
  EXPECT_EQ(Show({cube, I32({{2, 0}, {1, 1}})},
                 FORMULA(Gather(x, y, {.axis = 2, .batch_dims = 1}))),
            "[[[2, 0], [5, 3]], [[7, 7], [10, 10]]]");
}

TEST_P(DenseOps, ExtremesAndNan) {
  EXPECT_EQ(Show({F32({1, NAN, 9, NAN})}, FORMULA(ArgMax(x))), "1");
  EXPECT_EQ(Show({I32({3, 1, 1})}, FORMULA(ArgMin(x))), "1");
  EXPECT_EQ(
      Show({I32({3, 1, 2}), I32({1, 1, 0})}, FORMULA(SegmentMin(x, y, 2))),
      "[2, 1]");
}

TEST_P(DenseOps, SoftmaxOfNothingIsZeroWithZeroGradient) {
  const Tensor logits = F32({{-INFINITY, -INFINITY}, {0, -INFINITY}});
  EXPECT_EQ(Show({logits}, FORMULA(Softmax(x))), "[[0, 0], [1, 0]]");
  EXPECT_EQ(Show({logits}, FORMULA(Abs(Gradient(Square(Softmax(x) + 1), x)))),
            "[[0, 0], [0, 0]]");
  EXPECT_EQ(Show({logits}, FORMULA(ReduceLogSumExp(x, 1))), "[-inf, 0]");
  EXPECT_EQ(Show({logits}, FORMULA(Gradient(ReduceLogSumExp(x, 1), x))),
            "[[0, 0], [1, 0]]");
  EXPECT_EQ(
      Show({logits, F32({1, 0})}, FORMULA(Abs(SoftmaxCrossEntropy(y, x[1])))),
      "0");
}

TEST_P(DenseOps, EmptyInput) {
  auto type = [&](const Tensor& x, const Formula& formula) {
    std::string found = Must(Evaluate({x}, formula)).TypeString();
    EXPECT_EQ(Must(Evaluate({x}, formula, true)).TypeString(), found);
    return found;
  };
  const Tensor no_rows = HostZeros({0, 3});
  EXPECT_EQ(Show({no_rows}, FORMULA(ReduceMean(x, 0))), "[nan, nan, nan]");
  EXPECT_EQ(Show({no_rows}, FORMULA(ReduceMin(x))), "inf");
  EXPECT_EQ(type(no_rows, FORMULA(ArgMax(x))), "i64[0]");
  EXPECT_EQ(type(no_rows, FORMULA(Softmax(x, 0))), "f32[0, 3]");
  EXPECT_EQ(type(no_rows, FORMULA(TopK(x, 2).values)), "f32[0, 2]");
  EXPECT_EQ(type(no_rows, FORMULA(Reverse(x, {0, 1}))), "f32[0, 3]");
  EXPECT_EQ(type(no_rows, FORMULA(BooleanMask(x, x > 0))), "f32[0]");
  EXPECT_EQ(type(no_rows, FORMULA(Reshape(x, {x.dim(0), -1, 1}))),
            "f32[0, 3, 1]");
  const Tensor no_steps = HostZeros({2, 0, 3});
  EXPECT_EQ(type(no_steps,
                 FORMULA(Conv(x, Ones({3, 3, 4}),
                              {.strides = {2}, .padding = Padding::kSame}))),
            "f32[2, 0, 4]");
  EXPECT_EQ(type(no_steps, FORMULA(MaxPool(
                               x, {.window = {2}, .padding = Padding::kSame}))),
            "f32[2, 0, 3]");
}

// Beside the column, the kernel divides lanes that it did not load.
TEST_P(DenseOps, PaddingHidesADivisionOfNothing) {
  const Tensor ones = Must(Tensor::Ones(kFloat32, {2, 5}));
  EXPECT_EQ(Show({ones, F32({{6}}), F32({{3}})},
                 FORMULA(x + Pad(BroadcastTo(y / z, {x.dim(0), 1}),
                                 {{0, 0}, {2, x.dim(1) - 3}}))),
            "[[1, 1, 3, 1, 1], [1, 1, 3, 1, 1]]");
}

// A running float32 total of these terms is off by 1 part in 1,000.
constexpr int64_t kTerms = 100'003;

TEST_P(DenseOps, LongSumsStayAccurate) {
  auto expect_sums = [&](const Value& x, const Formula& formula,
                         int64_t terms = kTerms,
                         Location loc = Location::current()) {
    const double exact = double{0.1f} * static_cast<double>(terms);
    const Tensor sums = *Must(Evaluate({x}, formula)).tensor();
    EXPECT_THAT(
        sums.ToVector<double>(),
        testing::AllOf(testing::Not(testing::IsEmpty()),
                       testing::Each(testing::DoubleNear(exact, 1e-6 * exact))))
        << Here(loc);
  };
  auto tenths = [](ShapeView shape) { return Must(Tensor::Full(shape, 0.1f)); };
  expect_sums(tenths({2, 10 * kTerms}), FORMULA(ReduceSum(x, 1)), 10 * kTerms);
  expect_sums(tenths({kTerms, 3}), FORMULA(Cumsum(x, 0)[-1]));
  auto zeros = [](const Expr& x) { return Zeros({x.dim(0)}, kInt32); };
  for (int64_t width : {1, 19}) {
    const Tensor rows = tenths({kTerms, width});
    expect_sums(tenths({2, kTerms, width}), FORMULA(ReduceSum(x, 1)));
    expect_sums(rows, FORMULA(SegmentSum(x, zeros(x), 1)));
    expect_sums(Must(RaggedTensor::FromSplits(rows, I32({0, kTerms}))),
                FORMULA(ReduceSum(x, 1)));
  }
}

TEST_P(DenseOps, OwnGradientsCanBeDifferentiatedAgain) {
  const Tensor logits = F64({{0.3, -1.2, 0.8}, {-0.5, 2.0, 0.1}});
  const Tensor labels = F64({{0.2, 0.5, 0.9}, {0, 1, 0}});
  ExpectDerivatives({logits}, FORMULA(Relu(x) + Elu(x) * Softplus(x)));
  ExpectDerivatives({logits}, FORMULA(Softmax(x) + LogSoftmax(x, 0)));
  ExpectDerivatives({logits}, FORMULA(ReduceLogSumExp(x, 1)));
  ExpectDerivatives({logits, labels}, FORMULA(SoftmaxCrossEntropy(y * x, x)));
  ExpectDerivatives({logits, labels}, FORMULA(SigmoidCrossEntropy(y * x, x)));
  ExpectDerivatives({logits, I32({2, 0})},
                    FORMULA(SparseSoftmaxCrossEntropy(y, x)));
}

}  // namespace
}  // namespace lithe::harness
