// Formulas on stacks of matrices, and on spectra. Operands have equal batch
// dims.

#ifndef LITHE_COMPILER_FORMULAS_MATRICES_H_
#define LITHE_COMPILER_FORMULAS_MATRICES_H_

#include "compiler/formulas/term.h"

namespace lithe::internal {

inline ir::Size RowCount(mlir::Value x) {
  return ir::ShapeOf(x).take_back(2).front();
}
inline ir::Size ColumnCount(mlir::Value x) { return ir::ShapeOf(x).back(); }

// The type of `x`, with `dims` in place of its last `count`.
ir::TensorType WithLastDims(mlir::Value x, int count,
                            llvm::ArrayRef<ir::Size> dims);

Term Transposed(const Term& x);
Term Times(const Term& lhs, const Term& rhs);

// For each element, its row less its column.
Term BelowDiagonal(const Term& x);
// `[..., n]` of `[..., n, n]`.
Term DiagonalOf(const Term& x);

struct TriangleOf {
  bool upper = false;
  bool transposed = false;
  bool unit_diagonal = false;
};
// See lithe.triangular_solve.
Term SolveTriangle(const Term& matrix, const TriangleOf& triangle,
                   const Term& rhs);

// The factorisations with their vectors.
ir::EighOp EighOf(const Term& x);
ir::SvdOp SvdOf(const Term& x, bool square_vectors);

// See signal_ops.td.
inline ir::Size BinCount(const ir::Size& length) {
  return ir::Size::FloorDiv(length, 2) + 1;
}
Term Spectrum(const Term& x);
Term SpectrumAdjoint(const Term& spectrum, const ir::Size& length);

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_FORMULAS_MATRICES_H_
