// What the reference cases cannot show of the ops on images: sizes, edges and
// errors.

#include "lithe/image_ops.h"
#include "lithe/norm_ops.h"
#include "tests/ops/evaluate.h"

namespace lithe::harness {
namespace {

class Images : public OpTest {};
LITHE_ON_BOTH_BACKENDS(Images);

// Between a vector and one sequence of one channel.
Expr Signal(const Expr& x) { return Reshape(x, {1, x.dim(0), 1}); }
Expr Flat(const Expr& x) { return Reshape(x, {-1}); }

TEST_P(Images, PaddingRepeatsItsPattern) {
  const Tensor abc = I32({1, 2, 3});
  EXPECT_EQ(Show({abc}, FORMULA(Pad(x, {{2, 1}}, PadMode::kReflect))),
            "[3, 2, 1, 2, 3, 2]");
  EXPECT_EQ(Show({abc}, FORMULA(Pad(x, {{5, 0}}, PadMode::kReflect))),
            "[2, 1, 2, 3, 2, 1, 2, 3]");
  EXPECT_EQ(Show({abc}, FORMULA(Pad(x, {{2, 0}}, PadMode::kReplicate))),
            "[1, 1, 1, 2, 3]");
  EXPECT_EQ(Show({abc}, FORMULA(Pad(x, {{1, 2}}, PadMode::kCircular))),
            "[3, 1, 2, 3, 1, 2]");
  EXPECT_EQ(
      Show({abc}, FORMULA(Pad(x, {{0, x.dim(0) + 1}}, PadMode::kCircular))),
      "[1, 2, 3, 1, 2, 3, 1]");
  EXPECT_EQ(Show({I32({7})}, FORMULA(Pad(x, {{1, 1}}, PadMode::kReflect))),
            "[7, 7, 7]");
  EXPECT_EQ(
      Show({HostZeros({0})}, FORMULA(Pad(x, {{1, 1}}, PadMode::kReflect))),
      "[0, 0]");
}

TEST_P(Images, PadsEachRaggedRow) {
  const RaggedTensor rows =
      Must(RaggedTensor::FromList<int32_t>({{1, 2, 3}, {}, {4}}, 1));
  EXPECT_EQ(Show({rows}, FORMULA(Pad(x, {{0, 0}, {1, 1}}, 9))),
            "[[9, 1, 2, 3, 9], [9, 9], [9, 4, 9]]");
  EXPECT_EQ(Show({rows}, FORMULA(Pad(x, {{0, 0}, {1, 1}}, PadMode::kReflect))),
            "[[2, 1, 2, 3, 2], [0, 0], [4, 4, 4]]");
}

TEST_P(Images, PadsTheLastOfSeveralRaggedAxes) {
  const RaggedTensor rows = Must(
      RaggedTensor::FromList<int32_t>({{{1, 2}, {3}}, {}, {{}, {4, 5}}}, 2));
  EXPECT_EQ(Show({rows},
                 FORMULA(Pad(x, {{0, 0}, {0, 0}, {1, 0}}, PadMode::kCircular))),
            "[[[2, 1, 2], [3, 3]], [], [[0], [5, 4, 5]]]");
  EXPECT_TRUE(Refuses(
      {rows}, FORMULA(Pad(x, {{0, 0}, {1, 0}, {0, 0}}, PadMode::kCircular)),
      {"before the last ragged one"}));
}

TEST_P(Images, AnEmptyAxisGivesZeros) {
  EXPECT_EQ(Show({HostZeros({1, 0, 1})},
                 FORMULA(Flat(Resize(x, {2}) + AdaptiveMaxPool(x, {2}) +
                              AdaptiveAveragePool(x, {2}) +
                              GridSample(x, Zeros({1, 2, 1}))))),
            "[0, 0]");
  EXPECT_EQ(Show({HostZeros({1, 0, 1})},
                 FORMULA(Conv(ConvTranspose(ResizeBy(x, {1.7}), Ones({3, 1, 1}),
                                            {2, 1, Padding::kSame}),
                              Ones({3, 1, 1}),
                              {.padding = Padding::kSame,
                               .padding_mode = PadMode::kReflect}))),
            "[[]]");
}

TEST_P(Images, NamedPaddingMultipliesTheTransposedLength) {
  auto grown = [&](const Tensor& kernel, int stride, Padding padding) {
    return Show(
        {F32({1, 10}), kernel},
        FORMULA(Flat(ConvTranspose(Signal(x), Reshape(y, {kernel.size(), 1, 1}),
                                   {.strides = stride, .padding = padding}))));
  };
  EXPECT_EQ(grown(F32({1, 2, 3, 4}), 2, Padding::kSame), "[2, 13, 24, 30]");
  EXPECT_EQ(grown(F32({1, 2, 3, 4}), 2, Padding::kCausal), "[1, 2, 13, 24]");
  EXPECT_EQ(grown(F32({1, 2}), 3, Padding::kSame), "[1, 2, 0, 10, 20, 0]");
}

TEST_P(Images, NearestRoundsAsPyTorchDoes) {
  // In float32, 41 * (2 / 82) is just under 1.
  EXPECT_EQ(
      Show({F32({0, 1})}, FORMULA(ReduceSum(Resize(
                              Signal(x), {82}, {Interpolation::kNearest})))),
      "40");
  EXPECT_EQ(Show({F32({0, 1})},
                 FORMULA(Flat(ResizeBy(ExpandDims(Signal(x), 1), {1, 2.1},
                                       {Interpolation::kNearest})))),
            "[0, 0, 1, 1]");
}

TEST_P(Images, ResizingToTheSameSizeKeepsAnInfinityToItself) {
  for (const ResizeOptions& options :
       {ResizeOptions{}, ResizeOptions{.align_corners = true},
        ResizeOptions{.antialias = true},
        ResizeOptions{.interpolation = Interpolation::kBicubic}}) {
    // Only the call shows that the two lengths are equal.
    const Formula resized = [&](const std::vector<Expr>& in) {
      return Flat(Resize(Signal(in[0]), {ToSize(in[1])}, options));
    };
    EXPECT_EQ(
        Show({F32({1, INFINITY, 3}), Tensor::Scalar<int64_t>(3)}, resized),
        "[1, inf, 3]");
  }
}

TEST_P(Images, ZerosHaveAFiniteNormAndGradient) {
  EXPECT_EQ(Show({F32({0, 0})},
                 FORMULA(Gradient(L2Normalize(x, {.epsilon = 0.5}), x))),
            "[2, 2]");
  EXPECT_EQ(Show({F32({NAN, 1})}, FORMULA(IsNan(L2Normalize(x)))),
            "[true, true]");
}

TEST_P(Images, AnEmptyValueFailsTheTrace) {
  auto every_op = [](const Expr& x) {
    return Resize(x, {2}) + ResizeBy(x, {1.7}) + AdaptiveAveragePool(x, {2}) +
           AdaptiveMaxPool(x, {2}) + AdaptiveMaxPoolIndices(x, {2}) +
           MaxPoolIndices(x, {2}) + AveragePool(x, {2}) + GridSample(x, x) +
           PixelShuffle(x, 2) + PixelUnshuffle(x, 2) + ConvTranspose(x, x) +
           Pad(x, {{1, 1}}, PadMode::kReflect) + GroupNormalize(x, 2) +
           InstanceNormalize(x) + RmsNormalize(x) + L2Normalize(x) +
           WeightNormalize(x, x);
  };
  EXPECT_TRUE(Refuses({F32({1})}, FORMULA(every_op(Expr())), {"empty"}));
}

TEST_P(Images, RefusalsSayWhatToFix) {
  const Tensor image = HostZeros({2, 4, 5, 6});
  auto refuses = [&](const Formula& formula, std::vector<std::string> parts) {
    return Refuses({image}, formula, parts);
  };
  EXPECT_TRUE(refuses(FORMULA(Resize(x, {1, 2, 3})), {"Resize", "2 space"}));
  EXPECT_TRUE(refuses(FORMULA(Resize(x, {-1})), {"the size", "-1"}));
  EXPECT_TRUE(refuses(FORMULA(Resize(x[0][0], {2})), {"[batch, space"}));
  EXPECT_TRUE(
      refuses(FORMULA(Pad(x[0][0][0], {{x.dim(0) - 3, 0}}, PadMode::kReflect)),
              {"negative"}));
  EXPECT_TRUE(refuses(FORMULA(ResizeBy(x, {NAN})), {"scale_factor"}));
  EXPECT_TRUE(refuses(FORMULA(ResizeBy(x, {})), {"scale_factor"}));
  EXPECT_TRUE(refuses(FORMULA(Resize(x, {2}, {Interpolation::kNearest, true})),
                      {"align_corners"}));
  EXPECT_TRUE(
      refuses(FORMULA(AdaptiveMaxPool(Cast(x, kInt32), {2})), {"float"}));
  EXPECT_TRUE(
      refuses(FORMULA(GridSample(x, Zeros({2, 1, 3}))), {"coordinate"}));
  EXPECT_TRUE(
      refuses(FORMULA(GridSample(x, Zeros({3, 1, 2}))), {"batch of 3"}));
  EXPECT_TRUE(refuses(FORMULA(GridSample(x, Zeros({x.dim(0), 1, 2}),
                                         {.padding_mode = PadMode::kCircular})),
                      {"kCircular"}));
  EXPECT_TRUE(refuses(FORMULA(PixelShuffle(x, 2)), {"multiple of 4", "6"}));
  EXPECT_TRUE(refuses(FORMULA(PixelShuffle(x, 0)), {"positive"}));
  EXPECT_TRUE(refuses(FORMULA(PixelUnshuffle(x, 2)), {"size 5 of axis 2"}));
  EXPECT_TRUE(
      refuses(FORMULA(GroupNormalize(x, 4)), {"6 channels", "4 groups"}));
  EXPECT_TRUE(
      refuses(FORMULA(InstanceNormalize(x, {.scale = Ones({2})})), {"scale"}));
  EXPECT_TRUE(refuses(FORMULA(WeightNormalize(x, Ones({2}))), {"gain"}));
  EXPECT_TRUE(refuses(FORMULA(ConvTranspose(x, Ones({1, 1, 2, 5}))),
                      {"6 channels and the kernel 5"}));
  EXPECT_TRUE(refuses(
      FORMULA(ConvTranspose(x, Ones({1, 1, 2, 6}), {.output_padding = 1})),
      {"less than the stride"}));
  EXPECT_TRUE(refuses(FORMULA(ConvTranspose(x, Ones({1, 1, 2, 6}),
                                            {.explicit_padding = {{3, 3}}})),
                      {"cuts more"}));
  EXPECT_TRUE(refuses(
      FORMULA(MaxPool(
          x, {.window = 2, .padding = Padding::kSame, .ceil_mode = true})),
      {"ceil_mode"}));
}

}  // namespace
}  // namespace lithe::harness
