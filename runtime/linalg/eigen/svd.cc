// Eigen reduces the matrix to two diagonals, and shifted QR steps finish it. Of
// Eigen 3.4.0's whole solvers, JacobiSVD is slow on large matrices, and BDCSVD
// can index before the start of an array.

#include <Eigen/SVD>
#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "runtime/linalg/orthogonal.h"
#include "runtime/routines/optional.h"

namespace lithe::core::linalg {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

// The rotation that takes (x, y) to (length, 0).
struct Rotation {
  Rotation(double x, double y) : length(std::hypot(x, y)) {
    if (length == 0) return;
    c = x / length;
    s = y / length;
  }

  void Apply(double& x, double& y) const {
    const double first = c * x + s * y;
    y = c * y - s * x;
    x = first;
  }
  // `basis` has no rows if it is not wanted.
  void Apply(MatrixXd& basis, Index i, Index j) const {
    if (basis.rows() != 0) {
      basis.applyOnTheRight(i, j, Eigen::JacobiRotation<double>(c, -s));
    }
  }

  double length;
  double c = 1;
  double s = 0;
};

// u B vᵀ, where B has `diagonal` and `above` it.
struct Bidiagonal {
  // Clears row i, whose diagonal element is 0, up to column `last`.
  void ClearRow(Index i, Index last) {
    diagonal[i] = 0;
    double stray = std::exchange(above[i], 0);
    for (Index j = i + 1; j <= last; ++j) {
      const Rotation rotation(diagonal[j], std::exchange(stray, 0));
      diagonal[j] = rotation.length;
      rotation.Apply(u, j, i);
      if (j < last) rotation.Apply(above[j], stray);
    }
  }

  // The eigenvalue of the last 2 x 2 of BᵀB that is nearer to its corner.
  double Shift(Index first, Index last) const {
    const double left = diagonal[last - 1];
    const double up = above[last - 1];
    const double far = last - 1 > first ? above[last - 2] : 0;
    const double corner = diagonal[last] * diagonal[last] + up * up;
    const double half_gap = (left * left + far * far - corner) / 2;
    const double off = left * up;
    return corner -
           off * off /
               (half_gap + std::copysign(std::hypot(half_gap, off), half_gap));
  }

  void Step(Index first, Index last) {
    double lead = diagonal[first] * diagonal[first] - Shift(first, last);
    double stray = diagonal[first] * above[first];
    for (Index i = first; i < last; ++i) {
      const Rotation right(lead, std::exchange(stray, 0));
      if (i > first) above[i - 1] = right.length;
      right.Apply(diagonal[i], above[i]);
      right.Apply(stray, diagonal[i + 1]);
      right.Apply(v, i, i + 1);
      const Rotation left(diagonal[i], std::exchange(stray, 0));
      diagonal[i] = left.length;
      left.Apply(above[i], diagonal[i + 1]);
      if (i + 1 < last) left.Apply(stray, above[i + 1]);
      left.Apply(u, i, i + 1);
      lead = above[i];
    }
  }

  // Makes B diagonal, and returns whether it could.
  bool Diagonalize() {
    const double noise =
        Eigen::NumTraits<double>::epsilon() *
        std::max(diagonal.cwiseAbs().maxCoeff(), above.cwiseAbs().maxCoeff());
    Index steps_left = 50 * diagonal.size();
    for (Index last = diagonal.size() - 1; last > 0;) {
      Index first = last;
      while (first > 0 && std::abs(above[first - 1]) > noise) --first;
      if (first > 0) above[first - 1] = 0;
      if (first == last) {
        --last;
        continue;
      }
      if (steps_left-- == 0) return false;
      Index zero = first;
      while (zero < last && std::abs(diagonal[zero]) > noise) ++zero;
      zero < last ? ClearRow(zero, last) : Step(first, last);
    }
    return true;
  }

  VectorXd diagonal;
  VectorXd above;  // As long, and ends in 0.
  MatrixXd u;
  MatrixXd v;
};

// For a matrix with no more columns than rows. `u` and `v` come as identities,
// or both with no columns.
bool FactorTall(const MatrixXd& a, VectorXd& values, MatrixXd& u, MatrixXd& v) {
  const Index n = a.cols();
  Eigen::internal::UpperBidiagonalization<MatrixXd> reduction(a);
  const MatrixXd square = MatrixXd::Identity(v.cols(), v.cols());
  Bidiagonal b = {VectorXd(n), VectorXd::Zero(n), square, square};
  // The band has the upper diagonal in row 0, from column 1 on.
  const auto& band = reduction.bidiagonal().coeffs();
  for (Index i = 0; i < n; ++i) {
    b.diagonal[i] = band(1, i);
    if (i > 0) b.above[i - 1] = band(0, i);
  }
  if (!b.Diagonalize()) return false;
  std::vector<Index> order(n);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](Index i) { return -std::abs(b.diagonal[i]); });
  for (Index i = 0; i < n; ++i) values[i] = std::abs(b.diagonal[order[i]]);
  if (v.cols() == 0) return true;
  for (Index i = 0; i < n; ++i) {
    u.col(i).head(n) = b.u.col(order[i]);
    v.col(i) = b.v.col(order[i]) * std::copysign(1, b.diagonal[order[i]]);
  }
  u.applyOnTheLeft(reduction.householderU());
  v.applyOnTheLeft(reduction.householderV());
  return true;
}

bool Factor(const Factoring& matrix, bool with_vectors) {
  MatrixXd a(matrix.rows(), matrix.columns());
  const double scale = matrix.Read(a.data());
  if (std::isnan(scale)) return false;
  const auto basis = [&](Index rows, int result) -> MatrixXd {
    return MatrixXd::Identity(rows,
                              with_vectors ? matrix.ColumnsOf(result) : 0);
  };
  VectorXd values(matrix.ColumnsOf(0));
  MatrixXd u = basis(a.rows(), 1);
  MatrixXd v = basis(a.cols(), 2);
  if (a.size() != 0 &&
      !(a.rows() >= a.cols() ? FactorTall(a, values, u, v)
                             : FactorTall(a.transpose(), values, v, u))) {
    return false;
  }
  matrix.Write(0, values.data(), scale);
  if (!with_vectors) return true;
  for (Index i = 0; i < u.cols(); ++i) {
    const double sign = SignOfLargest(u.col(i).data(), u.rows());
    u.col(i) *= sign;
    if (i < values.size()) v.col(i) *= sign;
  }
  matrix.Write(1, u.data());
  matrix.Write(2, v.data());
  return true;
}

}  // namespace

LITHE_OPTIONAL_ROUTINE(svd) {
  const int results = call.parameters[0];
  FactorEach(context, call, results, [&](const Factoring& matrix) {
    return Factor(matrix, results > 1);
  });
}

}  // namespace lithe::core::linalg
