// Linear systems, inverses and determinants.

#include <limits>

#include "compiler/ops/broadcast.h"
#include "compiler/ops/matrix_stack.h"
#include "lithe/linalg.h"

namespace lithe {
namespace {

using namespace internal;  // NOLINT: the parts of ops.
using mlir::Value;

// Solves for `rhs`, given the parts of the matrices with its batch dims.
using Solver =
    llvm::function_ref<Term(const ValueList& parts, const Term& rhs)>;

// One matrix for a whole batch takes all right sides as its columns.
Term SolveAsColumns(const ValueList& parts, const Term& rhs, Solver solve) {
  const int batch_rank = rhs.type().Rank() - 2;
  const Term moved(rhs.emit(), MoveAxes(rhs.emit(), rhs, batch_rank, 1, 0));
  const Term x = solve(
      parts,
      moved.Reshape({RowCount(rhs), ir::Product(moved.shape().drop_front())}));
  return {rhs.emit(),
          MoveAxes(rhs.emit(), x.Reshape(moved.shape()), 0, 1, batch_rank)};
}

// `parts` are what `solve` needs of the matrices, each with two axes after
// their batch axes. If not `left`, it gets the transposed right sides.
Expr SolveSystems(OpContext& op, MatrixStack& a, const ValueList& parts,
                  const Operand& b, bool left, Solver solve) {
  const bool is_vector = b.expr() != nullptr && b.expr()->rank() == 1;
  const int own_axes = is_vector ? 1 : 2;
  Named rhs = GetOperand(op, a.mask().Take(b, own_axes), "b", Elements::kFloats,
                         a.operand().value.dtype());
  if (!RequireUniformTail(op, rhs, own_axes, kMapOrPad)) return {};
  const std::string both = Describe(a.operand(), rhs);
  if (rhs.value.dtype() != a.operand().value.dtype()) {
    return op.Fail("needs one element type, but " + both + "; use Cast");
  }
  ir::Emitter& emit = op.emit();
  Value& values = rhs.value.values;
  if (is_vector) {
    rhs.value = InsertAxis(emit, rhs.value, 1);
  } else if (!left) {
    values = emit.TransposeMatrices(values);
  }
  values = op.MatchDim(
      values, ir::TypeOf(values).Rank() - 2, RowCount(a.term()),
      std::string("b needs a ") +
          (is_vector ? "value" : (left ? "row" : "column")) +
          " for each row of the matrix, but " + both + ": {s0} against {s1}" +
          (is_vector ? "" : "; a batch of vectors needs an axis of size 1"));
  if (!op.ok()) return {};

  Traced x;
  if (a.operand().value.rank() == 2) {
    x = rhs.value.WithValues(SolveAsColumns(parts, {emit, values}, solve));
  } else {
    llvm::SmallVector<Named> operands = {rhs};
    for (Value part : parts) {
      operands.push_back(
          {a.operand().role, a.operand().value.WithValues(part)});
    }
    const std::optional<Aligned> aligned = Align(op, operands, 2);
    if (!aligned) return {};
    x = aligned->With(solve({aligned->terms.begin() + 1, aligned->terms.end()},
                            aligned->terms[0]));
  }
  if (is_vector) {
    x.values = emit.Reshape(x.values, ir::ShapeOf(x.values).drop_back());
  } else if (!left) {
    x.values = emit.TransposeMatrices(x.values);
  }
  return a.mask().Give(op.Result(x), own_axes);
}

Term AlongLast(ir::Reduction kind, const Term& x) {
  return Term(x.emit(), x.emit().Reduce(kind, x, {x.type().Rank() - 1}))
      .Reshape(x.shape().drop_back());
}

// A number for each matrix, as `[..., 1, 1]`.
Term ForEachElement(const Term& x) {
  return x.Reshape(Join(x.shape(), {1, 1}));
}

Value CheckDiagonal(const MatrixStack& a) {
  const Term is_zero = DiagonalOf(a.term().StopGradient()).Equals(0);
  return a.Check(
      AlongLast(ir::Reduction::kSum, is_zero.ToInt64()).Equals(0), a.term(),
      "is singular: it has a 0 on its diagonal; add a small multiple "
      "of the identity to it");
}

struct Elimination {
  explicit Elimination(const Term& a) : matrix(a) {
    ir::Emitter& emit = a.emit();
    const ir::TensorType each = WithLastDims(a, 2, {});
    lu = ir::LuOp::create(
        emit, a.type(), WithLastDims(a, 1, {}).WithElement(emit.getI64Type()),
        each, each.WithElement(emit.getI1Type()), a.StopGradient());
  }

  Term Pivots() { return DiagonalOf({matrix.emit(), lu.getFactors()}); }

  // The factors, once the call has failed if a matrix is singular.
  Value CheckedFactors(const MatrixStack& stack) {
    return stack.Check(
        matrix.emit().Unary(ir::UnaryKind::kNot, lu.getSingular()),
        lu.getFactors(),
        "is singular, to within rounding; add a small multiple of the identity "
        "to it, or use float64, or Svd for a least-squares solution");
  }

  Term Inverse(Value factors, bool transposed) {
    const Term identity =
        BelowDiagonal(matrix).Equals(0).Cast(matrix.type().getElement());
    return {matrix.emit(),
            ir::LuSolveOp::create(matrix.emit(), matrix.type(), matrix, factors,
                                  lu.getSwaps(), identity, transposed)};
  }

  // `value`, with the gradient of the logarithm of the determinant.
  Term AsLogarithm(const Term& value) {
    return WithGradient({matrix}, value, [&](const Term& g) -> ValueList {
      return {Inverse(lu.getFactors(), true) * ForEachElement(g)};
    });
  }

  Term SignedProduct(const Term& pivots) {
    const Term product = AlongLast(ir::Reduction::kProd, pivots) * lu.getSign();
    return Where(product.Differs(0), product, 0);
  }
  Term Sign() { return SignedProduct(Pivots().Apply(ir::UnaryKind::kSign)); }
  Term LogMagnitude() {
    return AsLogarithm(AlongLast(
        ir::Reduction::kSum,
        Pivots().Apply(ir::UnaryKind::kAbs).Apply(ir::UnaryKind::kLog)));
  }

  Term matrix;
  ir::LuOp lu;
};

}  // namespace

Expr CholeskySolve(const Operand& factor, const Operand& b,
                   const TriangleOptions& options) {
  OpContext op("CholeskySolve", factor.location());
  MatrixStack stack(op, factor, "factor", Matrices::kSquare);
  if (!op.ok()) return {};
  return SolveSystems(op, stack, {CheckDiagonal(stack)}, b, /*left=*/true,
                      [&](const ValueList& parts, const Term& rhs) {
                        const Term matrix(op.emit(), parts[0]);
                        const bool upper = options.upper;
                        return SolveTriangle(
                            matrix, {upper, !upper},
                            SolveTriangle(matrix, {upper, upper}, rhs));
                      });
}

Expr SolveTriangular(const Operand& a, const Operand& b,
                     const SolveTriangularOptions& options) {
  OpContext op("SolveTriangular", a.location());
  MatrixStack stack(op, a, "a", Matrices::kSquare);
  if (!op.ok()) return {};
  const Value matrix =
      options.unitriangular ? Value(stack.term()) : CheckDiagonal(stack);
  return SolveSystems(
      op, stack, {matrix}, b, options.left,
      [&](const ValueList& parts, const Term& rhs) {
        return SolveTriangle(
            {op.emit(), parts[0]},
            {options.upper, !options.left, options.unitriangular}, rhs);
      });
}

Expr Solve(const Operand& a, const Operand& b, const SolveOptions& options) {
  OpContext op("Solve", a.location());
  MatrixStack stack(op, a, "a", Matrices::kSquare);
  if (!op.ok()) return {};
  ir::Emitter& emit = op.emit();
  Elimination elimination(stack.term());
  const Term swaps(emit, elimination.lu.getSwaps());
  return SolveSystems(
      op, stack,
      {stack.term(), elimination.CheckedFactors(stack),
       swaps.Reshape(Join(swaps.shape(), {1}))},
      b, options.left, [&](const ValueList& parts, const Term& rhs) {
        return Term(
            emit, ir::LuSolveOp::create(
                      emit, rhs.type(), parts[0], parts[1],
                      emit.Reshape(parts[2], ir::ShapeOf(parts[2]).drop_back()),
                      rhs, !options.left));
      });
}

Expr Inverse(const Operand& a) {
  OpContext op("Inverse", a.location());
  const MatrixStack stack(op, a, "a", Matrices::kSquare);
  if (!op.ok()) return {};
  Elimination elimination(stack.term());
  return stack.Result(
      elimination.Inverse(elimination.CheckedFactors(stack), false), 2);
}

SlogdetResult Slogdet(const Operand& a) {
  OpContext op("Slogdet", a.location());
  const MatrixStack stack(op, a, "a", Matrices::kSquare);
  if (!op.ok()) return {};
  Elimination elimination(stack.term());
  return {stack.Result(elimination.Sign(), 0),
          stack.Result(elimination.LogMagnitude(), 0)};
}

Expr Logdet(const Operand& a) {
  OpContext op("Logdet", a.location());
  const MatrixStack stack(op, a, "a", Matrices::kSquare);
  if (!op.ok()) return {};
  Elimination elimination(stack.term());
  const Term sign = elimination.Sign();
  return stack.Result(elimination.LogMagnitude() +
                          Where(sign >= 0, sign.Like(0),
                                std::numeric_limits<double>::quiet_NaN()),
                      0);
}

// The gradient is the determinant times the transposed inverse. For a singular
// matrix that product has a limit, which a tiny pivot in place of 0 gives.
Expr Det(const Operand& a) {
  OpContext op("Det", a.location());
  const MatrixStack stack(op, a, "a", Matrices::kSquare);
  if (!op.ok()) return {};
  Elimination elimination(stack.term());
  const Term pivots = elimination.Pivots();
  const Term value = elimination.SignedProduct(pivots);
  const Term one =
      elimination.AsLogarithm(value.Like(0)).Apply(ir::UnaryKind::kExp);
  const auto backward = [&](const Term& g) -> ValueList {
    const Term least = AlongLast(
        ir::Reduction::kMin,
        Where(pivots.Differs(0), pivots.Apply(ir::UnaryKind::kAbs), 1));
    const double epsilon = value.type().getElement().isF32()
                               ? std::numeric_limits<float>::epsilon()
                               : std::numeric_limits<double>::epsilon();
    const Term exact(op.emit(), elimination.lu.getFactors());
    const Term factors =
        Where(BelowDiagonal(exact).Differs(0) | exact.Differs(0), exact,
              ForEachElement(AtMost(least, 1) * epsilon));
    return {elimination.Inverse(factors, true) *
            ForEachElement(g * one *
                           elimination.SignedProduct(DiagonalOf(factors)))};
  };
  return stack.Result(WithGradient({stack.term()}, value, backward), 0);
}

}  // namespace lithe
