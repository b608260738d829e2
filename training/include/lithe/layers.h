// Layers that have no recurrence or attention. Features are the last axis.
// Weights have Keras's names, layouts and initialisers, and the input's type.

#ifndef LITHE_LAYERS_H_
#define LITHE_LAYERS_H_

#include <concepts>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "lithe/any_int.h"
#include "lithe/module.h"
#include "lithe/nn_ops.h"

namespace lithe::nn {

// A function of an Expr, such as `Relu` or a lambda, or one of Keras's names:
// linear, relu, relu6, leaky_relu, elu, selu, gelu, silu, swish, mish, glu,
// softplus, tanh, sigmoid, hard_sigmoid, hard_swish, hard_silu, softmax and
// log_softmax. Another name fails the trace.
class ActivationFunction {
 public:
  // The identity.
  ActivationFunction() = default;
  // NOLINTBEGIN: implicit.
  ActivationFunction(const char* name)
      : ActivationFunction(std::string(name)) {}
  ActivationFunction(std::string name);
  template <std::invocable<const Expr&> F>
    requires(!std::same_as<F, ActivationFunction>)
  ActivationFunction(F function) : function_(std::move(function)) {}
  // NOLINTEND

  Expr operator()(const Expr& x) const { return function_ ? function_(x) : x; }

 private:
  std::function<Expr(const Expr&)> function_;
};

// A layer that keeps its options.
template <typename OptionsType>
class LayerWith : public Layer {
 public:
  using Options = OptionsType;
  LayerWith(Module* parent, std::string name, Options options = {})
      : Layer(parent, std::move(name)), options_(std::move(options)) {}

  const Options& options() const { return options_; }

 private:
  Options options_;
};

// Applies a function: `nn::Activation relu{this, "relu", "relu"};`
class Activation : public LayerWith<ActivationFunction> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override { return options()(x); }
};

struct DenseOptions {
  AnyInt units = 0;
  ActivationFunction activation = {};
  bool use_bias = true;
  init::Initializer kernel_initializer = init::GlorotUniform();
  init::Initializer bias_initializer = init::Zeros();
  // Whether `kernel` gives only the direction of each unit's weights, and the
  // variable `gain` their length.
  bool weight_norm = false;
};

// activation(x @ kernel + bias).
class Dense : public LayerWith<DenseOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

struct EmbeddingOptions {
  AnyInt rows = 0;
  AnyInt width = 0;
  // Id 0 is padding: the result gets the mask `ids != 0`.
  bool mask_zero = false;
  DType dtype = kFloat32;
  init::Initializer initializer = init::Uniform();
};

// The rows of `embeddings` for integer ids. An id outside it fails the call.
class Embedding : public LayerWith<EmbeddingOptions> {
 public:
  using LayerWith::LayerWith;

  // x @ embeddingsᵀ: the logits of an output layer that is tied to the table.
  Expr Attend(const Expr& x, Location loc = Location::current());

 protected:
  Expr Forward(const Expr& ids) override;
};

struct MaskingOptions {
  double mask_value = 0;
};

// Masks, and sets to zero, each step whose features all equal `mask_value`.
class Masking : public LayerWith<MaskingOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

struct DropoutOptions {
  double rate = 0.5;
};

// In training, zeroes each element with probability `rate` and scales the rest
// up to keep the mean.
class Dropout : public LayerWith<DropoutOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;

 private:
  Generator generator_ = AddGenerator();
};

// [batch, ...] to [batch, the rest].
class Flatten : public Layer {
 public:
  using Layer::Layer;

 protected:
  Expr Forward(const Expr& x) override;
};

struct RepeatVectorOptions {
  AnyInt count = 0;
};

// [batch, features] to [batch, count, features].
class RepeatVector : public LayerWith<RepeatVectorOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

// ---- Normalisation.

struct BatchNormOptions {
  double momentum = 0.99;
  double epsilon = 1e-3;
};

// Normalises each feature: in training by its mean and variance over the real
// steps of the batch, and in inference, or when frozen, by moving averages of
// these. A batch with no real step leaves the averages alone.
class BatchNorm : public LayerWith<BatchNormOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

struct LayerNormOptions {
  double epsilon = 1e-3;
};

// Normalises the last axis, then scales by gamma and adds beta.
class LayerNorm : public LayerWith<LayerNormOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

// ---- Sliding windows, over [batch, space..., channels].
//
// Each ragged or masked row is a sequence, or an image, of its own. Where a
// layer changes the length of masked rows, their real outputs come first, and
// else they keep their places.

struct ConvLayerOptions {
  AnyInt filters = 0;
  PerAxis kernel_size = {};
  PerAxis strides = 1;
  Padding padding = Padding::kValid;
  PerAxis dilation_rate = 1;
  ActivationFunction activation = {};
  bool use_bias = true;
  init::Initializer kernel_initializer = init::GlorotUniform();
  init::Initializer bias_initializer = init::Zeros();
  // As in ConvOptions.
  ExplicitPadding explicit_padding = {};
  AnyInt groups = 1;
  PadMode padding_mode = PadMode::kZeros;
  // As in DenseOptions.
  bool weight_norm = false;
};

// activation(Conv(x, kernel) + bias) on sequences. `kernel` is [window,
// channels / groups, filters].
class Conv1D : public LayerWith<ConvLayerOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

// As Conv1D, on images.
class Conv2D : public LayerWith<ConvLayerOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

// As Conv1D, on volumes.
class Conv3D : public LayerWith<ConvLayerOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

// `{.window = 2}` halves each space axis, and `{.window = {2, 1}}` the first.
class MaxPooling : public LayerWith<PoolOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

class AveragePooling : public LayerWith<PoolOptions> {
 public:
  using LayerWith::LayerWith;

 protected:
  Expr Forward(const Expr& x) override;
};

// These give [batch, channels], and zeros for a row with no real step.
class GlobalMaxPooling : public Layer {
 public:
  using Layer::Layer;

 protected:
  Expr Forward(const Expr& x) override;
};

class GlobalAveragePooling : public Layer {
 public:
  using Layer::Layer;

 protected:
  Expr Forward(const Expr& x) override;
};

}  // namespace lithe::nn

#endif  // LITHE_LAYERS_H_
