#include "compiler/formulas/matrices.h"

namespace lithe::internal {

using ir::Size;

ir::TensorType WithLastDims(mlir::Value x, int count,
                            llvm::ArrayRef<Size> dims) {
  return ir::TypeOf(x).WithShape(Join(ir::ShapeOf(x).drop_back(count), dims));
}

Term Transposed(const Term& x) {
  return {x.emit(), x.emit().TransposeMatrices(x)};
}

Term Times(const Term& lhs, const Term& rhs) {
  return {lhs.emit(), lhs.emit().Matmul(lhs, rhs)};
}

Term BelowDiagonal(const Term& x) {
  const int rank = x.type().Rank();
  return Iota(x.emit(), x.shape(), rank - 2) -
         Iota(x.emit(), x.shape(), rank - 1);
}

Term DiagonalOf(const Term& x) {
  const Size n = ColumnCount(x);
  const ir::Shape grid = {ir::Product(x.shape().drop_back(2)), n};
  const Term places =
      Iota(x.emit(), grid, 0) * (n * n) + Iota(x.emit(), grid, 1) * (n + 1);
  return x.Flatten().At(places.Flatten()).Reshape(x.shape().drop_back());
}

Term SolveTriangle(const Term& matrix, const TriangleOf& triangle,
                   const Term& rhs) {
  return {rhs.emit(), ir::TriangularSolveOp::create(
                          rhs.emit(), rhs.type(), matrix, rhs, triangle.upper,
                          triangle.transposed, triangle.unit_diagonal)};
}

ir::EighOp EighOf(const Term& x) {
  return ir::EighOp::create(x.emit(), WithLastDims(x, 1, {}), x.type(), x);
}

ir::SvdOp SvdOf(const Term& x, bool square_vectors) {
  const Size k = Size::Min(RowCount(x), ColumnCount(x));
  const auto basis = [&](const Size& rows) -> mlir::Type {
    return WithLastDims(x, 2, {rows, square_vectors ? rows : k});
  };
  const mlir::Type vectors[] = {basis(RowCount(x)), basis(ColumnCount(x))};
  return ir::SvdOp::create(x.emit(), WithLastDims(x, 2, {k}), vectors, x);
}

Term Spectrum(const Term& x) {
  return {x.emit(),
          ir::RfftOp::create(
              x.emit(), WithLastDims(x, 1, {BinCount(ColumnCount(x)), 2}), x)};
}

Term SpectrumAdjoint(const Term& spectrum, const Size& length) {
  return {spectrum.emit(),
          ir::RfftAdjointOp::create(
              spectrum.emit(), WithLastDims(spectrum, 2, {length}), spectrum)};
}

}  // namespace lithe::internal
