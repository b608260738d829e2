// Linear algebra on stacks of float matrices, `[batch..., rows, columns]`. The
// batch axes may be ragged or masked. Each op can be differentiated twice.
// See docs/reference/linear-algebra.md.

#ifndef LITHE_LINALG_H_
#define LITHE_LINALG_H_

#include "lithe/expr.h"

namespace lithe {

struct TriangleOptions {
  // Whether the upper triangle is meant, and not the lower one.
  bool upper = false;
};

// The lower triangular L with L Lᵀ = a, or with `upper` its transpose. Only
// that triangle of `a` is read, and the gradient is symmetric. A matrix that is
// not positive definite fails the call.
Expr Cholesky(const Operand& a, const TriangleOptions& options = {});

// The solvers take `b` as `[batch..., n, k]` or as one vector `[n]`, and batch
// axes broadcast. A singular matrix fails the call.

// The x with a x = b, where `factor` is Cholesky(a) with the same options.
Expr CholeskySolve(const Operand& factor, const Operand& b,
                   const TriangleOptions& options = {});

struct SolveTriangularOptions {
  // Whether to read the upper triangle, and not the lower one.
  bool upper = false;
  // If false, the system is x a = b, and `b` is `[batch..., k, n]`.
  bool left = true;
  // Whether to take the diagonal as ones, whatever it holds.
  bool unitriangular = false;
};

// The x with a x = b, for a triangular `a`.
Expr SolveTriangular(const Operand& a, const Operand& b,
                     const SolveTriangularOptions& options = {});

struct SolveOptions {
  // If false, the system is x a = b, and `b` is `[batch..., k, n]`.
  bool left = true;
};

// The x with a x = b, for a square `a`.
Expr Solve(const Operand& a, const Operand& b,
           const SolveOptions& options = {});

// The inverse of each matrix; a singular one fails the call. To multiply by it,
// Solve is faster and more accurate.
Expr Inverse(const Operand& a);

struct SlogdetResult {
  Expr sign;  // 1, -1 or 0.
  Expr logabsdet;
};

// The sign of each determinant and the logarithm of its magnitude, which do not
// overflow. A determinant of 0 gives 0 and -inf.
SlogdetResult Slogdet(const Operand& a);
// The logarithm of each determinant: NaN if that is negative.
Expr Logdet(const Operand& a);
// The determinant of each matrix, which may be singular.
Expr Det(const Operand& a);

// In the factorisations below, a matrix with a NaN or an infinity gives NaN.

struct QrOptions {
  // Whether q is `[m, m]` and r is `[m, n]`.
  bool complete = false;
};

struct QrResult {
  Expr q;  // `[batch..., m, min(m, n)]`, with orthonormal columns.
  Expr r;  // `[batch..., min(m, n), n]`, upper triangular.
};

// a = q r, for `[batch..., m, n]`. The gradient needs the first min(m, n)
// columns to be independent.
QrResult Qr(const Operand& a, const QrOptions& options = {});

struct EighResult {
  Expr eigenvalues;   // `[batch..., n]`, ascending.
  Expr eigenvectors;  // In columns. The largest element of each is positive.
};

// The eigenvalues and eigenvectors of symmetric matrices, of which one triangle
// is read. The gradient is symmetric; through the vectors, it needs distinct
// values.
EighResult Eigh(const Operand& a, const TriangleOptions& options = {});
// The eigenvalues of Eigh alone.
Expr Eigvalsh(const Operand& a, const TriangleOptions& options = {});

struct SvdOptions {
  // Whether u and vh are square. If not, they are `[m, k]` and `[k, n]`.
  bool full_matrices = true;
};

struct SvdResult {
  Expr u;   // The largest element of each column is positive.
  Expr s;   // `[batch..., k]` with k = min(m, n), descending.
  Expr vh;  // The right singular vectors, in rows.
};

// a = u diag(s) vh, for `[batch..., m, n]`. A gradient through the vectors
// needs distinct values, and unless `a` is square, no zero among them.
SvdResult Svd(const Operand& a, const SvdOptions& options = {});
// The singular values of Svd alone.
Expr Svdvals(const Operand& a);

}  // namespace lithe

#endif  // LITHE_LINALG_H_
