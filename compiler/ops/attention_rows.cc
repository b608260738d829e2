#include "compiler/ops/attention_rows.h"

#include <array>

#include "lithe/control_flow.h"
#include "lithe/ops.h"

namespace lithe::internal {

using ir::ShapeOf;
using ir::Size;
using mlir::Value;

Expr AttendByRow(OpContext& op, const AttentionSteps& steps,
                 const AttentionOptions& options) {
  ir::Emitter& emit = op.emit();
  auto with_rows = [&](const Expr& x) {
    return MakeRagged(emit, op.Get(x), {false, true, false, false});
  };
  const Traced query = with_rows(steps.query);
  const Traced key = with_rows(steps.key);
  const Traced value =
      op.MatchRows(with_rows(steps.value), key.ragged, "key and value");
  const Value splits = query.ragged[0].splits;
  const Size rows = query.ragged[0].rows(), key_rows = key.ragged[0].rows();
  const Value key_splits =
      op.CheckSizes(key.ragged[0].splits, key_rows, ir::Predicate::kEq, rows,
                    "key has {s0} rows and query {s1}", {}, ShapeOf(splits));
  if (!op.ok()) return {};
  const Expr flat = AttendDense(
      op,
      {op.Result(query.values), op.Result(key.values), op.Result(value.values)},
      options, {splits, key_splits});
  if (!op.ok()) return {};
  if (steps.query.is_ragged()) {
    return op.Result(query.WithValues(op.Get(flat).values));
  }
  return Reshape(
      flat, {steps.query.dim(0), steps.query.dim(1), flat.dim(1), flat.dim(2)});
}

Expr CheckedOffset(const AttentionOptions& options, const Expr& counts,
                   const SizeExpr& keys) {
  const Expr offset = Cast(options.query_offset.WithMask({}), kInt64);
  const Expr fits = offset >= 0 && offset <= keys - counts;
  Assert(fits, "{} queries at the offset {} do not fit among {} keys",
         {BroadcastLike(counts, fits), BroadcastLike(offset, fits), keys});
  return offset;
}

bool HasOnlyRowOffsets(OpContext& op, const AttentionSteps& steps,
                       const AttentionOptions& options) {
  if (options.query_offset.empty() || options.query_offset.rank() != 1 ||
      !options.mask.empty() || !options.bias.empty() ||
      !steps.real_keys.empty()) {
    return false;
  }
  const Size rows = op.Get(options.query_offset.WithMask({})).shape()[0];
  return llvm::all_of(
      std::array{steps.query, steps.key, steps.value}, [&](const Expr& x) {
        return !x.is_ragged() && x.rank() == 4 && op.Get(x).shape()[0] == rows;
      });
}

// The keys that a row has not reached become a row of their own, which has no
// queries. So they are neither read nor copied.
Expr AttendAtRowOffsets(OpContext& op, const AttentionSteps& steps,
                        AttentionOptions options) {
  const SizeExpr rows = steps.query.dim(0), queries = steps.query.dim(1);
  const SizeExpr keys = steps.key.dim(1);
  const Expr ends = CheckedOffset(options, Expr(queries), keys) + queries;
  Assert(Equal(steps.value.dim(1), keys), "value has {} steps and key {}",
         {steps.value.dim(1), keys});
  auto splits = [&](const Expr& used, const SizeExpr& all) {
    const Value lengths =
        op.Get(Reshape(Stack({used, all - used}, 1), {2 * rows})).values;
    return op.ok() ? SplitsOfLengths(op.emit(), lengths) : Value();
  };
  auto flat = [&](const Expr& x) {
    return Reshape(x, {rows * x.dim(1), x.dim(2), x.dim(3)});
  };
  options.alignment = CausalAlignment::kEnd;
  const Expr result = AttendDense(
      op, {flat(steps.query), flat(steps.key), flat(steps.value)}, options,
      {splits(ZerosLike(ends) + queries, queries), splits(ends, keys)});
  if (!op.ok()) return {};
  return Reshape(result, {rows, queries, result.dim(1), result.dim(2)});
}

}  // namespace lithe::internal
