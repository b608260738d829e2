#include <Eigen/QR>

#include "runtime/linalg/orthogonal.h"
#include "runtime/routines/optional.h"

namespace lithe::core::linalg {
namespace {

using Eigen::MatrixXd;

bool Factor(const Factoring& matrix) {
  MatrixXd a(matrix.rows(), matrix.columns());
  const double scale = matrix.Read(a.data());
  if (std::isnan(scale)) return false;
  MatrixXd q = MatrixXd::Identity(a.rows(), matrix.ColumnsOf(0));
  MatrixXd r = MatrixXd::Zero(q.cols(), a.cols());
  if (a.size() != 0) {
    const Eigen::HouseholderQR<MatrixXd> factors(a);
    q.applyOnTheLeft(factors.householderQ());
    r.triangularView<Eigen::Upper>() = factors.matrixQR().topRows(r.rows());
  }
  matrix.Write(0, q.data());
  matrix.Write(1, r.data(), scale);
  return true;
}

}  // namespace

LITHE_OPTIONAL_ROUTINE(qr) { FactorEach(context, call, 2, Factor); }

}  // namespace lithe::core::linalg
