// The programs of the `images` family, and all pools and padding.

#include "lithe/image_ops.h"
#include "lithe/norm_ops.h"
#include "tests/conformance/registry.h"

namespace lithe::conformance {
namespace {

using In = const Inputs&;
using Attrs = const Attribute&;

bool Flag(Attrs attrs, const std::string& name) {
  return attrs.Has(name) && attrs[name].Bool();
}

PerAxis Steps(Attrs attrs, const std::string& name) {
  return attrs.Has(name) ? attrs[name].Ints() : std::vector<int64_t>();
}

ShapeExpr SizeOf(Attrs attrs) {
  const std::vector<int64_t> size = attrs["size"].Ints();
  return {size.begin(), size.end()};
}

ExplicitPadding Pairs(Attrs attrs, const std::string& name) {
  ExplicitPadding pairs;
  if (!attrs.Has(name)) return pairs;
  for (Attrs pair : attrs[name].Items()) {
    pairs.emplace_back(pair.Ints().at(0), pair.Ints().at(1));
  }
  return pairs;
}

Padding PaddingOf(Attrs attrs) {
  return attrs.Has("padding") ? attrs["padding"].PaddingKind()
                              : Padding::kValid;
}

int GroupsOf(Attrs attrs) {
  return attrs.Has("groups") ? attrs["groups"].Int() : 1;
}

PadMode PadModeOf(Attrs attrs, const std::string& name) {
  const std::map<std::string, PadMode> modes = {
      {"reflect", PadMode::kReflect},
      {"replicate", PadMode::kReplicate},
      {"circular", PadMode::kCircular}};
  return attrs.Has(name) ? modes.at(attrs[name].String()) : PadMode::kZeros;
}

Interpolation InterpolationOf(Attrs attrs) {
  const std::map<std::string, Interpolation> modes = {
      {"nearest", Interpolation::kNearest},
      {"nearest_exact", Interpolation::kNearestExact},
      {"bilinear", Interpolation::kBilinear},
      {"bicubic", Interpolation::kBicubic}};
  return modes.at(attrs["mode"].String());
}

ResizeOptions ResizeOptionsOf(Attrs attrs) {
  return {InterpolationOf(attrs), Flag(attrs, "align_corners"),
          Flag(attrs, "antialias")};
}

Program Pool(Expr (*op)(const Operand&, const PoolOptions&)) {
  return [op](In in, Attrs attrs) {
    return op(
        in[0],
        {Steps(attrs, "window"), Steps(attrs, "strides"), PaddingOf(attrs),
         Pairs(attrs, "explicit_padding"), Steps(attrs, "dilations"),
         Flag(attrs, "ceil_mode"), Flag(attrs, "count_include_pad"),
         attrs.Has("divisor_override") ? attrs["divisor_override"].Int() : 0});
  };
}

Program ToSize(Expr (*op)(const Operand&, const ShapeExpr&)) {
  return [op](In in, Attrs attrs) { return op(in[0], SizeOf(attrs)); };
}

Program ByFactor(Expr (*op)(const Operand&, AnyInt)) {
  return [op](In in, Attrs attrs) { return op(in[0], attrs["factor"].Int()); };
}

Expr ConvProgram(In in, Attrs attrs) {
  return Conv(in[0], in[1],
              {Steps(attrs, "strides"), Steps(attrs, "dilations"),
               PaddingOf(attrs), Pairs(attrs, "explicit_padding"),
               GroupsOf(attrs), PadModeOf(attrs, "padding_mode")});
}

Expr ConvTransposeProgram(In in, Attrs attrs) {
  return ConvTranspose(in[0], in[1],
                       {Steps(attrs, "strides"), Steps(attrs, "dilations"),
                        PaddingOf(attrs), Pairs(attrs, "explicit_padding"),
                        Steps(attrs, "output_padding"), GroupsOf(attrs)});
}

Expr PadProgram(In in, Attrs attrs) {
  const ExplicitPadding pairs = Pairs(attrs, "paddings");
  const std::vector<std::pair<SizeExpr, SizeExpr>> sides(pairs.begin(),
                                                         pairs.end());
  if (attrs.Has("mode")) return Pad(in[0], sides, PadModeOf(attrs, "mode"));
  return Pad(in[0], sides, attrs["value"].Float());
}

Expr ResizeByProgram(In in, Attrs attrs) {
  std::vector<double> factors;
  for (Attrs each : attrs["scale_factor"].Items()) {
    factors.push_back(each.Float());
  }
  return ResizeBy(in[0], factors, ResizeOptionsOf(attrs));
}

Expr GridSampleProgram(In in, Attrs attrs) {
  const std::map<std::string, PadMode> paddings = {
      {"zeros", PadMode::kZeros},
      {"border", PadMode::kReplicate},
      {"reflection", PadMode::kReflect}};
  return GridSample(
      in[0], in[1],
      {InterpolationOf(attrs), paddings.at(attrs["padding_mode"].String()),
       Flag(attrs, "align_corners")});
}

const Registration kImages(Programs{
    {"conv", ConvProgram},
    {"conv_transpose", ConvTransposeProgram},
    {"pad", PadProgram},
    {"max_pool", Pool(MaxPool)},
    {"max_pool_indices", Pool(MaxPoolIndices)},
    {"average_pool", Pool(AveragePool)},
    {"avg_pool", Pool(AveragePool)},
    {"adaptive_average_pool", ToSize(AdaptiveAveragePool)},
    {"adaptive_max_pool", ToSize(AdaptiveMaxPool)},
    {"adaptive_max_pool_indices", ToSize(AdaptiveMaxPoolIndices)},
    {"resize",
     [](In in, Attrs attrs) {
       return Resize(in[0], SizeOf(attrs), ResizeOptionsOf(attrs));
     }},
    {"resize_by", ResizeByProgram},
    {"grid_sample", GridSampleProgram},
    {"pixel_shuffle", ByFactor(PixelShuffle)},
    {"pixel_unshuffle", ByFactor(PixelUnshuffle)},
    {"group_normalize",
     [](In in, Attrs attrs) { return GroupNormalize(in[0], GroupsOf(attrs)); }},
    {"instance_normalize",
     [](In in, Attrs attrs) {
       GroupNormalizeOptions options;
       if (attrs.Has("epsilon")) options.epsilon = attrs["epsilon"].Float();
       return InstanceNormalize(in[0], options);
     }},
    {"rms_normalize", [](In in, Attrs) { return RmsNormalize(in[0]); }},
    {"l2_normalize",
     [](In in, Attrs attrs) {
       L2NormalizeOptions options;
       if (attrs.Has("axes")) options.axes = attrs["axes"].Ints<int>();
       return L2Normalize(in[0], options);
     }},
    {"weight_normalize",
     [](In in, Attrs attrs) {
       return WeightNormalize(in[0], in[1], attrs["axis"].Int());
     }},
});

}  // namespace
}  // namespace lithe::conformance
