#include "lithe/attention.h"

#include "absl/strings/str_format.h"
#include "lithe/masks.h"
#include "training/inputs.h"
#include "training/lora_state.h"

namespace lithe::nn {
namespace {

using namespace lithe::internal;  // NOLINT: the shared checks.

int64_t Product(const ShapeExpr& dims) {
  int64_t product = 1;
  for (const SizeExpr& dim : dims) product *= dim.RequireStatic();
  return product;
}

// `x` with its mask or, if it has none, with that of its partner.
Expr MaskedWith(const Expr& x, const Expr& partner) {
  const bool borrows = x.mask().empty() && x.is_ragged() == partner.is_ragged();
  return borrows ? x.WithMask(partner.mask()) : x;
}

// A mask or a bias, with an axis for the heads if it has one for the batch.
Expr OverWeights(const Expr& x, std::string_view what, bool has_right_type) {
  if (x.empty()) return x;
  if (!has_right_type || x.rank() < 2 || x.rank() > 4) {
    return FailTrace(absl::StrFormat(
        "the attention %s [queries, keys], [batch, queries, keys] or [batch, "
        "heads, queries, keys], but is %s",
        what, x.ToString()));
  }
  return x.rank() == 3 ? ExpandDims(x, 1) : x;
}

// `positions` are empty for the default ones.
Expr Turned(const Expr& x, const Expr& positions,
            const std::optional<RotaryOptions>& rotary) {
  if (!rotary) return x;
  return positions.empty() ? RotaryEmbedding(x, *rotary)
                           : RotaryEmbedding(x, positions, *rotary);
}

bool RequireConsistent(const MultiHeadAttentionOptions& options,
                       const AttentionInputs& inputs, bool wants_weights) {
  return Require(!options.rotary || inputs.memory.empty(),
                 "the option `rotary` is for self-attention, but there is a "
                 "`memory`: use another layer for that") &&
         Require(options.rotary || inputs.positions.empty(),
                 "`positions` need the layer's option `rotary`") &&
         Require(!inputs.cache || !wants_weights,
                 "the weights are not kept with a `cache`: call WithWeights on "
                 "the whole sequence") &&
         Require(!inputs.cache || inputs.memory.empty() ||
                     (!inputs.causal && options.window == 0),
                 "with a `cache`, attention to a `memory` can have neither "
                 "`causal` nor a `window`: give it a `mask`");
}

}  // namespace

Expr MultiHeadAttention::Projection::operator()(const Expr& x,
                                                const ShapeExpr& in,
                                                const ShapeExpr& out,
                                                bool use_bias) {
  Call call(*this, Location::current());
  ShapeExpr shape = in;
  shape.insert(shape.end(), out.begin(), out.end());
  const int64_t inputs = Product(in), outputs = Product(out);
  const Expr kernel = Weight(
      "kernel", shape,
      {.dtype = internal::WeightType(x), .fan_in = inputs, .fan_out = outputs});
  Expr y = Project(x.flat_values(), Reshape(kernel, {inputs, outputs}), *this,
                   "kernel");
  if (use_bias) {
    y += Reshape(Weight("bias", out, {init::Zeros(), internal::WeightType(x)}),
                 {outputs});
  }
  return call.Return(x.WithFlatValues(y));
}

AttentionOptions MultiHeadAttention::OptionsFor(
    const AttentionInputs& inputs) const {
  const bool drops = RequireFraction("dropout", options().dropout) &&
                     options().dropout > 0 && RequireMode("Dropout") &&
                     CurrentMode() == Mode::kTraining;
  return {.scale = options().scale,
          .bias = OverWeights(inputs.bias, "bias must be a float",
                              IsFloat(inputs.bias.dtype())),
          .mask = OverWeights(inputs.mask, "mask must be a bool",
                              inputs.mask.dtype() == kBool),
          .causal = inputs.causal,
          .alignment = inputs.alignment,
          .dropout = drops ? options().dropout : 0,
          .generator = dropout_.generator,
          .window = options().window};
}

AttentionResult MultiHeadAttention::Attend(const Expr& x,
                                           const AttentionInputs& inputs,
                                           bool wants_weights) {
  const Expr& memory = inputs.memory.empty() ? x : inputs.memory;
  const Expr& keys = inputs.keys.empty() ? memory : inputs.keys;
  const int64_t heads = options().heads;
  for (const Expr* input : {&x, &memory, &keys}) {
    if (!RequireBatchOf("MultiHeadAttention", *input, 1)) return {};
  }
  if (!RequireConsistent(options(), inputs, wants_weights)) return {};
  const int64_t width = x.dim(-1).RequireStatic();
  if (!RequirePositive("heads", heads) ||
      !Require(options().key_dim != 0 || width % heads == 0,
               absl::StrFormat("%d features do not divide among %d heads: "
                               "change `heads`, or set `key_dim`",
                               width, heads))) {
    return {};
  }
  auto or_else = [](int64_t size, int64_t other) {
    return size ? size : other;
  };
  const int64_t key_dim = or_else(options().key_dim, width / heads);
  const int64_t value_dim = or_else(options().value_dim, key_dim);
  const int64_t key_heads = or_else(options().key_heads, heads);
  if (!RequirePositive("key_heads", key_heads) ||
      !Require(heads % key_heads == 0,
               absl::StrFormat("the option `key_heads` must divide the %d "
                               "heads, but is %d",
                               heads, key_heads))) {
    return {};
  }
  const bool bias = options().use_bias;
  auto project = [&](Projection& projection, const Expr& input, int64_t count,
                     int64_t dim) {
    // Whatever masked steps hold must not reach the kernel's gradient.
    const Expr joined =
        projection(FillPadding(input), {input.dim(-1)}, {count, dim}, bias);
    return ReshapeTrailing(joined, 1, {count, dim}).WithMask(input.mask());
  };
  const std::optional<KeyValueCache>& cache = inputs.cache;
  const bool remembers = cache && !inputs.memory.empty();
  auto project_once = [&](Projection& projection, const Expr& input,
                          int64_t dim) {
    auto compute = [&] { return project(projection, input, key_heads, dim); };
    return remembers ? cache->Remember(compute) : compute();
  };
  const Expr positions =
      cache && inputs.positions.empty() ? cache->positions() : inputs.positions;
  const Expr query =
      Turned(project(query_, x, heads, key_dim), positions, options().rotary);
  const Expr key = Turned(project_once(key_, MaskedWith(keys, memory), key_dim),
                          positions, options().rotary);
  const Expr value = project_once(value_, MaskedWith(memory, keys), value_dim);

  const AttentionOptions how = OptionsFor(inputs);
  const Expr mixed =
      (cache && !remembers ? cache->Attend(query, key, value, how)
                           : ScaledDotProductAttention(query, key, value, how))
          .WithMask({});
  const Expr output =
      output_(ReshapeTrailing(mixed, 2, {heads * value_dim}),
              {heads, value_dim}, {or_else(options().output_dim, width)}, bias);
  return {output.WithMask(x.mask()),
          wants_weights ? ScaledDotProductWeights(query, key, how) : Expr()};
}

Expr MultiHeadAttention::Forward(const Expr& x) {
  return Attend(x, {}, /*wants_weights=*/false).output;
}

Expr MultiHeadAttention::operator()(const Expr& x,
                                    const AttentionInputs& inputs,
                                    Location loc) {
  Call call(*this, loc);
  return call.Return(Attend(x, inputs, /*wants_weights=*/false).output);
}

AttentionResult MultiHeadAttention::WithWeights(const Expr& x,
                                                const AttentionInputs& inputs,
                                                Location loc) {
  Call call(*this, loc);
  AttentionResult result = Attend(x, inputs, /*wants_weights=*/true);
  call.Return(result.output);
  return result;
}

}  // namespace lithe::nn
