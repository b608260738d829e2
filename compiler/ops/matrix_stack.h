// The operand of an op of linear algebra.

#ifndef LITHE_COMPILER_OPS_MATRIX_STACK_H_
#define LITHE_COMPILER_OPS_MATRIX_STACK_H_

#include <string>

#include "compiler/formulas/matrices.h"
#include "compiler/masks/batches.h"
#include "compiler/ops/operands.h"

namespace lithe::internal {

enum class Matrices { kAny, kSquare };

// Float matrices, with identities in place of those that a mask hides. Use the
// methods only while the op is ok().
class MatrixStack {
 public:
  MatrixStack(OpContext& op, const Operand& x, const std::string& role,
              Matrices kind);

  const Named& operand() const { return operand_; }
  masked::BatchMask& mask() { return mask_; }
  // The flat values.
  Term term() const { return {op_.emit(), operand_.value.values}; }

  // Values with `own_axes` after the batch axes, under their rows and mask.
  Expr Result(mlir::Value values, int own_axes) const;

  // `guarded`, after a check of `ok`, which has a bool for each matrix. The
  // message names the first that fails and then says `problem`, in which {v0}
  // is its element of `shown`.
  mlir::Value Check(mlir::Value ok, mlir::Value guarded,
                    const std::string& problem, mlir::Value shown = {}) const;

 private:
  OpContext& op_;
  masked::BatchMask mask_;
  Named operand_;
};

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_OPS_MATRIX_STACK_H_
