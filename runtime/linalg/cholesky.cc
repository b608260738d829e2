// The Cholesky factorisation, and its gradient.

#include <algorithm>
#include <cmath>

#include "runtime/linalg/blocks.h"
#include "runtime/routines/optional.h"

namespace lithe::core::linalg {
namespace {

template <typename T>
int64_t FactorLeaf(Block<T> a) {
  for (int64_t j = 0; j < a.rows; ++j) {
    if (!(a(j, j) > 0) || std::isinf(a(j, j))) return j + 1;
    const T root = a(j, j) = std::sqrt(a(j, j));
    for (int64_t i = j + 1; i < a.rows; ++i) {
      const T factor = a(i, j) /= root;
      for (int64_t k = j + 1; k <= i; ++k) a(i, k) -= factor * a(k, j);
    }
  }
  return 0;
}

// Factors the lower triangle in place, and may spoil the rest. Returns 0, or
// the order of the first leading minor that is not positive definite.
template <typename T>
int64_t Factor(const Team& team, Block<T> a) {
  if (a.rows <= kLeafRows) return FactorLeaf(a);
  const int64_t middle = Middle(a.rows);
  const Quarters<T> parts(a, middle);
  if (const int64_t failure = Factor(team, parts.first)) return failure;
  // A solve is fastest on contiguous rows, which the unused quarter offers.
  team.Transpose(parts.below, parts.above);
  SolveTriangle(team, parts.first, {}, parts.above);
  team.Transpose(parts.above, parts.below);
  team.SubtractLowerProduct(parts.last, parts.below, parts.above);
  const int64_t failure = Factor(team, parts.last);
  return failure == 0 ? 0 : middle + failure;
}

// Calls visit(row) for each row of a block, whose elements it passes over.
template <typename T, typename Visit>
void ForEachRow(const Team& team, const Block<T>& block, const Visit& visit) {
  constexpr int64_t kRows = 64;
  team.ForEach((block.rows + kRows - 1) / kRows,
               team.ThreadsFor(4.0 * block.rows * block.columns) > 1,
               [&](int64_t part, const Team&) {
                 const int64_t end = std::min((part + 1) * kRows, block.rows);
                 for (int64_t row = part * kRows; row < end; ++row) visit(row);
               });
}

template <typename T>
void ReverseLeaf(Block<T> factor, Block<T> g) {
  for (int64_t j = g.rows; j-- > 0;) {
    T diagonal = g(j, j);
    for (int64_t i = j + 1; i < g.rows; ++i) {
      T sum = g(i, j);
      for (int64_t k = j + 1; k < g.rows; ++k) sum -= g(i, k) * factor(k, j);
      g(j, i) = g(i, j) = sum / factor(j, j);
      diagonal -= g(i, j) * factor(i, j);
    }
    g(j, j) = diagonal / factor(j, j);
  }
}

// The steps of Factor, backwards: from half of the factor's cotangent, in the
// lower triangle of g, to the symmetric one of the input. That is a sixth of
// the work of the closed formula.
template <typename T>
void Reverse(const Team& team, Block<T> factor, Block<T> g) {
  if (g.rows <= kLeafRows) return ReverseLeaf(factor, g);
  const int64_t middle = Middle(g.rows);
  const Quarters<T> l(factor, middle);
  const Quarters<T> parts(g, middle);
  Reverse(team, l.last, parts.last);
  team.SubtractProduct(parts.below, parts.last, l.below);
  team.Transpose(parts.below, parts.above);
  SolveTriangle(team, l.first.Transposed(), {.upper = true}, parts.above);
  team.Transpose(parts.above, parts.below);
  team.SubtractLowerProduct(parts.first, parts.above, l.below);
  Reverse(team, l.first, parts.first);
}

// The lower triangle of `from` times `scale`, and zeros above it.
template <typename T>
void CopyLower(const Team& team, Block<T> from, T scale, Block<T> to) {
  ForEachRow(team, to, [&](int64_t i) {
    const T* source = &from(i, 0);
    T* row = &to(i, 0);
    for (int64_t j = 0; j <= i; ++j) row[j] = source[j] * scale;
    std::fill(row + i + 1, row + to.columns, T{0});
  });
}

double Cube(const View& stack) {
  const double n = stack.dims[stack.rank - 1];
  return n * n * n;
}

}  // namespace

LITHE_OPTIONAL_ROUTINE(cholesky) {
  ForEachMatrix(
      context, call, Cube(call.operands[0]) / 6,
      [&]<typename T>(T, int64_t index, const Team& team) {
        const Block<T> factor = MatrixOf<T>(call.results[0], index);
        CopyLower(team, MatrixOf<T>(call.operands[0], index), T{1}, factor);
        static_cast<int64_t*>(call.results[1].data)[index] =
            Factor(team, factor);
        ForEachRow(team, factor, [&](int64_t i) {
          std::fill_n(&factor(i, i) + 1, factor.columns - i - 1, T{0});
        });
      });
}

LITHE_OPTIONAL_ROUTINE(cholesky_grad) {
  ForEachMatrix(context, call, Cube(call.operands[0]) / 3,
                [&]<typename T>(T, int64_t index, const Team& team) {
                  const Block<T> g = MatrixOf<T>(call.results[0], index);
                  CopyLower(team, MatrixOf<T>(call.operands[1], index), T{0.5},
                            g);
                  Reverse(team, MatrixOf<T>(call.operands[0], index), g);
                });
}

}  // namespace lithe::core::linalg
