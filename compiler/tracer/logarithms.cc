#include "compiler/tracer/logarithms.h"

#include <utility>

#include "compiler/tracer/nodes.h"
#include "lithe/masks.h"

namespace lithe {
namespace internal {
namespace {

// Not null during EarlyLogarithms().
thread_local ProbabilityNotes* postponed = nullptr;

}  // namespace

Expr Logarithms(const Expr& p, LogScale scale, Location loc) {
  const Probabilities* note = ProbabilitiesOf(p);
  if (note == nullptr || !note->logarithms) return {};
  OpContext op("", loc);
  const Expr logarithms = note->logarithms(scale);
  if (!logarithms.empty()) Bypass({ExprNode::Of(p)->probabilities});
  return logarithms.WithMask(p.mask());
}

Expr EarlyLogarithms(const Expr& p, LogScale scale,
                     ProbabilityNotes& to_bypass) {
  ProbabilityNotes* const outer = std::exchange(postponed, &to_bypass);
  const Expr logarithms = Logarithms(p, scale);
  postponed = outer;
  return logarithms;
}

void Bypass(const ProbabilityNotes& notes) {
  for (const auto& note : notes) {
    if (postponed == nullptr) {
      note->bypassed = true;
    } else if (!llvm::is_contained(*postponed, note)) {
      postponed->push_back(note);
    }
  }
}

}  // namespace internal

Expr LogProbabilities(const Expr& p, Location loc) {
  return internal::Logarithms(p, internal::LogScale::kProbability, loc);
}

Expr LogOdds(const Expr& p, Location loc) {
  return internal::Logarithms(p, internal::LogScale::kOdds, loc);
}

}  // namespace lithe
