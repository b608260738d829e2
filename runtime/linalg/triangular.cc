// Triangular systems.

#include <algorithm>
#include <cstring>

#include "runtime/call/views.h"
#include "runtime/linalg/blocks.h"
#include "runtime/routines/optional.h"

namespace lithe::core::linalg {
namespace {

// Substitution, in at most kVectors vectors of columns.
template <typename T, int kVectors>
void Substitute(Block<T> a, Triangle triangle, Block<T> b) {
  typedef T Vector __attribute__((vector_size(16)));
  constexpr int64_t kWidth = kVectors * sizeof(Vector) / sizeof(T);
  const bool is_whole = b.columns == kWidth;
  const auto row_at = [&](int64_t step) {
    return triangle.upper ? a.rows - 1 - step : step;
  };
  alignas(Vector) T x[kLeafRows][kWidth];
  for (int64_t i = 0; i < a.rows; ++i) {
    if (is_whole) {
      std::memcpy(x[i], &b(i, 0), sizeof(x[i]));
      continue;
    }
    std::memset(x[i], 0, sizeof(x[i]));
    for (int64_t j = 0; j < b.columns; ++j) x[i][j] = b(i, j);
  }
  for (int64_t step = 0; step < a.rows; ++step) {
    const int64_t i = row_at(step);
    Vector sums[kVectors];
    std::memcpy(sums, x[i], sizeof(sums));
    for (int64_t earlier = 0; earlier < step; ++earlier) {
      const int64_t j = row_at(earlier);
      const T factor = a(i, j);
      _Pragma("GCC unroll 8") for (int v = 0; v < kVectors; ++v) {
        Vector known;
        std::memcpy(&known, x[j] + v * kWidth / kVectors, sizeof(known));
        sums[v] -= factor * known;
      }
    }
    if (!triangle.unit_diagonal) {
      _Pragma("GCC unroll 8") for (Vector& sum : sums) sum /= a(i, i);
    }
    std::memcpy(x[i], sums, sizeof(sums));
  }
  for (int64_t i = 0; i < a.rows; ++i) {
    if (is_whole) {
      std::memcpy(&b(i, 0), x[i], sizeof(x[i]));
      continue;
    }
    for (int64_t j = 0; j < b.columns; ++j) b(i, j) = x[i][j];
  }
}

template <typename T>
void SolveLeaf(Block<T> a, Triangle triangle, Block<T> b) {
  constexpr int64_t kLanes = 16 / sizeof(T);
  for (int64_t first = 0; first < b.columns; first += 8 * kLanes) {
    const Block<T> part =
        b.Columns(first, std::min(first + 8 * kLanes, b.columns));
    if (part.columns <= kLanes) {
      Substitute<T, 1>(a, triangle, part);
    } else {
      Substitute<T, 8>(a, triangle, part);
    }
  }
}

template <typename T>
void SolveByHalves(const Team& team, Block<T> a, Triangle triangle,
                   Block<T> b) {
  if (a.rows <= kLeafRows) return SolveLeaf(a, triangle, b);
  const int64_t middle = Middle(a.rows);
  const Quarters<T> parts(a, middle);
  const Block<T> top = b.Rows(0, middle);
  const Block<T> bottom = b.Rows(middle, b.rows);
  if (triangle.upper) {
    SolveByHalves(team, parts.last, triangle, bottom);
    team.SubtractProduct(top, parts.above, bottom);
    SolveByHalves(team, parts.first, triangle, top);
  } else {
    SolveByHalves(team, parts.first, triangle, top);
    team.SubtractProduct(bottom, parts.below, top);
    SolveByHalves(team, parts.last, triangle, bottom);
  }
}

}  // namespace

// Columns are independent, so a thread takes some through the whole solve.
template <typename T>
void SolveTriangle(const Team& team, Block<T> a, Triangle triangle,
                   Block<T> b) {
  constexpr int64_t kUnit = 32;
  if (b.rows == 0 || b.columns == 0) return;
  const int64_t units = (b.columns - 1) / kUnit + 1;
  const int64_t parts = std::min(
      units, team.ThreadsFor(0.5 * (a.rows + 128) * a.rows * b.columns));
  team.ForEach(parts, true, [&](int64_t part, const Team& each) {
    const auto start = [&](int64_t i) {
      return std::min(units * i / parts * kUnit, b.columns);
    };
    SolveByHalves(each, a, triangle, b.Columns(start(part), start(part + 1)));
  });
}

template void SolveTriangle(const Team&, Block<float>, Triangle, Block<float>);
template void SolveTriangle(const Team&, Block<double>, Triangle,
                            Block<double>);

LITHE_OPTIONAL_ROUTINE(triangular_solve) {
  const View& result = call.results[0];
  if (BytesOf(result) == 0) return;
  const bool transposed = call.parameters[1] != 0;
  const Triangle triangle = {.upper = (call.parameters[0] != 0) != transposed,
                             .unit_diagonal = call.parameters[2] != 0};
  const double n = result.dims[result.rank - 2];
  ForEachMatrix(context, call, n * n * result.dims[result.rank - 1] / 2,
                [&]<typename T>(T, int64_t index, const Team& team) {
                  const Block<T> a = MatrixOf<T>(call.operands[0], index);
                  const Block<T> x = MatrixOf<T>(result, index);
                  std::copy_n(MatrixOf<T>(call.operands[1], index).data,
                              x.rows * x.columns, x.data);
                  SolveTriangle(team, transposed ? a.Transposed() : a, triangle,
                                x);
                });
}

}  // namespace lithe::core::linalg
