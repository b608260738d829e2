// Attention and Transformer layers, on [batch, steps, features]. The steps may
// be ragged, or padded and masked.

#ifndef LITHE_ATTENTION_H_
#define LITHE_ATTENTION_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "lithe/any_int.h"
#include "lithe/attention_ops.h"
#include "lithe/key_value_cache.h"
#include "lithe/layers.h"
#include "lithe/module.h"
#include "lithe/rotary.h"

namespace lithe::nn {

struct MultiHeadAttentionOptions {
  AnyInt heads = 0;
  // For each head. 0 divides the input's width among the heads.
  AnyInt key_dim = 0;
  // For each head. 0 is key_dim.
  AnyInt value_dim = 0;
  // 0 is the input's width.
  AnyInt output_dim = 0;
  bool use_bias = true;
  // On the attention weights.
  double dropout = 0;
  // The heads of keys and values, each shared by a run of the `heads`, which it
  // must divide. 0 is `heads`.
  AnyInt key_heads = 0;
  // Multiplies query keyᵀ. By default it is 1 / √key_dim.
  std::optional<double> scale = {};
  // Turns queries and keys by their positions. For self-attention only.
  std::optional<RotaryOptions> rotary = {};
  // Hides the keys that are this many steps or more from a query. 0 is no
  // limit.
  AnyInt window = 0;
};

struct AttentionInputs {
  // Gives the values, and hides the keys that its own mask hides. If empty, the
  // input attends to itself.
  Expr memory = {};
  // Gives the keys. If empty, `memory` does.
  Expr keys = {};
  // A bool [queries, keys], [batch, queries, keys] or [batch, heads, queries,
  // keys], true where a query may see a key. A static 1 broadcasts. For ragged
  // steps its sizes are those of the longest rows.
  Expr mask = {};
  // Hides the keys that come after the query.
  bool causal = false;
  CausalAlignment alignment = CausalAlignment::kEnd;
  // Floats that are added to the scores, in any shape that `mask` may have.
  Expr bias = {};
  // For the option `rotary`: numbers [steps] or [batch, steps]. By default they
  // count the real steps of each row, those in `cache` included.
  Expr positions = {};
  // For decoding. The input also attends to the steps of earlier calls, and
  // `memory` is projected only in the first.
  std::optional<KeyValueCache> cache = {};
};

struct AttentionResult {
  Expr output;
  // [batch, heads, queries, keys], with zeros for masked or absent keys.
  Expr weights;
};

// Weights have Keras's layout: query/, key/ and value/ have a kernel [width,
// heads, dim] and a bias [heads, dim], with `key_heads` for the last two;
// output/ has a kernel [heads, value_dim, output_dim] and a bias.
class MultiHeadAttention : public LayerWith<MultiHeadAttentionOptions> {
 public:
  using LayerWith::LayerWith;

  using Layer::operator();
  Expr operator()(const Expr& x, const AttentionInputs& inputs,
                  Location loc = Location::current());
  AttentionResult WithWeights(const Expr& x, const AttentionInputs& inputs = {},
                              Location loc = Location::current());

 protected:
  Expr Forward(const Expr& x) override;

 private:
  // A product whose kernel has the axes `in`, then `out`.
  class Projection : public Module {
   public:
    using Module::Module;
    Expr operator()(const Expr& x, const ShapeExpr& in, const ShapeExpr& out,
                    bool use_bias);
  };

  struct Noise : Module {
    using Module::Module;
    Generator generator = AddGenerator();
  };

  AttentionResult Attend(const Expr& x, const AttentionInputs& inputs,
                         bool wants_weights);
  AttentionOptions OptionsFor(const AttentionInputs& inputs) const;

  Projection query_{this, "query"};
  Projection key_{this, "key"};
  Projection value_{this, "value"};
  Projection output_{this, "output"};
  Noise dropout_{this, "dropout"};
};

struct PositionalEncodingOptions {
  // The input is multiplied by this first; embeddings often take √width.
  double scale = 1;
  double base = 10000;
};

// Adds sin(t / base^(2i / width)) to feature 2i of step t, and the cosine to
// feature 2i + 1. Only real steps are counted, and there is no longest length.
class PositionalEncoding : public LayerWith<PositionalEncodingOptions> {
 public:
  using LayerWith::LayerWith;

  // With each step's t given, as by KeyValueCache::positions().
  using Layer::operator();
  Expr operator()(const Expr& x, const Expr& positions,
                  Location loc = Location::current());

 protected:
  Expr Forward(const Expr& x) override;
};

struct TransformerOptions {
  // Of the input and the output.
  AnyInt width = 0;
  AnyInt heads = 0;
  // The width of the hidden layer.
  AnyInt feed_forward = 0;
  ActivationFunction activation = "relu";
  // On the output of each sub-layer.
  double dropout = 0;
  double norm_epsilon = 1e-6;
  // Normalises each sub-layer's input, and not its sum with the residual.
  bool norm_first = false;
  // For self-attention, as in MultiHeadAttentionOptions.
  AnyInt key_heads = 0;
  std::optional<RotaryOptions> rotary = {};
  AnyInt window = 0;
};

// Self-attention, then a feed-forward network. Its parts are self, self_norm,
// ffn0, ffn1 and ffn_norm.
class TransformerEncoderLayer : public LayerWith<TransformerOptions> {
 public:
  TransformerEncoderLayer(Module* parent, std::string name,
                          const Options& options);

  // With a mask, or causal as in a language model.
  using Layer::operator();
  Expr operator()(const Expr& x, const AttentionInputs& inputs,
                  Location loc = Location::current());

 protected:
  Expr Forward(const Expr& x) override;

  Expr SelfAttend(const Expr& x, const AttentionInputs& inputs);
  Expr FeedForward(const Expr& x);
  // One sub-layer with its dropout, residual and norm.
  Expr Residual(const Expr& x, LayerNorm& norm,
                const std::function<Expr(const Expr&)>& sublayer);

 private:
  MultiHeadAttention self_;
  LayerNorm self_norm_;
  Dense ffn0_;
  Dense ffn1_;
  LayerNorm ffn_norm_;
  Dropout dropout_;
};

// Causal self-attention, attention to `memory`, then a feed-forward network. It
// has the encoder layer's parts, and cross and cross_norm.
class TransformerDecoderLayer : public TransformerEncoderLayer {
 public:
  TransformerDecoderLayer(Module* parent, std::string name,
                          const Options& options);

  Expr operator()(const Expr& x, const Expr& memory,
                  Location loc = Location::current());
  // For decoding: `x` follows the steps that `cache` holds.
  Expr operator()(const Expr& x, const Expr& memory, const KeyValueCache& cache,
                  Location loc = Location::current());

 protected:
  Expr Forward(const Expr& x) override;

 private:
  Expr Decode(const Expr& x, const Expr& memory,
              const std::optional<KeyValueCache>& cache);

  MultiHeadAttention cross_;
  LayerNorm cross_norm_;
};

}  // namespace lithe::nn

#endif  // LITHE_ATTENTION_H_
