#include "compiler/tracer/masked_call.h"

#include "compiler/tracer/masks.h"
#include "compiler/tracer/op_context.h"
#include "compiler/tracer/probabilities.h"

namespace lithe::internal {
namespace {

// Whether `y` has each padded axis of `x`, at whatever place.
bool KeepsPaddedAxes(const Expr& x, const Expr& y) {
  if (x.is_ragged() || y.is_ragged()) return y.is_ragged();
  const ShapeExpr dims = y.shape();
  for (const MaskPart& part : PartsOf(x)) {
    for (int axis : ListOf(part.padded)) {
      auto same = [&](const SizeExpr& dim) {
        return ProvablyEqual(dim, x.dim(axis));
      };
      if (llvm::none_of(dims, same)) return false;
    }
  }
  return true;
}

}  // namespace

Flat PassMasks(const Flat& values, const FlatBody& copy) {
  Flat copies = values;
  for (AnyExpr& value : copies) {
    if (Expr* x = std::get_if<Expr>(&value)) *x = Bare(*x);
  }
  copies = copy(copies);
  for (auto [i, value] : llvm::enumerate(copies)) {
    Expr* x = std::get_if<Expr>(&value);
    const Expr original = ValueAt<Expr>(values, i);
    if (x == nullptr || original.empty()) continue;
    if (const Probabilities* note = ProbabilitiesOf(original)) {
      *x = AsProbabilities(*x, *note);
    }
    *x = x->WithMask(original.mask());
  }
  return copies;
}

std::vector<ResultNote> NotesOfResults(const Flat& results) {
  std::vector<ResultNote> notes;
  for (size_t i = 0; i < results.size(); ++i) {
    const Expr x = ValueAt<Expr>(results, i);
    const Probabilities* p = ProbabilitiesOf(x);
    notes.push_back({IsPadded(x), p ? p->source : ""});
  }
  return notes;
}

void FollowMasksThroughCall(OpContext& op, const Flat& arguments,
                            const std::vector<ResultNote>& notes,
                            Flat& results) {
  for (auto [i, result] : llvm::enumerate(results)) {
    Expr* y = std::get_if<Expr>(&result);
    if (y == nullptr || !op.ok()) continue;
    for (const AnyExpr& argument : arguments) {
      const Expr* x = std::get_if<Expr>(&argument);
      if (x == nullptr || !HasMask(*x) || KeepsPaddedAxes(*x, *y)) continue;
      op.Fail(
          "an argument has a mask, which a function with a declared "
          "signature cannot take, so its result " +
          y->ToString() +
          " would count the padding. Call its body, or make it with no "
          "signature; to count the padding, pass x.WithMask({})");
    }
    if (i >= notes.size()) continue;
    if (!notes[i].probabilities.empty()) {
      *y = AsProbabilities(*y, {notes[i].probabilities});
    }
    // LoseMask() has an op of its own, so the other results are not affected.
    if (notes[i].masked) *y = LoseMask(*y);
  }
}

}  // namespace lithe::internal
