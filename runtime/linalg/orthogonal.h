// What the orthogonal factorisations share. Each matrix is factored by one
// thread, in float64 whatever its type.

#ifndef LITHE_RUNTIME_LINALG_ORTHOGONAL_H_
#define LITHE_RUNTIME_LINALG_ORTHOGONAL_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "runtime/contract/context.h"

namespace lithe::core::linalg {

// One matrix of the operand, and its part of each result. Matrices are passed
// in column-major order.
class Factoring {
 public:
  Factoring(const RoutineCall& call, int64_t index)
      : call_(call), index_(index) {}

  int64_t rows() const { return Dim(call_.operands[0], 2); }
  int64_t columns() const { return Dim(call_.operands[0], 1); }
  int64_t ColumnsOf(int result) const { return Dim(call_.results[result], 1); }

  // Writes the matrix, or with `lower` that triangle and zeros, divided by a
  // power of two so that no square overflows or vanishes. Returns that power,
  // or NaN if an element is not finite.
  double Read(double* to, bool lower = false) const;
  // Sets a result, which may be a vector, to `from` times `scale`.
  void Write(int result, const double* from, double scale = 1) const;

 private:
  static int64_t Dim(const View& view, int from_end) {
    return view.dims[view.rank - from_end];
  }

  const RoutineCall& call_;
  int64_t index_;
};

// Runs `factor` on each matrix. It may throw std::bad_alloc. If it returns
// false, that matrix gets NaN in each of the first `results`. May fail.
void FactorEach(Context* context, const RoutineCall& call, int results,
                absl::FunctionRef<bool(const Factoring&)> factor);

// The sign of the largest element of a vector; of the first, if several are
// equal but for rounding.
double SignOfLargest(const double* vector, int64_t size);

}  // namespace lithe::core::linalg

#endif  // LITHE_RUNTIME_LINALG_ORTHOGONAL_H_
