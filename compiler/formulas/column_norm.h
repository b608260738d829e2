// A float32 norm whose populations run down the columns of a matrix, as those
// of batch, group and instance norm do. Each direction needs two sums for each
// column, which one pass gives, and all else is on whole rows.

#ifndef LITHE_COMPILER_FORMULAS_COLUMN_NORM_H_
#define LITHE_COMPILER_FORMULAS_COLUMN_NORM_H_

#include <optional>

#include "compiler/formulas/expand.h"

namespace lithe::formulas {

// Sees the input as `[outer, length, inner]`, where `length` has the first run
// of the norm's axes along which no weight varies. A *column* is one index of
// `outer` and of `inner`, and a population has one or several of them.
class Columns {
 public:
  // Nothing if the norm is not of that kind. A weight may be null.
  static std::optional<Columns> Of(const Term& input, mlir::Value mask,
                                   llvm::ArrayRef<int64_t> axes,
                                   llvm::ArrayRef<mlir::Value> weights = {});

  // In float64, with a dim of 1 on each of the norm's axes.
  struct Statistics {
    Term mean;
    Term variance;
  };
  // About the mean or, without `center`, about zero. `origins` equals the
  // input, and its gradient is zero.
  Statistics Measure(bool center, const Term& origins) const;

  ValueList Expand(ir::NormOp op) const;
  ValueList Expand(ir::NormGradOp op) const;

 private:
  // What a norm and its gradient share.
  struct Standard {
    Term deviations;
    Term inverse;
    // The inverse times the scale, for each column.
    Term factor;
  };

  Columns(const Term& input, llvm::ArrayRef<int64_t> axes, size_t begin,
          size_t end);

  template <typename Op>
  Standard Standardize(Op op) const;

  // A value of the input's shape, as `[outer, length, inner]`.
  Term Matrices(mlir::Value x) const;
  // From such matrices to a number for each column.
  Term SumColumns(const Term& x) const;
  // From there to one for each population.
  Term SumPopulations(const Term& x) const;
  // From either, or from a weight, to `[outer, 1, inner]`.
  Term Row(mlir::Value x) const;

  Term input_;
  llvm::SmallVector<int64_t> axes_;
  ir::Size outer_;
  ir::Size length_;
  ir::Size inner_;
  // The input's shape, with ones in place of `length`.
  ir::Shape columns_;
  ir::Size columns_per_population_ = 1;
};

}  // namespace lithe::formulas

#endif  // LITHE_COMPILER_FORMULAS_COLUMN_NORM_H_
