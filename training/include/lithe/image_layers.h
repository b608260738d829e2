// More layers over [batch, space..., channels]. They follow the rules of the
// sliding windows in layers.h.

#ifndef LITHE_IMAGE_LAYERS_H_
#define LITHE_IMAGE_LAYERS_H_

#include "lithe/any_int.h"
#include "lithe/image_ops.h"
#include "lithe/layers.h"

namespace lithe::nn {

struct DepthwiseConvOptions {
  PerAxis kernel_size = {};
  PerAxis strides = 1;
  Padding padding = Padding::kValid;
  // The number of filters for each channel.
  AnyInt depth_multiplier = 1;
  PerAxis dilation_rate = 1;
  ActivationFunction activation = {};
  bool use_bias = true;
  init::Initializer depthwise_initializer = init::GlorotUniform();
  init::Initializer bias_initializer = init::Zeros();
  // As in ConvOptions.
  ExplicitPadding explicit_padding = {};
  PadMode padding_mode = PadMode::kZeros;
};

// Convolves each channel of a sequence alone. `kernel` is [window, channels,
// depth_multiplier].
class DepthwiseConv1D : public LayerWith<DepthwiseConvOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

// As DepthwiseConv1D, on images.
class DepthwiseConv2D : public LayerWith<DepthwiseConvOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

// As DepthwiseConv1D, on volumes.
class DepthwiseConv3D : public LayerWith<DepthwiseConvOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

struct SeparableConvOptions {
  AnyInt filters = 0;
  PerAxis kernel_size = {};
  PerAxis strides = 1;
  Padding padding = Padding::kValid;
  PerAxis dilation_rate = 1;
  AnyInt depth_multiplier = 1;
  ActivationFunction activation = {};
  bool use_bias = true;
  init::Initializer depthwise_initializer = init::GlorotUniform();
  init::Initializer pointwise_initializer = init::GlorotUniform();
  init::Initializer bias_initializer = init::Zeros();
  // As in ConvOptions.
  ExplicitPadding explicit_padding = {};
  PadMode padding_mode = PadMode::kZeros;
};

// A depthwise convolution of a sequence by `depthwise_kernel`, and then one
// with a window of 1 by `pointwise_kernel`.
class SeparableConv1D : public LayerWith<SeparableConvOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

// As SeparableConv1D, on images.
class SeparableConv2D : public LayerWith<SeparableConvOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

// As SeparableConv1D, on volumes.
class SeparableConv3D : public LayerWith<SeparableConvOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

struct ConvTransposeLayerOptions {
  AnyInt filters = 0;
  PerAxis kernel_size = {};
  PerAxis strides = 1;
  Padding padding = Padding::kValid;
  PerAxis output_padding = {};
  PerAxis dilation_rate = 1;
  ActivationFunction activation = {};
  bool use_bias = true;
  init::Initializer kernel_initializer = init::GlorotUniform();
  init::Initializer bias_initializer = init::Zeros();
  // As in ConvTransposeOptions.
  ExplicitPadding explicit_padding = {};
  AnyInt groups = 1;
  // As in DenseOptions, with a gain for each input channel.
  bool weight_norm = false;
};

// ConvTranspose on sequences. `kernel` is [window, filters / groups, channels].
class Conv1DTranspose : public LayerWith<ConvTransposeLayerOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

// As Conv1DTranspose, on images.
class Conv2DTranspose : public LayerWith<ConvTransposeLayerOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

// As Conv1DTranspose, on volumes.
class Conv3DTranspose : public LayerWith<ConvTransposeLayerOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

struct AdaptivePoolingOptions {
  PerAxis output_size = {};
};

// The means of `output_size` parts of an input of any size.
class AdaptiveAveragePooling : public LayerWith<AdaptivePoolingOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

// The maxima of `output_size` parts of an input of any size.
class AdaptiveMaxPooling : public LayerWith<AdaptivePoolingOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

struct UpSamplingOptions {
  // The factor for each space axis, or one for all.
  PerAxis size = 2;
  Interpolation interpolation = Interpolation::kNearest;
  // As in ResizeOptions.
  bool align_corners = false;
};

// Multiplies the size of each space axis.
class UpSampling : public LayerWith<UpSamplingOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

}  // namespace lithe::nn

#endif  // LITHE_IMAGE_LAYERS_H_
