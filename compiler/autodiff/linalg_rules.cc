// Gradient rules of the solves and factorisations.

#include <cmath>

#include "compiler/autodiff/rule.h"
#include "compiler/formulas/matrices.h"

namespace lithe::autodiff {
namespace {

using namespace internal;  // NOLINT: the formulas.
using ir::Size;
using mlir::Value;

// The cotangent of the matrix of a system, from that of its right side.
Term MatrixCotangent(const Term& x, const Term& of_rhs, bool transposed) {
  return transposed ? Times(-x, Transposed(of_rhs))
                    : Times(-of_rhs, Transposed(x));
}

void PullTriangularSolve(ir::TriangularSolveOp op, Pullback& p) {
  const Term of_rhs =
      SolveTriangle({p, op.getMatrix()},
                    {op.getUpper(), !op.getTransposed(), op.getUnitDiagonal()},
                    {p, p.Of(op)});
  p.Give(op.getRhs(), Value(of_rhs));
  p.Give(op.getMatrix(), [&]() -> Value {
    const Term all = MatrixCotangent({p, op}, of_rhs, op.getTransposed());
    const Term depth = BelowDiagonal(all) * (op.getUpper() ? -1 : 1);
    return Where(depth >= (op.getUnitDiagonal() ? 1 : 0), all, 0);
  });
}

void ConnectLuSolve(ir::LuSolveOp op, Dependences& graph) {
  graph.Connect(op.getMatrix(), op);
  graph.Connect(op.getRhs(), op);
}

void PullLuSolve(ir::LuSolveOp op, Pullback& p) {
  const Value of_rhs =
      ir::LuSolveOp::create(p, op.getType(), op.getMatrix(), op.getFactors(),
                            op.getSwaps(), p.Of(op), !op.getTransposed());
  p.Give(op.getRhs(), of_rhs);
  p.Give(op.getMatrix(), [&]() -> Value {
    return MatrixCotangent({p, op}, {p, of_rhs}, op.getTransposed());
  });
}

void PullCholesky(ir::CholeskyOp op, Pullback& p) {
  const Value factor = op.getFactor();
  p.Give(op.getInput(), [&]() -> Value {
    return ir::CholeskyGradOp::create(p, factor.getType(), factor,
                                      p.OfOrZeros(factor));
  });
}

Term Lower(const Term& x) { return Where(BelowDiagonal(x) >= 0, x, 0); }

// The result is L⁻ᵀ P L⁻¹, where P is symmetric, and its lower triangle is half
// that of Lᵀ G.
void PullCholeskyGrad(ir::CholeskyGradOp op, Pullback& p) {
  const Term factor(p, op.getFactor());
  const Term h(p, p.Of(op));
  const Term half_solved = SolveTriangle(factor, {}, (h + Transposed(h)) * 0.5);
  const Term of_p = SolveTriangle(factor, {}, Transposed(half_solved));
  const Term of_product =
      Lower(Where(BelowDiagonal(of_p) > 0, of_p, of_p * 0.5));
  p.Give(op.getCotangent(),
         [&]() -> Value { return Times(Lower(factor), of_product); });
  p.Give(op.getFactor(), [&]() -> Value {
    return Lower(Times(Lower({p, op.getCotangent()}), Transposed(of_product)) -
                 Times({p, op}, Transposed(half_solved)) * 2);
  });
}

Term Part(const Term& x, int axis_from_end, const Size& begin,
          const Size& end) {
  return {x.emit(), SliceAxis(x.emit(), x, x.type().Rank() - axis_from_end,
                              begin, end - begin)};
}
Term Columns(const Term& x, const Size& begin, const Size& end) {
  return Part(x, 1, begin, end);
}

// The first `count` columns of an orthonormal basis, and their cotangent.
struct Basis {
  Basis(Value all, const Size& count, Pullback& p)
      : vectors(Columns({p, all}, 0, count)),
        cotangent(Columns({p, p.OfOrZeros(all)}, 0, count)) {
    const Size width = ColumnCount(all);
    if (width == count || !p.Of(all)) return;
    // The others span what is left, and turn no more than that makes them.
    const Term of_others = Columns({p, p.Of(all)}, count, width);
    cotangent = cotangent - Times(Columns({p, all}, count, width),
                                  Times(Transposed(of_others), vectors));
  }

  Term vectors;
  Term cotangent;
};

// A wide input is [X Y], with X = Q U and Y = Q V.
void PullQr(ir::QrOp op, Pullback& p) {
  const Term input(p, op.getInput());
  const Size n = ColumnCount(input);
  const Size k = Size::Min(RowCount(input), n);
  auto [q, of_q] = Basis(op.getQ(), k, p);
  const Term u = Columns(Part({p, op.getR()}, 2, 0, k), 0, k);
  const Term of_r = Part({p, p.OfOrZeros(op.getR())}, 2, 0, k);
  const Term of_v = Columns(of_r, k, n);
  if (k != n) of_q = of_q + Times(Columns(input, k, n), Transposed(of_v));
  const Term m =
      Times(u, Transposed(Columns(of_r, 0, k))) - Times(Transposed(of_q), q);
  const Term symmetric = Where(BelowDiagonal(m) >= 0, m, Transposed(m));
  const Term of_x = Transposed(SolveTriangle(
      u, {.upper = true}, Transposed(of_q + Times(q, symmetric))));
  p.Give(input,
         k == n ? Value(of_x)
                : p.Concat({of_x, Times(q, of_v)}, input.type().Rank() - 1));
}

// `[..., n]` as `[..., 1, n]`, which scales the columns of a matrix.
Term AsRow(const Term& x) {
  return x.Reshape(WithLastDims(x, 1, {1, ColumnCount(x)}).getShape());
}

// Vectors that get no gradient add nothing, even where their values are equal.
Term Ratio(const Term& x, const Term& divisor) {
  return x / Where(x.Differs(0) | divisor.Differs(0), divisor, 1);
}

Term Skew(const Term& x) { return x - Transposed(x); }

void PullEigh(ir::EighOp op, Pullback& p) {
  const Term input(p, op.getInput());
  const Term vectors(
      p, op.getVectors() ? op.getVectors() : EighOf(input).getVectors());
  Term left = vectors * AsRow({p, p.OfOrZeros(op.getValues())});
  if (const Value g = op.getVectors() ? p.Of(op.getVectors()) : Value()) {
    const Term gaps = Skew(vectors.Like(AsRow({p, op.getValues()})));
    const Term turn = Skew(Times(Transposed(vectors), {p, g})) * 0.5;
    left = left + Times(vectors, Ratio(turn, gaps));
  }
  p.Give(input, Value(Times(left, Transposed(vectors))));
}

// What a basis gains by leaving its span, if there is room to.
Term Outward(const Basis& basis, const Term& values) {
  const Size room = RowCount(basis.vectors) - ColumnCount(basis.vectors);
  if (room == 0) return basis.vectors.Like(0);
  const Term outside =
      basis.cotangent -
      Times(basis.vectors, Times(Transposed(basis.vectors), basis.cotangent));
  return Ratio(outside,
               outside.Like(Where(values.Like(room) > 0, values, HUGE_VAL)));
}

void PullSvd(ir::SvdOp op, Pullback& p) {
  const Term input(p, op.getInput());
  const Term values = AsRow({p, op.getValues()});
  const mlir::ValueRange vectors = op.getVectors().empty()
                                       ? SvdOf(input, false).getVectors()
                                       : op.getVectors();
  const Basis u(vectors[0], ColumnCount(values), p);
  const Basis v(vectors[1], ColumnCount(values), p);
  Term left = u.vectors * AsRow({p, p.OfOrZeros(op.getValues())});
  if (!p.Of(vectors[0]) && !p.Of(vectors[1])) {
    return p.Give(input, Value(Times(left, Transposed(v.vectors))));
  }
  const Term of_u = Skew(Times(Transposed(u.vectors), u.cotangent));
  const Term of_v = Skew(Times(Transposed(v.vectors), v.cotangent));
  const Term s = of_u.Like(values);
  const Term turn =
      Ratio(of_u * s + of_v * Transposed(s), Skew(s) * (s + Transposed(s)));
  left = left + Times(u.vectors, turn) + Outward(u, values);
  Term total = Times(left, Transposed(v.vectors));
  if (RowCount(v.vectors) != ColumnCount(v.vectors)) {
    total = total + Times(u.vectors, Transposed(Outward(v, values)));
  }
  p.Give(input, Value(total));
}

}  // namespace

void AttachLinalgRules(mlir::MLIRContext& context) {
  AttachRule<ir::TriangularSolveOp, PullTriangularSolve>(context);
  AttachRule<ir::LuSolveOp, PullLuSolve, ConnectLuSolve>(context);
  AttachRule<ir::CholeskyOp, PullCholesky>(context);
  AttachRule<ir::CholeskyGradOp, PullCholeskyGrad>(context);
  AttachRule<ir::QrOp, PullQr>(context);
  AttachRule<ir::EighOp, PullEigh>(context);
  AttachRule<ir::SvdOp, PullSvd>(context);
}

}  // namespace lithe::autodiff
