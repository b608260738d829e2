// The statistics of lithe.norm, which the user can also have alone.

#ifndef LITHE_COMPILER_FORMULAS_NORM_H_
#define LITHE_COMPILER_FORMULAS_NORM_H_

#include "compiler/formulas/expand.h"

namespace lithe::formulas {

// The elements that are normalised together. The arguments are those of the op.
class Population {
 public:
  Population(const Term& input, mlir::Value mask, llvm::ArrayRef<int64_t> axes);

  // Zero where the mask is false.
  Term Real(const Term& x) const;
  // These keep a dim of 1 on each axis, and need zeros where the mask is false.
  Term Sum(const Term& x) const;
  Term Mean(const Term& x) const { return Sum(x) / count_; }
  // At least 1.
  const Term& count() const { return count_; }

  struct Spread {
    Term mean;
    Term deviations;
    Term variance;
  };
  // About the mean or, without `center`, about zero.
  Spread Measure(bool center) const;

 private:
  Term Count() const;

  Term input_;
  mlir::Value mask_;
  llvm::SmallVector<int64_t> axes_;
  Term count_;
};

}  // namespace lithe::formulas

#endif  // LITHE_COMPILER_FORMULAS_NORM_H_
