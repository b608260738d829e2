// Convolution layers.

#include <algorithm>

#include "absl/strings/str_format.h"
#include "lithe/image_layers.h"
#include "training/inputs.h"
#include "training/weights.h"

namespace lithe::nn {
namespace {

using namespace lithe::internal;  // NOLINT: the shared checks.

// The first dims of a kernel. Empty if the trace fails.
ShapeExpr WindowOf(std::string_view kind, int axes, const Expr& x,
                   const PerAxis& kernel_size, std::string_view suffix = "") {
  const std::string layer = absl::StrFormat("%s%dD%s", kind, axes, suffix);
  const std::vector<int64_t> sizes = kernel_size.For(axes);
  if (!RequirePositive("kernel_size",
                       sizes.empty() ? 0 : std::ranges::min(sizes)) ||
      !Require(std::ssize(sizes) == axes,
               absl::StrFormat("the option `kernel_size` needs one size for "
                               "each of %d space axes, or one for all, but has "
                               "%d",
                               axes, sizes.size())) ||
      !RequireBatchOf(layer, x, axes)) {
    return {};
  }
  return {sizes.begin(), sizes.end()};
}

ShapeExpr KernelShape(ShapeExpr window, int64_t rows, int64_t columns) {
  window.insert(window.end(), {rows, columns});
  return window;
}

// How many of `count` are in each group.
int64_t PerGroup(int64_t count, std::string_view what, int64_t groups) {
  const bool divides =
      RequirePositive("groups", groups) &&
      Require(count % groups == 0,
              absl::StrFormat("%d %s do not divide among %d groups: change "
                              "`groups`",
                              count, what, groups));
  return divides ? count / groups : 0;
}

template <typename Options>
Expr Finish(const Expr& y, const Options& conv, Module& layer) {
  if (!TraceOk()) return {};
  if (!conv.use_bias) return conv.activation(y);
  return conv.activation(
      y + Weights::Of(layer, "bias", {y.dim(-1)},
                      {conv.bias_initializer, internal::WeightType(y)}));
}

Expr Convolve(int axes, const Expr& x, const ConvLayerOptions& conv,
              Module& layer) {
  if (!RequirePositive("filters", conv.filters)) return {};
  const ShapeExpr window = WindowOf("Conv", axes, x, conv.kernel_size);
  if (!TraceOk()) return {};
  const int64_t seen =
      PerGroup(x.dim(-1).RequireStatic(), "channels", conv.groups);
  const Expr kernel = Weights::Kernel(
      layer, KernelShape(window, seen, conv.filters),
      {conv.kernel_initializer, internal::WeightType(x)}, conv.weight_norm);
  return Finish(Conv(x, kernel,
                     {conv.strides, conv.dilation_rate, conv.padding,
                      conv.explicit_padding, conv.groups, conv.padding_mode}),
                conv, layer);
}

// With no bias and no activation.
template <typename Options>
Expr EachChannel(const char* kind, const char* weight, int axes, const Expr& x,
                 const Options& conv, Module& layer) {
  if (!RequirePositive("depth_multiplier", conv.depth_multiplier)) return {};
  const ShapeExpr window = WindowOf(kind, axes, x, conv.kernel_size);
  if (!TraceOk()) return {};
  const int64_t channels = x.dim(-1).RequireStatic();
  const Expr kernel = Weights::Of(
      layer, weight, KernelShape(window, channels, conv.depth_multiplier),
      {conv.depthwise_initializer, internal::WeightType(x)});
  const int64_t groups = std::max<int64_t>(channels, 1);
  return Conv(x,
              Reshape(kernel, KernelShape(window, channels / groups,
                                          channels * conv.depth_multiplier)),
              {conv.strides, conv.dilation_rate, conv.padding,
               conv.explicit_padding, groups, conv.padding_mode});
}

Expr Depthwise(int axes, const Expr& x, const DepthwiseConvOptions& conv,
               Module& layer) {
  return Finish(EachChannel("DepthwiseConv", "kernel", axes, x, conv, layer),
                conv, layer);
}

Expr Separable(int axes, const Expr& x, const SeparableConvOptions& conv,
               Module& layer) {
  if (!RequirePositive("filters", conv.filters)) return {};
  const Expr y =
      EachChannel("SeparableConv", "depthwise_kernel", axes, x, conv, layer);
  if (!TraceOk()) return {};
  const Expr kernel = Weights::Of(
      layer, "pointwise_kernel",
      KernelShape(ShapeExpr(axes, 1), y.dim(-1).RequireStatic(), conv.filters),
      {conv.pointwise_initializer, internal::WeightType(x)});
  return Finish(Conv(y, kernel), conv, layer);
}

Expr Transposed(int axes, const Expr& x, const ConvTransposeLayerOptions& conv,
                Module& layer) {
  if (!RequirePositive("filters", conv.filters)) return {};
  const ShapeExpr window =
      WindowOf("Conv", axes, x, conv.kernel_size, "Transpose");
  const int64_t made = PerGroup(conv.filters, "filters", conv.groups);
  if (!TraceOk()) return {};
  const Expr kernel = Weights::Kernel(
      layer, KernelShape(window, made, x.dim(-1).RequireStatic()),
      {conv.kernel_initializer, internal::WeightType(x)}, conv.weight_norm);
  return Finish(
      ConvTranspose(x, kernel,
                    {conv.strides, conv.dilation_rate, conv.padding,
                     conv.explicit_padding, conv.output_padding, conv.groups}),
      conv, layer);
}

}  // namespace

Expr Conv1D::Forward(const Expr& x) { return Convolve(1, x, options(), *this); }
Expr Conv2D::Forward(const Expr& x) { return Convolve(2, x, options(), *this); }
Expr Conv3D::Forward(const Expr& x) { return Convolve(3, x, options(), *this); }

Expr DepthwiseConv1D::Forward(const Expr& x) {
  return Depthwise(1, x, options(), *this);
}
Expr DepthwiseConv2D::Forward(const Expr& x) {
  return Depthwise(2, x, options(), *this);
}
Expr DepthwiseConv3D::Forward(const Expr& x) {
  return Depthwise(3, x, options(), *this);
}

Expr SeparableConv1D::Forward(const Expr& x) {
  return Separable(1, x, options(), *this);
}
Expr SeparableConv2D::Forward(const Expr& x) {
  return Separable(2, x, options(), *this);
}
Expr SeparableConv3D::Forward(const Expr& x) {
  return Separable(3, x, options(), *this);
}

Expr Conv1DTranspose::Forward(const Expr& x) {
  return Transposed(1, x, options(), *this);
}
Expr Conv2DTranspose::Forward(const Expr& x) {
  return Transposed(2, x, options(), *this);
}
Expr Conv3DTranspose::Forward(const Expr& x) {
  return Transposed(3, x, options(), *this);
}

}  // namespace lithe::nn
