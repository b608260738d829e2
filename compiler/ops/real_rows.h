// One form for sequences that may be ragged, masked, or padded with lengths.

#ifndef LITHE_COMPILER_OPS_REAL_ROWS_H_
#define LITHE_COMPILER_OPS_REAL_ROWS_H_

#include <string>

#include "compiler/ops/operands.h"

namespace lithe::internal {

// The real steps of `[batch, steps]` integers or `[batch, steps, n]` floats.
class RealRows {
 public:
  // `lengths` are empty, or say how many real steps of each row count. The two
  // roles name the values in messages.
  RealRows(OpContext& op, const Expr& x, const std::string& role,
           Elements elements, const Expr& lengths,
           const std::string& lengths_role);

  // Ragged, with no mask.
  const Expr& values() const { return values_; }

  // `y`, which has the rows of values(), laid out and masked as `x` was. Its
  // padding is zero.
  Expr Restore(const Expr& y) const;
  // `y`, with an element or a row for each row, under any mask of whole rows.
  Expr PerRow(const Expr& y) const;

 private:
  Expr x_;
  // Over the first two axes of `x_`, or empty if all steps count.
  Expr real_;
  Expr values_;
};

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_OPS_REAL_ROWS_H_
