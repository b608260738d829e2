// A Llama. Its parts have the names of Hugging Face's LlamaForCausalLM, so that
// ImportPyTorch(path, llama, {{"", "model"}, {"lm_head", "lm_head"}}) loads
// one.

#ifndef LITHE_EXAMPLES_LLAMA_MODEL_H_
#define LITHE_EXAMPLES_LLAMA_MODEL_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lithe/attention.h"
#include "lithe/generate.h"
#include "lithe/norm_layers.h"
#include "lithe/ragged_ops.h"

namespace lithe::example {

struct LlamaSizes {
  int vocabulary = 0;
  int width = 0;
  int hidden = 0;
  int layers = 0;
  int heads = 0;
  int key_heads = 0;
};

struct LlamaBlock : nn::Module {
  LlamaBlock(Module* parent, std::string name, const LlamaSizes& sizes)
      : Module(parent, std::move(name)), sizes(sizes) {}

  Expr operator()(Expr x, const std::optional<KeyValueCache>& cache) {
    x += attention(attention_norm(x), {.causal = true, .cache = cache});
    const Expr normed = mlp_norm(x);
    return x + down(Silu(gate(normed)) * up(normed));
  }

  LlamaSizes sizes;
  nn::RmsNorm attention_norm{this, "input_layernorm"};
  nn::MultiHeadAttention attention{this,
                                   "self_attn",
                                   {.heads = sizes.heads,
                                    .use_bias = false,
                                    .key_heads = sizes.key_heads,
                                    .rotary = RotaryOptions()}};
  nn::RmsNorm mlp_norm{this, "post_attention_layernorm"};
  nn::Module mlp{this, "mlp"};
  nn::Dense gate{&mlp, "gate_proj", {.units = sizes.hidden, .use_bias = false}};
  nn::Dense up{&mlp, "up_proj", {.units = sizes.hidden, .use_bias = false}};
  nn::Dense down{&mlp, "down_proj", {.units = sizes.width, .use_bias = false}};
};

struct Llama : nn::Module {
  explicit Llama(const LlamaSizes& sizes) : sizes(sizes) {
    for (int i = 0; i < sizes.layers; ++i) blocks.Add(sizes);
  }

  // The logits of the token after each one.
  Expr operator()(const Expr& tokens,
                  const std::optional<KeyValueCache>& cache = {}) {
    Expr x = embedding(tokens);
    for (int i = 0; i < sizes.layers; ++i) x = blocks[i](x, cache);
    return head(norm(x));
  }

  // At most `count` more tokens for each prompt.
  GenerateResult Continue(const Expr& prompts, const SizeExpr& count,
                          GenerateOptions options = {}) {
    const SizeExpr capacity = ToPadded(prompts).dim(1) + count;
    const auto step = [&](const Expr& tokens, const std::vector<Expr>& state) {
      const KeyValueCache cache(tokens, state, capacity);
      const Expr logits = (*this)(tokens, cache);
      return DecodeStep{logits, cache.state()};
    };
    options.reorder = [](const std::vector<Expr>& state, const Expr& rows) {
      return ReorderCache(state, rows);
    };
    return Generate(prompts, count, step, options);
  }

  LlamaSizes sizes;
  nn::Embedding embedding{
      this, "embed_tokens", {.rows = sizes.vocabulary, .width = sizes.width}};
  nn::ModuleList<LlamaBlock> blocks{this, "layers"};
  nn::RmsNorm norm{this, "norm"};
  nn::Dense head{
      this, "lm_head", {.units = sizes.vocabulary, .use_bias = false}};
};

}  // namespace lithe::example

#endif  // LITHE_EXAMPLES_LLAMA_MODEL_H_
