// Elimination with row swaps, and general systems.

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/call/views.h"
#include "runtime/linalg/blocks.h"
#include "runtime/routines/optional.h"

namespace lithe::core::linalg {
namespace {

constexpr int64_t kLeafColumns = 8;

template <typename T>
void SwapRows(Block<T> a, int64_t i, int64_t j) {
  if (i != j) std::swap_ranges(&a(i, 0), &a(i, 0) + a.columns, &a(j, 0));
}

// The row of the largest element of a column, or of a NaN.
template <typename T>
struct Pivot {
  void Consider(int64_t i, T value) {
    if (std::abs(value) <= size || std::isnan(size)) return;
    row = i;
    size = std::abs(value);
  }

  int64_t row = 0;
  T size = -1;
};

template <typename T>
void FactorLeaf(Block<T> a, int64_t begin, int64_t end, int64_t* swaps) {
  Pivot<T> pivot;
  for (int64_t i = begin; i < a.rows; ++i) pivot.Consider(i, a(i, begin));
  for (int64_t j = begin; j < end; ++j) {
    SwapRows(a, j, swaps[j] = pivot.row);
    const T* __restrict top = &a(j, 0);
    // Below a pivot of 0 there are only zeros.
    const T divisor = top[j] == 0 ? 1 : top[j];
    pivot = {};
    for (int64_t i = j + 1; i < a.rows; ++i) {
      T* __restrict row = &a(i, 0);
      const T factor = row[j] /= divisor;
      for (int64_t k = j + 1; k < end; ++k) row[k] -= factor * top[k];
      if (j + 1 < end) pivot.Consider(i, row[j + 1]);
    }
  }
}

// Eliminates below the diagonal in some columns, and swaps whole rows.
template <typename T>
void Factor(const Team& team, Block<T> a, int64_t begin, int64_t end,
            int64_t* swaps) {
  if (end - begin <= kLeafColumns) return FactorLeaf(a, begin, end, swaps);
  const int64_t half = Middle(end - begin);
  const Quarters<T> parts(a.Rows(begin, a.rows).Columns(begin, end), half);
  Factor(team, a, begin, begin + half, swaps);
  SolveTriangle(team, parts.first, {.unit_diagonal = true}, parts.above);
  team.SubtractProduct(parts.last, parts.below, parts.above);
  Factor(team, a, begin + half, end, swaps);
}

// Rounding seldom leaves a singular matrix a pivot of exactly 0. So each is
// compared with the terms that cancelled in it, which scaling a row or a column
// does not upset.
template <typename T>
bool IsSingular(Block<T> factors) {
  for (int64_t i = 0; i < factors.rows; ++i) {
    double terms = 0;
    for (int64_t j = 0; j < i; ++j) {
      terms += std::abs(double{factors(i, j)} * factors(j, i));
    }
    if (std::abs(factors(i, i)) <= std::numeric_limits<T>::epsilon() * terms &&
        std::isfinite(terms)) {
      return true;
    }
  }
  return false;
}

}  // namespace

LITHE_OPTIONAL_ROUTINE(lu) {
  const View& input = call.operands[0];
  const int64_t n = input.dims[input.rank - 1];
  ForEachMatrix(
      context, call, 1.0 * n * n * n / 3,
      [&]<typename T>(T, int64_t index, const Team& team) {
        const Block<T> factors = MatrixOf<T>(call.results[0], index);
        int64_t* swaps =
            static_cast<int64_t*>(call.results[1].data) + index * n;
        std::copy_n(MatrixOf<T>(input, index).data, n * n, factors.data);
        Factor(team, factors, 0, n, swaps);
        T sign = 1;
        for (int64_t i = 0; i < n; ++i) sign = swaps[i] == i ? sign : -sign;
        static_cast<T*>(call.results[2].data)[index] = sign;
        static_cast<bool*>(call.results[3].data)[index] = IsSingular(factors);
      });
}

LITHE_OPTIONAL_ROUTINE(lu_solve) {
  const View& result = call.results[0];
  if (BytesOf(result) == 0) return;
  const int64_t n = result.dims[result.rank - 2];
  ForEachMatrix(context, call, 1.0 * n * n * result.dims[result.rank - 1],
                [&]<typename T>(T, int64_t index, const Team& team) {
                  const Block<T> factors = MatrixOf<T>(call.operands[1], index);
                  const int64_t* swaps =
                      static_cast<const int64_t*>(call.operands[2].data) +
                      index * n;
                  const Block<T> x = MatrixOf<T>(result, index);
                  std::copy_n(MatrixOf<T>(call.operands[3], index).data,
                              n * x.columns, x.data);
                  if (call.parameters[0] == 0) {
                    for (int64_t i = 0; i < n; ++i) SwapRows(x, i, swaps[i]);
                    SolveTriangle(team, factors, {.unit_diagonal = true}, x);
                    SolveTriangle(team, factors, {.upper = true}, x);
                  } else {
                    SolveTriangle(team, factors.Transposed(), {}, x);
                    SolveTriangle(team, factors.Transposed(),
                                  {.upper = true, .unit_diagonal = true}, x);
                    for (int64_t i = n; i-- > 0;) SwapRows(x, i, swaps[i]);
                  }
                });
}

}  // namespace lithe::core::linalg
