// Labels and predictions as metrics read them. Each function fails the trace if
// they do not fit each other.

#ifndef LITHE_TRAINING_DECISIONS_H_
#define LITHE_TRAINING_DECISIONS_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "lithe/expr.h"

namespace lithe::internal {

// Both are under the masks of both.
struct Judged {
  Expr labels;
  Expr scores;
};

// For predictions [..., classes] and labels that are ids or one-hot: int64 ids.
// One outside the classes fails the call.
Judged ClassIds(const Expr& labels, const Expr& predictions,
                std::optional<int64_t> ignore_index);

// For a prediction for each binary label: the labels as bools.
Judged YesOrNo(const Expr& labels, const Expr& predictions,
               std::optional<int64_t> ignore_index);

// Refuses a threshold that all probabilities are above, and names `metric`.
Expr IsAbove(const Expr& scores, double threshold, std::string_view metric);

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_DECISIONS_H_
