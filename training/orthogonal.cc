// The Orthogonal initialiser. Both methods draw uniformly among the matrices
// with orthonormal columns.

#include <algorithm>
#include <cmath>
#include <string>

#include "lithe/function.h"
#include "lithe/initializers.h"
#include "lithe/ops.h"
#include "lithe/seed.h"
#include "lithe/status_macros.h"

namespace lithe::init {
namespace {

// With fewer multiplications, Gram-Schmidt is done before products compile.
constexpr double kLeastCompiledWork = 1 << 29;
// How many reflections are applied at once.
constexpr int64_t kBlock = 256;

absl::StatusOr<Tensor> NormalRows(int64_t count, int64_t length,
                                  uint64_t seed) {
  return Normal(0,
                1)({.shape = {count, length}, .dtype = kFloat64, .seed = seed});
}

double Dot(const double* a, const double* b, int64_t count) {
  // Separate sums, so that the loop vectorises.
  constexpr int kLanes = 8;
  double sums[kLanes] = {};
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    for (int lane = 0; lane < kLanes; ++lane) {
      sums[lane] += a[i + lane] * b[i + lane];
    }
  }
  double total = 0;
  for (; i < count; ++i) total += a[i] * b[i];
  for (double sum : sums) total += sum;
  return total;
}

// `count` orthonormal float64 rows, by modified Gram-Schmidt.
absl::StatusOr<Tensor> ByProjections(int64_t count, int64_t length,
                                     uint64_t seed) {
  LITHE_ASSIGN_OR_RETURN(Tensor rows, NormalRows(count, length, seed));
  double* vectors = rows.mutable_data<double>();
  for (int64_t i = 0; i < count; ++i) {
    double* vector = vectors + i * length;
    for (const double* done = vectors; done != vector; done += length) {
      const double share = Dot(vector, done, length);
      for (int64_t k = 0; k < length; ++k) vector[k] -= share * done[k];
    }
    const double scale = 1 / std::sqrt(Dot(vector, vector, length));
    for (int64_t k = 0; k < length; ++k) vector[k] *= scale;
  }
  return rows;
}

// Turns row i of `vectors`, from column i on, into the normal of a reflection
// between that random direction and axis i. Returns a diagonal matrix of the
// signs with which the axes must start to end in those directions.
absl::StatusOr<Tensor> MakeReflections(Tensor& vectors) {
  const int64_t count = vectors.dim(0), length = vectors.dim(1);
  LITHE_ASSIGN_OR_RETURN(Tensor signs, Tensor::Zeros(kFloat64, {count, count}));
  for (int64_t i = 0; i < count; ++i) {
    double* row = vectors.mutable_data<double>() + i * length;
    std::fill_n(row, i, 0);
    const double sign = std::copysign(1, row[i]);
    row[i] += sign * std::sqrt(Dot(row, row, length));
    signs.mutable_data<double>()[i * count + i] = -sign;
  }
  return signs;
}

// From V V', the lower triangle T for which I - V' T V is the product of the
// reflections in the rows of V, last first. It is the inverse of the lower half
// of V V'.
absl::StatusOr<Tensor> JoinReflections(const Tensor& gram) {
  const int64_t count = gram.dim(0);
  LITHE_ASSIGN_OR_RETURN(Tensor joined, Tensor::Zeros(kFloat64, gram.shape()));
  double* inverse = joined.mutable_data<double>();
  for (int64_t i = 0; i < count; ++i) {
    const double* dots = gram.data<double>() + i * count;
    double* row = inverse + i * count;
    const double scale = 2 / dots[i];
    row[i] = scale;
    for (int64_t j = 0; j < i; ++j) {
      const double share = scale * dots[j], *done = inverse + j * count;
      for (int64_t k = 0; k <= j; ++k) row[k] -= share * done[k];
    }
  }
  return joined;
}

// `count` orthonormal rows, by Stewart's method. The reflections of the QR
// factorisation of a normal matrix are independent, so they are drawn and not
// computed. Each block of them adds rows and columns at the top left.
absl::StatusOr<Tensor> ByReflections(int64_t count, int64_t length, DType dtype,
                                     uint64_t seed) {
  const TraceOptions options = {.name = "Orthogonal", .backend = Backend::kJit};
  LITHE_ASSIGN_OR_RETURN(const Function gram_of,
                         Trace(
                             {TensorSpec(dtype, {None, None})},
                             [](Expr vectors) {
                               const Expr wide = Cast(vectors, kFloat64);
                               return Matmul(wide, wide, {.transpose_b = true});
                             },
                             options));
  const auto grow_body = [](Expr rows, Expr signs, Expr vectors, Expr joined) {
    const SizeExpr added = signs.dim(0);
    const Expr start = Concat({Pad(signs, {{0, 0}, {0, rows.dim(1)}}),
                               Pad(rows, {{0, 0}, {added, 0}})});
    const Expr shares = Matmul(start, vectors, {.transpose_b = true});
    return start - Matmul(Matmul(shares, joined), vectors);
  };
  LITHE_ASSIGN_OR_RETURN(const Function grow,
                         Trace({TensorSpec(dtype, {None, None}),
                                TensorSpec(dtype, {"added", "added"}),
                                TensorSpec(dtype, {"added", None}),
                                TensorSpec(dtype, {"added", "added"})},
                               grow_body, options));

  LITHE_ASSIGN_OR_RETURN(Tensor rows,
                         Tensor::Zeros(dtype, {0, length - count}));
  while (rows.dim(0) < count) {
    const int64_t added = std::min(kBlock, count - rows.dim(0));
    LITHE_ASSIGN_OR_RETURN(
        Tensor vectors, NormalRows(added, rows.dim(1) + added,
                                   SeedFor(seed, std::to_string(rows.dim(0)))));
    LITHE_ASSIGN_OR_RETURN(const Tensor signs, MakeReflections(vectors));
    vectors = vectors.Cast(dtype);
    LITHE_ASSIGN_OR_RETURN(const Tensor gram, gram_of.Call<Tensor>(vectors));
    LITHE_ASSIGN_OR_RETURN(const Tensor joined, JoinReflections(gram));
    LITHE_ASSIGN_OR_RETURN(rows,
                           grow.Call<Tensor>(rows, signs.Cast(dtype), vectors,
                                             joined.Cast(dtype)));
  }
  return rows;
}

// `gain` times the matrix `rows` or its transpose, in `result`.
template <typename T>
void Place(const Tensor& rows, bool transposes, double gain, T* result) {
  // Strips of this many rows keep a transpose in cache.
  constexpr int64_t kStrip = 16;
  const int64_t count = rows.dim(0), length = rows.dim(1);
  const T* elements = rows.data<T>();
  for (int64_t first = 0; first < count; first += kStrip) {
    const int64_t end = std::min(first + kStrip, count);
    for (int64_t k = 0; k < length; ++k) {
      for (int64_t i = first; i < end; ++i) {
        result[transposes ? k * count + i : i * length + k] =
            static_cast<T>(gain * elements[i * length + k]);
      }
    }
  }
}

}  // namespace

Initializer Orthogonal(double gain) {
  return [gain](const Request& request) -> absl::StatusOr<Tensor> {
    if (request.shape.size() < 2 || !IsFloat(request.dtype)) {
      return absl::InvalidArgumentError(
          "Orthogonal needs a float weight with at least two axes");
    }
    LITHE_ASSIGN_OR_RETURN(Tensor result,
                           Tensor::Uninitialized(request.dtype, request.shape));
    const int64_t columns = result.dim(-1);
    const int64_t rows = result.size() / std::max<int64_t>(columns, 1);
    const int64_t count = std::min(rows, columns);
    const int64_t length = std::max(rows, columns);
    const double work =
        static_cast<double>(count) * static_cast<double>(result.size());
    LITHE_ASSIGN_OR_RETURN(
        const Tensor vectors,
        work > kLeastCompiledWork
            ? ByReflections(count, length,
                            request.dtype == kFloat64 ? kFloat64 : kFloat32,
                            request.seed)
            : ByProjections(count, length, request.seed));
    VisitDType(request.dtype, [&]<typename T>(T) {
      Place(vectors.Cast(request.dtype), rows > columns, gain,
            result.mutable_data<T>());
    });
    return result;
  };
}

}  // namespace lithe::init
