// Layers on images: masks, options, and the lines in their errors.

#include <cmath>

#include "absl/strings/str_cat.h"
#include "tests/training/support.h"

namespace lithe {
namespace {

using Op = std::function<Expr(const Expr&)>;

Expr RealElements(const Expr& y) {
  const Expr flat = Reshape(y, {-1});
  return BooleanMask(flat, OnesLike(flat, kBool));
}

TEST(MaskedImages, EachIsAnImageOfItsOwn) {
  const Tensor kernel = Noise({3, 2, 4, 4}), grid = Noise({1, 5, 2});
  const std::map<std::string, Op> ops = {
      {"Resize", [](auto& x) { return Resize(x, {3, 7}); }},
      {"ResizeBy", [](auto& x) { return ResizeBy(x, {1.5, 0.6}); }},
      {"Adaptive",
       [](auto& x) {
         return AdaptiveMaxPool(x, {3}) + AdaptiveAveragePool(x, {3});
       }},
      {"Shuffle",
       [](auto& x) { return PixelShuffle(PixelUnshuffle(x, 2), 4); }},
      {"Pad",
       [](auto& x) {
         return Pad(x, {{0, 0}, {1, 2}, {2, 0}, {1, 0}}, PadMode::kCircular);
       }},
      {"Conv",
       [&](auto& x) {
         return Conv(x, kernel,
                     {.strides = 2,
                      .padding = Padding::kSame,
                      .padding_mode = PadMode::kReflect});
       }},
      {"ConvTranspose", [&](auto& x) { return ConvTranspose(x, kernel, {2}); }},
      {"GridSample",
       [&](auto& x) {
         return GridSample(x, BroadcastTo(grid, {x.dim(0), 5, 2}));
       }},
      {"GroupNormalize", [](auto& x) { return GroupNormalize(x, 2); }}};
  for (const auto& [name, op] : ops) {
    // The first image is the top left of its frame, and the second the bottom
    // right.
    const Values results = Results({Noise({2, 6, 6, 4})}, [&](const Exprs& in) {
      const Expr rows = Reshape(Range(6), {6, 1}), columns = Range(6);
      const Expr mask =
          Stack({rows < 4 && columns < 2, rows > 3 && columns > 1});
      const Expr x = Select(ExpandDims(mask, -1), in[0], NAN).WithMask(mask);
      const Expr together = RealElements(op(x));
      const Expr apart = Concat(
          {RealElements(op(in[0][{Slice(0, 1), Slice(0, 4), Slice(0, 2)}])),
           RealElements(op(in[0][{Slice(1, 2), Slice(4, 6), Slice(2, 6)}]))});
      return Exprs{together, apart, Gradient(Sin(together), in[0]),
                   Gradient(Sin(apart), in[0])};
    });
    ASSERT_EQ(results.size(), 4u) << name;
    for (int i : {0, 2}) {
      EXPECT_THAT(Elements(results[i]), Near(Elements(results[i + 1]), 1e-4))
          << name;
    }
  }
}

TEST(ImageLayers, OneNumberStandsForEveryAxis) {
  nn::Sequential model;
  model.Add<nn::Conv2D>("conv", {.filters = 2,
                                 .kernel_size = {3},
                                 .strides = {2},
                                 .dilation_rate = 2,
                                 .explicit_padding = {{2, 2}}});
  model.Add<nn::MaxPooling>("max", {.window = {2}});
  model.Add<nn::UpSampling>("up", {.size = {3, 1}});
  model.Add<nn::AveragePooling>("mean", {.window = 2, .strides = 1});
  const Values y = Results({Noise({1, 8, 12, 1})}, [&](const Exprs& in) {
    return Exprs{model(in[0])};
  });
  ASSERT_EQ(y.size(), 1u);
  EXPECT_EQ(y[0].TypeString(), "f32[1, 5, 2, 2]");
  EXPECT_EQ(model.FindVariable("conv/kernel")->Read().TypeString(),
            "f32[3, 3, 1, 2]");
}

TEST(ImageLayers, WeightNormStartsAsThePlainLayer) {
  nn::Dense plain(nullptr, "", {.units = 3});
  nn::Dense normed(nullptr, "", {.units = 3, .weight_norm = true});
  const Values y = Results({Noise({2, 4})}, [&](const Exprs& in) {
    return Exprs{plain(in[0]), normed(in[0])};
  });
  ASSERT_EQ(y.size(), 2u);
  EXPECT_THAT(Elements(y[1]), Near(Elements(y[0])));
  EXPECT_EQ(normed.parameter_count(), plain.parameter_count() + 3);
}

// Each input suits few layers, and each has a bad option unless told otherwise.
template <typename L>
void ExpectCallersLine(const typename L::Options& options) {
  for (const Tensor& x : {Noise({}), Noise({2, 3, 4}), Noise({2, 3, 4, 5}),
                          Noise({2, 2, 2, 2, 2}), Ints({{1, 2}})}) {
    L layer(nullptr, "layer", options);
    const int line = __LINE__ + 1;
    auto body = [&](const Exprs& in) { return Exprs{layer(in[0])}; };
    EXPECT_THAT(ErrorOf({x}, body),
                Says({absl::StrCat("images_test.cc:", line, ": in layer")}));
  }
}

TEST(LayerErrors, GiveTheCallersLine) {
  ExpectCallersLine<nn::Activation>("no_such_name");
  ExpectCallersLine<nn::Dense>({.units = 1, .kernel_initializer = nullptr});
  ExpectCallersLine<nn::Embedding>({});
  ExpectCallersLine<nn::Dropout>({.rate = 2});
  ExpectCallersLine<nn::RepeatVector>({});
  ExpectCallersLine<nn::BatchNorm>({.momentum = 2});
  ExpectCallersLine<nn::LayerNorm>({.epsilon = 0});
  ExpectCallersLine<nn::Conv1D>({.filters = 1, .kernel_size = 9});
  ExpectCallersLine<nn::Conv2D>({.filters = 1, .kernel_size = {1, 1, 1}});
  ExpectCallersLine<nn::Conv3D>({.filters = 1, .kernel_size = 1, .strides = 0});
  ExpectCallersLine<nn::DepthwiseConv2D>({});
  ExpectCallersLine<nn::SeparableConv1D>({.kernel_size = 1});
  ExpectCallersLine<nn::Conv2DTranspose>({3, 1, 1, Padding::kValid, 1});
  ExpectCallersLine<nn::MaxPooling>({.window = 9});
  ExpectCallersLine<nn::AveragePooling>({});
  ExpectCallersLine<nn::AdaptiveMaxPooling>({});
  ExpectCallersLine<nn::AdaptiveAveragePooling>({.output_size = -1});
  ExpectCallersLine<nn::UpSampling>({.align_corners = true});
  ExpectCallersLine<nn::RmsNorm>({.epsilon = -1});
  ExpectCallersLine<nn::GroupNorm>({.groups = 7});
  ExpectCallersLine<nn::InstanceNorm>({.epsilon = NAN});
  ExpectCallersLine<nn::L2Norm>({.epsilon = 0});
  ExpectCallersLine<nn::Lstm>({});
  ExpectCallersLine<nn::Bidirectional<nn::Gru>>({.units = -1});
  ExpectCallersLine<nn::MultiHeadAttention>({});
  ExpectCallersLine<nn::PositionalEncoding>({.base = 0});
  ExpectCallersLine<nn::TransformerEncoderLayer>({});
}

class Halves : public nn::Layer {
 public:
  using Layer::Layer;

 protected:
  Expr Forward(const Expr& x) override { return SplitEvenly(x, 2)[0]; }
};

TEST(LayerErrors, AUsersOwnLayerGivesItsCallerToo) {
  Halves layer(nullptr, "halves");
  const int line = __LINE__ + 1;
  auto body = [&](const Exprs& in) { return Exprs{layer(in[0])}; };
  // The first fails the trace, and the second the call.
  for (const Tensor& x : {Noise({}), Noise({3})}) {
    EXPECT_THAT(ErrorOf({x}, body),
                Says({absl::StrCat("called from images_test.cc:", line)}));
  }
}

}  // namespace
}  // namespace lithe
