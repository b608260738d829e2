#include <cmath>

#include "absl/strings/str_format.h"
#include "lithe/attention.h"
#include "lithe/ragged_ops.h"
#include "training/inputs.h"

namespace lithe::nn {
namespace {

using namespace lithe::internal;  // NOLINT: the shared checks.

// An encoding for each of `positions`, as wide as `x`.
Expr Sinusoids(const Expr& positions, const Expr& x, double base) {
  const int64_t width = x.dim(-1).RequireStatic();
  const DType dtype = internal::WeightType(x);
  std::vector<double> frequencies;
  std::vector<bool> is_sine;
  for (int64_t feature = 0; feature < width; ++feature) {
    is_sine.push_back(feature % 2 == 0);
    frequencies.push_back(
        std::pow(base, -static_cast<double>(feature - feature % 2) / width));
  }
  const Expr angles = ExpandDims(Cast(positions, dtype), -1) *
                      Tensor::Vector(frequencies).Cast(dtype);
  return Select(Tensor::Vector(is_sine), Sin(angles), Cos(angles));
}

}  // namespace

Expr PositionalEncoding::Forward(const Expr& x) {
  if (!RequireBatchOf("PositionalEncoding", x, 1) ||
      !RequirePositive("base", options().base)) {
    return {};
  }
  // One table serves every row, so each sine is computed once.
  const SizeExpr longest =
      x.is_ragged() ? ToSize(Maximum(ReduceMax(RowLengths(x)), 0)) : x.dim(1);
  Expr encoding = Sinusoids(Range(longest), x, options().base);
  if (const Expr mask = StepMask(x); !mask.empty()) {
    encoding =
        Gather(encoding, Cumsum(Cast(mask, kInt64), 1, {.exclusive = true}));
  } else if (x.is_ragged()) {
    encoding = Gather(encoding, RowPositions(x));
  }
  return (options().scale == 1 ? x : x * options().scale) + encoding;
}

Expr PositionalEncoding::operator()(const Expr& x, const Expr& positions,
                                    Location loc) {
  Call call(*this, loc);
  if (!RequireBatchOf("PositionalEncoding", x, 1) ||
      !RequirePositive("base", options().base) ||
      !Require(positions.rank() == 1 || positions.rank() == 2,
               "the positions must be [steps] or [batch, steps], but are " +
                   positions.ToString())) {
    return {};
  }
  return call.Return(x * options().scale +
                     Sinusoids(positions, x, options().base));
}

TransformerEncoderLayer::TransformerEncoderLayer(Module* parent,
                                                 std::string name,
                                                 const Options& options)
    : LayerWith(parent, std::move(name), options),
      self_(this, "self",
            {.heads = options.heads,
             .key_heads = options.key_heads,
             .rotary = options.rotary,
             .window = options.window}),
      self_norm_(this, "self_norm", {.epsilon = options.norm_epsilon}),
      ffn0_(this, "ffn0",
            {.units = options.feed_forward, .activation = options.activation}),
      ffn1_(this, "ffn1", {.units = options.width}),
      ffn_norm_(this, "ffn_norm", {.epsilon = options.norm_epsilon}),
      dropout_(this, "dropout", {.rate = options.dropout}) {}

Expr TransformerEncoderLayer::Residual(
    const Expr& x, LayerNorm& norm,
    const std::function<Expr(const Expr&)>& sublayer) {
  const bool norm_first = options().norm_first;
  const Expr sum = x + dropout_(sublayer(norm_first ? norm(x) : x));
  return norm_first ? sum : norm(sum);
}

Expr TransformerEncoderLayer::SelfAttend(const Expr& x,
                                         const AttentionInputs& inputs) {
  if (!RequireBatchOf("a Transformer layer", x, 1) ||
      !RequirePositive("feed_forward", options().feed_forward) ||
      !Require(x.dim(-1).static_value() == options().width,
               absl::StrFormat("the option `width` is %d, but the input is %s: "
                               "project it with a Dense first",
                               options().width.value(), x.ToString()))) {
    return {};
  }
  return Residual(x, self_norm_,
                  [&](const Expr& input) { return self_(input, inputs); });
}

Expr TransformerEncoderLayer::FeedForward(const Expr& x) {
  return Residual(x, ffn_norm_,
                  [&](const Expr& input) { return ffn1_(ffn0_(input)); });
}

Expr TransformerEncoderLayer::Forward(const Expr& x) {
  return FeedForward(SelfAttend(x, {}));
}

Expr TransformerEncoderLayer::operator()(const Expr& x,
                                         const AttentionInputs& inputs,
                                         Location loc) {
  Call call(*this, loc);
  return call.Return(FeedForward(SelfAttend(x, inputs)));
}

TransformerDecoderLayer::TransformerDecoderLayer(Module* parent,
                                                 std::string name,
                                                 const Options& options)
    : TransformerEncoderLayer(parent, std::move(name), options),
      cross_(this, "cross", {.heads = options.heads}),
      cross_norm_(this, "cross_norm", {.epsilon = options.norm_epsilon}) {}

Expr TransformerDecoderLayer::Decode(
    const Expr& x, const Expr& memory,
    const std::optional<KeyValueCache>& cache) {
  if (memory.empty()) return Forward(x);
  return FeedForward(Residual(SelfAttend(x, {.causal = true, .cache = cache}),
                              cross_norm_, [&](const Expr& input) {
                                return cross_(
                                    input, {.memory = memory, .cache = cache});
                              }));
}

Expr TransformerDecoderLayer::operator()(const Expr& x, const Expr& memory,
                                         Location loc) {
  Call call(*this, loc);
  return call.Return(Decode(x, memory, std::nullopt));
}

Expr TransformerDecoderLayer::operator()(const Expr& x, const Expr& memory,
                                         const KeyValueCache& cache,
                                         Location loc) {
  Call call(*this, loc);
  return call.Return(Decode(x, memory, cache));
}

Expr TransformerDecoderLayer::Forward(const Expr&) {
  return FailTrace(
      "a decoder layer also takes the encoder's output: call layer(x, memory). "
      "With no encoder, call a TransformerEncoderLayer with {.causal = true}");
}

}  // namespace lithe::nn
