#ifndef LITHE_TRAINING_WEIGHT_PART_H_
#define LITHE_TRAINING_WEIGHT_PART_H_

#include "lithe/derivatives.h"
#include "lithe/ops.h"

namespace lithe::internal {

// The part of a weight, and of its slots, that a step updates: some distinct
// rows or, if `rows` is empty, all of it.
struct WeightPart {
  Expr Read(const Variable& variable) const {
    return rows.empty() ? Expr(variable) : Gather(variable, rows);
  }
  void Add(const Variable& variable, const Expr& change) const {
    if (rows.empty()) return AssignAdd(variable, change);
    Assign(variable, ScatterAdd(variable, rows, change));
  }

  Expr rows;
};

// The rows of a whole `gradient` for which the vector `chosen` is true.
inline RowGradient RowsWhere(const Expr& chosen, const Expr& gradient) {
  const Expr rows = BooleanMask(Range(gradient.dim(0)), chosen);
  return {rows, Gather(gradient, rows)};
}

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_WEIGHT_PART_H_
