// The gradient of a pool as a fold over its taps, which is the form that second
// derivatives go through. Compiled code runs the op by a routine.

#include <cmath>

#include "compiler/formulas/windows.h"

namespace lithe::formulas {
namespace {

using ir::BinaryKind;
using mlir::Value;

// Entry `i` combines the taps up to `i`.
ValueList Fold(ir::Emitter& emit, BinaryKind kind, ValueList taps) {
  for (size_t i = 1; i < taps.size(); ++i) {
    taps[i] = emit.Binary(kind, taps[i - 1], taps[i]);
  }
  return taps;
}

ValueList RunningMaxima(ir::Emitter& emit, const Taps& taps, Value input) {
  return Fold(emit, BinaryKind::kMax, taps.Take(input, -INFINITY));
}

// `sums`, each divided by the number of real elements in its window.
Term Shares(const Term& sums, const Taps& taps) {
  if (!taps.HasPadding()) return sums / taps.count();
  ir::Emitter& emit = sums.emit();
  const Value ones = emit.Fill(
      sums.type().WithShape(internal::Join(taps.input_dims(), {1})), 1);
  return sums / Fold(emit, BinaryKind::kAdd, taps.Take(ones)).back();
}

}  // namespace

ValueList Expand(ir::Emitter& emit, ir::PoolGradOp op) {
  Value g = op.getCotangent();
  const Taps taps(emit, op, g);
  if (op.getKind() == ir::PoolKind::kAverage) {
    return {taps.PutBack(ValueList(taps.count(), Shares({emit, g}, taps)))};
  }
  const ValueList maxima = RunningMaxima(emit, taps, op.getInput());
  const Value zero = emit.FillLike(g, 0);
  ValueList shares(maxima.size());
  for (size_t i = maxima.size(); --i > 0;) {
    const Value is_earlier =
        emit.Compare(ir::Predicate::kEq, maxima[i], maxima[i - 1]);
    const Value passed_on = emit.Select(is_earlier, g, zero);
    shares[i] = emit.Select(is_earlier, zero, std::exchange(g, passed_on));
  }
  shares[0] = g;
  return {taps.PutBack(shares)};
}

}  // namespace lithe::formulas
