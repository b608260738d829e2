#include <Eigen/Eigenvalues>

#include "runtime/linalg/orthogonal.h"
#include "runtime/routines/optional.h"

namespace lithe::core::linalg {
namespace {

using Eigen::MatrixXd;

bool Factor(const Factoring& matrix, bool with_vectors) {
  MatrixXd a(matrix.rows(), matrix.columns());
  const double scale = matrix.Read(a.data(), /*lower=*/true);
  if (std::isnan(scale)) return false;
  const Eigen::SelfAdjointEigenSolver<MatrixXd> solver(
      a, with_vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
  if (solver.info() != Eigen::Success) return false;
  matrix.Write(0, solver.eigenvalues().data(), scale);
  if (!with_vectors) return true;
  a = solver.eigenvectors();
  for (auto vector : a.colwise()) {
    vector *= SignOfLargest(vector.data(), vector.size());
  }
  matrix.Write(1, a.data());
  return true;
}

}  // namespace

LITHE_OPTIONAL_ROUTINE(eigh) {
  const int results = call.parameters[0];
  FactorEach(context, call, results, [&](const Factoring& matrix) {
    return Factor(matrix, results > 1);
  });
}

}  // namespace lithe::core::linalg
