// Formulas along the lines of a Lithe_LineOp.

#ifndef LITHE_COMPILER_FORMULAS_LINES_H_
#define LITHE_COMPILER_FORMULAS_LINES_H_

#include "compiler/formulas/term.h"

namespace lithe::internal {

// The elements that differ only on `axis` or, with `splits`, those within one
// row of axis 0.
struct Lines {
  int axis;
  mlir::Value splits = nullptr;

  Term Running(ir::RunningKind kind, const Term& x) const;
  Term DiscountedSum(const Term& x, const Term& links, bool reverse) const;

  // For each element of `x`, its i64 position in its line.
  Term Positions(const Term& x) const;
  // Each element gets the one before it, and the first of a line gets `first`.
  Term Previous(const Term& x, double first) const;
  // Each element gets the one of its line at `positions`, which are in range.
  Term Take(const Term& x, const Term& positions) const;
};

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_FORMULAS_LINES_H_
