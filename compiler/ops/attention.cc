// Attention. Ragged rows go through the op by their splits or, where a mask or
// a bias covers the whole batch, padded.

#include "compiler/formulas/attention.h"

#include <cmath>

#include "compiler/ops/attention_rows.h"
#include "compiler/ops/attention_steps.h"
#include "compiler/ops/broadcast.h"
#include "compiler/tracer/precision.h"
#include "lithe/control_flow.h"
#include "lithe/masks.h"
#include "lithe/nn_ops.h"
#include "lithe/ragged_ops.h"

namespace lithe {
namespace {

using internal::AsKeys;
using internal::AsQueries;
using internal::Both;
using internal::Describe;
using internal::Elements;
using internal::Named;
using internal::OpContext;
using internal::RealSteps;
using ir::ShapeOf;
using ir::Size;
using mlir::Value;
using Steps = internal::AttentionSteps;

llvm::SmallVector<Named, 3> GetSteps(OpContext& op, const Steps& steps) {
  const Operand query = steps.query, key = steps.key, value = steps.value;
  return GetOperands(op, {{"query", &query}, {"key", &key}, {"value", &value}},
                     Elements::kFloats);
}

bool AreSame(OpContext& op, const Expr& a, const Expr& b) {
  return !a.empty() && !b.empty() && op.Get(a).values == op.Get(b).values;
}

bool HasBand(const AttentionOptions& options) {
  return options.causal || options.window > 0;
}

void CheckOptions(OpContext& op, const Expr& query,
                  const AttentionOptions& options) {
  if (options.scale && !std::isfinite(*options.scale)) {
    op.Fail("the scale must be finite");
  }
  if (!(options.dropout >= 0 && options.dropout < 1)) {
    op.Fail("dropout must be in [0, 1), but is " +
            std::to_string(options.dropout));
  }
  internal::CheckWindow(op, options);
  if (options.query_offset.empty()) return;
  const Named offset = GetOperand(op, options.query_offset.WithMask({}),
                                  "query_offset", Elements::kIntegers);
  if (!op.ok()) return;
  if (!options.causal) op.Fail("query_offset needs the option `causal`");
  if (offset.value.is_ragged() ||
      (offset.value.rank() != 0 && offset.value.rank() != query.rank() - 3)) {
    op.Fail("needs one offset, or one for each row, but " + Describe(offset) +
            " and query is " + query.ToString());
  }
}

Steps Prepare(OpContext& op, const Expr& query, const Expr& key,
              const Expr& value, const AttentionOptions& options) {
  const auto operands =
      GetSteps(op, {query.WithMask({}), key.WithMask({}), value.WithMask({})});
  if (!op.ok()) return {};
  const bool ragged = query.is_ragged() || key.is_ragged() || value.is_ragged();
  for (auto [x, mask] : llvm::zip(
           operands, std::array{query.mask(), key.mask(), value.mask()})) {
    if (x.value.rank() < 3) {
      op.Fail("needs [batch..., steps, heads, width], but " + Describe(x) +
              "; for one head, use ExpandDims(x, -2)");
    } else if (ragged && (x.value.rank() != 4 || x.value.flat_axis() > 1)) {
      op.Fail(
          "ragged steps need [batch, steps, heads, width] throughout, but " +
          Describe(x) + "; " + internal::kMapOrPad);
    } else if (!mask.empty() && mask.rank() > x.value.rank() - 2) {
      op.Fail("can hide only whole steps, but " + Describe(x) +
              " with the mask " + mask.ToString() +
              "; fill the masked places, and drop it with WithMask({})");
    }
  }
  CheckOptions(op, query, options);
  if (!op.ok()) return {};
  const Expr lined_up = LineUpSteps(value, key);
  Steps steps = {FillPadding(query), FillPadding(key), FillPadding(lined_up),
                 RealSteps(query), RealSteps(key)};
  if (!AreSame(op, steps.real_keys, RealSteps(lined_up))) {
    steps.real_keys = Both(steps.real_keys, RealSteps(lined_up));
  }
  if (key.is_ragged() && value.is_ragged() && op.ok()) {
    steps.value = op.Result(op.MatchRows(
        op.Get(steps.value), operands[1].value.ragged, "key and value"));
  }
  return steps;
}

// For each step of a dense `x`, the real steps between it and the aligned end.
Expr Distances(const Expr& x, const Expr& real, CausalAlignment alignment) {
  const Expr ones = Ones({x.dim(-3)}, kInt64);
  return Cumsum(
      real.empty() ? ones : ones * Cast(real, kInt64), -1,
      {.exclusive = true, .reverse = alignment == CausalAlignment::kEnd});
}

// `x` with only `part` of an axis that counts from the end.
Expr Cut(const Expr& x, int axis, const Slice& part) {
  std::vector<Subscript> subscripts(x.rank() + axis, Slice());
  subscripts.emplace_back(part);
  return x[subscripts];
}

// Whether the keys that no query sees are left out, or only hidden.
enum class Unseen { kDropped, kHidden };

// Turns `options.query_offset` into an alignment or a mask.
Steps AtOffset(Steps dense, const Expr& counts, Unseen unseen,
               AttentionOptions& options) {
  const SizeExpr keys = dense.key.dim(-3);
  const Expr offset = internal::CheckedOffset(options, counts, keys);
  const Expr ends = offset + counts;
  const bool aligns = ends.rank() == 0 && unseen == Unseen::kDropped;
  if (unseen == Unseen::kDropped) {
    Slice seen(0, ToSize(Maximum(ReduceMax(ends), 0)));
    if (aligns && options.window > 0) {
      seen.start = ToSize(Maximum(offset - options.window + 1, 0));
    }
    Assert(Equal(dense.value.dim(-3), keys), "value has {} steps and key {}",
           {dense.value.dim(-3), keys});
    dense.key = Cut(dense.key, -3, seen);
    dense.value = Cut(dense.value, -3, seen);
    for (Expr* x : {&options.mask, &options.bias}) {
      if (x->rank() == 0 || x->dim(-1).static_value() == 1) continue;
      Assert(Equal(x->dim(-1), keys),
             "the mask or bias has {} columns for {} keys", {x->dim(-1), keys});
      *x = Cut(FillPadding(*x), -1, seen);
    }
  }
  options.alignment = CausalAlignment::kEnd;
  if (aligns) return dense;

  const Expr places = Range(dense.key.dim(-3));
  const Expr written =
      ExpandDims(ExpandDims(places < ExpandDims(ends, -1), -1), -1);
  dense.key = Select(written, dense.key, 0);
  dense.value = Select(written, dense.value, 0);
  const Expr levels = ExpandDims(offset, -1) + Range(dense.query.dim(-3));
  internal::MaskByLag(AsQueries(levels) - AsKeys(places), options);
  return dense;
}

// Makes the steps dense, and says with `options.mask` which of them are real.
Steps Padded(OpContext& op, const Steps& steps, Unseen unseen,
             AttentionOptions& options) {
  auto padded_mask = [](const Expr& x, const Expr& real) {
    if (!real.empty()) return ToPadded(real, false);
    return x.is_ragged() ? SequenceMask(RowLengths(x)) : Expr();
  };
  const Steps dense = {ToPadded(steps.query), ToPadded(steps.key),
                       ToPadded(steps.value),
                       padded_mask(steps.query, steps.real_queries),
                       padded_mask(steps.key, steps.real_keys)};
  if (!options.mask.empty()) {
    GetOperand(op, options.mask, "the mask", Elements::kBools);
  }
  if (!dense.real_keys.empty()) {
    options.mask = Both(options.mask, AsKeys(dense.real_keys));
  }
  if (!options.query_offset.empty()) {
    return AtOffset(dense,
                    steps.query.is_ragged() ? RowLengths(steps.query)
                                            : Expr(steps.query.dim(-3)),
                    unseen, options);
  }
  const bool all_real = dense.real_queries.empty() && dense.real_keys.empty();
  if (!HasBand(options) || all_real ||
      (options.window == 0 &&
       AreSame(op, steps.real_queries, steps.real_keys))) {
    return dense;
  }
  const Expr queries =
      AsQueries(Distances(dense.query, dense.real_queries, options.alignment));
  const Expr keys =
      AsKeys(Distances(dense.key, dense.real_keys, options.alignment));
  internal::MaskByLag(options.alignment == CausalAlignment::kEnd
                          ? keys - queries
                          : queries - keys,
                      options);
  return dense;
}

// The operands and attributes of the op.
struct Fitted {
  formulas::Scoring scoring;
  Value value;
};

std::optional<Fitted> Fit(OpContext& op, const Steps& dense,
                          const AttentionOptions& options) {
  const auto operands = GetSteps(op, dense);
  const auto aligned = Align(op, operands, /*own_axes=*/3);
  if (!aligned) return std::nullopt;
  internal::Term query = aligned->terms[0];
  const int rank = query.type().Rank();
  const Size heads = query.shape()[rank - 2];
  const Size width = query.shape().back();
  const Size keys = aligned->terms[1].shape()[rank - 3];
  const Size key_heads = aligned->terms[1].shape()[rank - 2];

  const std::string scored = ": " + Describe(operands[0], operands[1]);
  Value key = op.MatchDim(aligned->terms[1], rank - 1, width,
                          "key has the width {s0} and query {s1}" + scored);
  key = op.CheckSizes(
      key, heads, ir::Predicate::kEq,
      heads == key_heads ? heads : Size::FloorDiv(heads, key_heads) * key_heads,
      "{s0} query heads do not divide among {s2} key heads" + scored,
      key_heads);
  const std::string paired = ": " + Describe(operands[1], operands[2]);
  Value value = op.MatchDim(aligned->terms[2], rank - 3, keys,
                            "value has {s0} steps and key {s1}" + paired);
  value = op.MatchDim(value, rank - 2, key_heads,
                      "value has {s0} heads and key {s1}" + paired);

  const ir::Shape weights = internal::Join(
      query.shape().drop_back(3), {heads, query.shape()[rank - 3], keys});
  auto over_weights = [&](const Expr& x, const char* role, Elements elements) {
    if (x.empty()) return Value();
    return FitToStretch(op, GetOperand(op, x.WithMask({}), role, elements),
                        weights, "the weights are " + Describe(weights));
  };
  const Value bias =
      over_weights(FillPadding(options.bias), "the bias", Elements::kFloats);
  const Value mask = over_weights(options.mask, "the mask", Elements::kBools);
  if (bias && internal::DTypeOf(bias) != operands[0].value.dtype()) {
    op.Fail("needs one type, but " + Describe(operands[0]) +
            " and the bias is " + Describe(bias) + "; use Cast");
  }
  if (!op.ok()) return std::nullopt;

  double scale = options.scale.value_or(1);
  if (!options.scale && width.IsStatic()) {
    scale = 1 / std::sqrt(std::max<int64_t>(width.constant(), 1));
  } else if (!options.scale) {
    query = query / query.Like(width).Apply(ir::UnaryKind::kSqrt);
  }
  const ir::Causal causal = !HasBand(options) ? ir::Causal::kNone
                            : options.alignment == CausalAlignment::kEnd
                                ? ir::Causal::kEnd
                                : ir::Causal::kStart;
  // No size is as large as this limit, and sums with it cannot overflow.
  constexpr int64_t kFarthest = int64_t{1} << 62;
  std::optional<int64_t> behind, ahead;
  if (options.window > 0) behind = std::min(options.window - 1, kFarthest);
  if (!options.causal) ahead = behind;
  return Fitted{{query, key, bias, mask, scale, causal, behind, ahead}, value};
}

}  // namespace

Expr internal::AttendDense(OpContext& op, const AttentionSteps& dense,
                           const AttentionOptions& options,
                           mlir::ValueRange splits) {
  const std::optional<Fitted> fitted = Fit(op, dense, options);
  Value seed;
  if (options.dropout > 0) {
    constexpr int64_t kSeeds = int64_t{1} << 53;
    seed = op.Get(options.generator->Integers(ShapeExpr(), kSeeds)).values;
  }
  if (!op.ok()) return {};
  const auto& [query, key, bias, allowed, scale, causal, behind, ahead] =
      fitted->scoring;
  auto attribute = [&](std::optional<int64_t> keys) {
    return keys ? op.emit().getI64IntegerAttr(*keys) : mlir::IntegerAttr();
  };
  const ir::TensorType type = ir::TypeOf(query);
  const UserProducts products(op);
  return op.Result(Value(ir::AttentionOp::create(
      op.emit(), type.WithDim(type.Rank() - 1, ShapeOf(fitted->value).back()),
      query, key, fitted->value, bias, allowed, seed, splits,
      /*extras=*/mlir::ValueRange(), llvm::APFloat(scale), causal,
      llvm::APFloat(options.dropout), attribute(behind), attribute(ahead),
      /*change=*/nullptr,
      /*reweight=*/nullptr)));
}

Expr ScaledDotProductAttention(const Expr& query, const Expr& key,
                               const Expr& value,
                               const AttentionOptions& options, Location loc) {
  OpContext op("ScaledDotProductAttention", loc);
  const Steps steps = Prepare(op, query, key, value, options);
  if (options.dropout > 0 && !options.generator) {
    op.Fail("dropout needs the option `generator`");
  }
  if (!op.ok()) return {};
  const bool by_row =
      (query.is_ragged() || key.is_ragged() || value.is_ragged()) &&
      options.mask.empty() && options.bias.empty() && steps.real_keys.empty() &&
      options.query_offset.empty() &&
      (!HasBand(options) || steps.real_queries.empty());
  if (by_row) return AttendByRow(op, steps, options).WithMask(query.mask());
  if (HasOnlyRowOffsets(op, steps, options)) {
    return AttendAtRowOffsets(op, steps, options).WithMask(query.mask());
  }
  AttentionOptions dense_options = options;
  const Steps dense = Padded(op, steps, Unseen::kDropped, dense_options);
  return internal::Unpadded(AttendDense(op, dense, dense_options), query);
}

Expr ScaledDotProductWeights(const Expr& query, const Expr& key,
                             const AttentionOptions& options, Location loc) {
  OpContext op("ScaledDotProductWeights", loc);
  const Steps steps = Prepare(op, query, key, key, options);
  if (!op.ok()) return {};
  AttentionOptions dense_options = options;
  const Steps dense = Padded(op, steps, Unseen::kHidden, dense_options);
  const std::optional<Fitted> fitted = Fit(op, dense, dense_options);
  if (!fitted) return {};
  const internal::UserProducts products(op);
  return Softmax(op.Result(Value(fitted->scoring.Scores(op.emit()))));
}

}  // namespace lithe
