#include "lithe/attention.h"

#include <cmath>
#include <limits>
#include <tuple>

#include "absl/strings/str_format.h"
#include "lithe/control_flow.h"
#include "lithe/ragged_ops.h"
#include "training/inputs.h"

namespace lithe::nn {
namespace {

using namespace lithe::internal;  // NOLINT: the shared checks.

int64_t Product(const ShapeExpr& dims) {
  int64_t product = 1;
  for (const SizeExpr& dim : dims) product *= dim.RequireStatic();
  return product;
}

// Between [..., steps, heads, dim] and [..., heads, steps, dim].
Expr SwapStepsAndHeads(const Expr& x) {
  const int rank = std::max(x.rank(), 3);
  std::vector<int> permutation = AxisRange(0, rank);
  std::swap(permutation[rank - 3], permutation[rank - 2]);
  return Transpose(x, permutation);
}

}  // namespace

Expr AttentionWeights(const Expr& query, const Expr& key,
                      const AttentionMask& mask, Location loc) {
  Scope scope("AttentionWeights", loc);
  if (!RequireFeatures("attention", query)) return {};
  const Expr scores = Matmul(query, key, {.transpose_b = true}) *
                      (1 / std::sqrt(query.dim(-1).RequireStatic()));
  Expr allowed = mask.allowed;
  if (mask.causal) {
    const Expr past =
        Range(scores.dim(-1)) <= ExpandDims(Range(scores.dim(-2)), 1);
    allowed = allowed.empty() ? past : allowed && past;
  }
  if (allowed.empty()) return Softmax(scores);
  return Softmax(
      Select(allowed, scores, -std::numeric_limits<double>::infinity()));
}

Expr MultiHeadAttention::Projection::operator()(const Expr& x,
                                                const ShapeExpr& in,
                                                const ShapeExpr& out,
                                                bool use_bias) {
  Call call(*this, Location::current());
  ShapeExpr shape = in;
  shape.insert(shape.end(), out.begin(), out.end());
  const int64_t inputs = Product(in), outputs = Product(out);
  const Expr kernel =
      Weight("kernel", shape,
             {.dtype = x.dtype(), .fan_in = inputs, .fan_out = outputs});
  Expr y = Matmul(x.flat_values(), Reshape(kernel, {inputs, outputs}));
  if (use_bias) {
    y += Reshape(Weight("bias", out, {init::Zeros(), x.dtype()}), {outputs});
  }
  return call.Return(x.WithFlatValues(y));
}

// Takes and gives dense [..., steps, heads * dim].
AttentionResult MultiHeadAttention::MixHeads(const Expr& query, const Expr& key,
                                             const Expr& value,
                                             const AttentionMask& mask) {
  auto by_head = [&](const Expr& x) {
    return SwapStepsAndHeads(ReshapeTrailing(x, 1, {options().heads, -1}));
  };
  const Expr weights = AttentionWeights(by_head(query), by_head(key), mask);
  const Expr mixed = Matmul(dropout_(weights), by_head(value));
  return {ReshapeTrailing(SwapStepsAndHeads(mixed), 2, {value.dim(-1)}),
          weights};
}

AttentionResult MultiHeadAttention::MixPadded(const Expr& query,
                                              const Expr& key,
                                              const Expr& value,
                                              const Expr& real_keys,
                                              const AttentionInputs& inputs) {
  Expr allowed = inputs.mask;
  if (!allowed.empty()) {
    if (allowed.dtype() != kBool || allowed.rank() < 2 || allowed.rank() > 4) {
      return {FailTrace(absl::StrFormat(
          "the attention mask must be a bool [queries, keys], [batch, queries, "
          "keys] or [batch, heads, queries, keys], but is %s",
          allowed.ToString()))};
    }
    if (allowed.rank() == 3) allowed = ExpandDims(allowed, 1);
  }
  const Expr real =
      real_keys.empty() && key.is_ragged() ? RowPositions(key) >= 0 : real_keys;
  if (!real.empty()) {
    const Expr by_key = ExpandDims(ExpandDims(ToPadded(real, false), 1), 1);
    allowed = allowed.empty() ? by_key : allowed && by_key;
  }
  AttentionResult mixed = MixHeads(ToPadded(query), ToPadded(key),
                                   ToPadded(value), {allowed, inputs.causal});
  if (query.is_ragged()) {
    mixed.output = query.WithFlatValues(
        RaggedFromPadded(mixed.output, RowLengths(query)).flat_values());
  }
  return mixed;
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
  const bool bias = options().use_bias;
  const Expr query = query_(x, {width}, {heads, key_dim}, bias);
  const Expr key = key_(keys, {keys.dim(-1)}, {heads, key_dim}, bias);
  const Expr value = value_(memory, {memory.dim(-1)}, {heads, value_dim}, bias);

  const Expr real_keys = StepMask(memory.mask().empty() ? keys : memory);
  const bool by_row = (query.is_ragged() || key.is_ragged()) &&
                      real_keys.empty() && inputs.mask.empty() &&
                      !wants_weights;
  AttentionResult result;
  if (by_row) {
    result.output =
        Map(std::tuple(query, key, value), [&](Expr q, Expr k, Expr v) {
          return MixHeads(q, k, v, {.causal = inputs.causal}).output;
        });
  } else {
    result = MixPadded(query, key, value, real_keys, inputs);
  }
  result.output = output_(result.output, {heads, value_dim},
                          {or_else(options().output_dim, width)}, bias)
                      .WithMask(x.mask());
  return result;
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
