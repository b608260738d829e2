// The note that a value holds probabilities, and the way back to its logits.

#ifndef LITHE_COMPILER_TRACER_PROBABILITIES_H_
#define LITHE_COMPILER_TRACER_PROBABILITIES_H_

#include <functional>
#include <string_view>
#include <vector>

#include "lithe/expr.h"

namespace lithe::internal {

enum class LogScale { kProbability, kOdds };

struct Probabilities {
  // "Sigmoid" or "Softmax".
  std::string_view source;
  // Traces the logarithms, so a program that never asks pays nothing. May be
  // null, or give an empty value.
  std::function<Expr(LogScale)> logarithms = nullptr;
  // Whether something was computed from the logarithms, around the value.
  mutable bool bypassed = false;
};

// Null for any other value.
const Probabilities* ProbabilitiesOf(const Operand& x);
Expr AsProbabilities(const Expr& x, Probabilities note);
Expr NotProbabilities(const Expr& x);

// Applies an op that only moves or casts elements, and so commutes with the
// logarithm. `op` is kept, so it must capture by value.
using ListOp = std::function<Expr(const std::vector<Expr>&)>;
Expr MoveProbabilities(const std::vector<Expr>& operands, ListOp op);
// The same where `moved` is its result already.
Expr MovedFrom(const Expr& moved, const std::vector<Expr>& operands, ListOp op);

// Fails the trace if `logits` are probabilities.
void RefuseProbabilities(const Operand& logits);

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_TRACER_PROBABILITIES_H_
