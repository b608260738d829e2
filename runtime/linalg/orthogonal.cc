#include "runtime/linalg/orthogonal.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/call/views.h"
#include "runtime/linalg/blocks.h"
#include "runtime/routines/own_memory.h"

namespace lithe::core::linalg {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Calls visit(element, its column-major place, whether it is in the lower
// triangle) for the part of a stack that goes with one matrix of the operand.
template <typename Visit>
void VisitPart(const RoutineCall& call, const View& stack, int64_t index,
               const Visit& visit) {
  const int64_t rows =
      stack.rank == call.operands[0].rank ? stack.dims[stack.rank - 2] : 1;
  const int64_t columns = stack.dims[stack.rank - 1];
  const auto each = [&](auto* element) {
    element += index * rows * columns;
    for (int64_t i = 0; i < rows && columns != 0; ++i) {
      for (int64_t j = 0; j < columns; ++j) {
        visit(*element++, i + j * rows, j <= i);
      }
    }
  };
  if (stack.element == Element::kF32) {
    each(static_cast<float*>(stack.data));
  } else {
    each(static_cast<double*>(stack.data));
  }
}

}  // namespace

double Factoring::Read(double* to, bool lower) const {
  double largest = 0;
  bool finite = true;
  VisitPart(call_, call_.operands[0], index_,
            [&](double element, int64_t at, bool is_lower) {
              to[at] = lower && !is_lower ? 0 : element;
              largest = std::max(largest, std::abs(to[at]));
              finite &= std::isfinite(to[at]);
            });
  if (!finite) return kNan;
  if (largest == 0) return 1;
  const double scale = std::ldexp(1, std::ilogb(largest));
  for (int64_t at = rows() * columns(); at-- > 0;) to[at] /= scale;
  return scale;
}

void Factoring::Write(int result, const double* from, double scale) const {
  VisitPart(
      call_, call_.results[result], index_,
      [&](auto& element, int64_t at, bool) { element = from[at] * scale; });
}

void FactorEach(Context* context, const RoutineCall& call, int results,
                absl::FunctionRef<bool(const Factoring&)> factor) {
  constexpr int64_t kCopies = 3;
  constexpr int64_t kPartsPerThread = 4;
  const View& input = call.operands[0];
  int64_t elements = 0;
  for (int i = 0; i < results; ++i) {
    elements += internal::Count(ShapeOf(call.results[i]));
  }
  if (elements == 0) return;
  elements += internal::Count(ShapeOf(input));
  const int64_t count = MatrixCount(input);
  const int64_t useful =
      std::min(count, (elements + 32 * count) * 64 / kMinParallelCost);
  routines::OwnMemory memory(
      context, elements / count * kCopies * int64_t{sizeof(double)}, useful);
  const int64_t parts =
      memory.threads() == 1
          ? 1
          : std::min(useful, memory.threads() * kPartsPerThread);
  const auto factor_one = [&](int64_t index) {
    if (factor(Factoring(call, index))) return;
    for (int i = 0; i < results; ++i) {
      VisitPart(call, call.results[i], index,
                [](auto& element, int64_t, bool) { element = kNan; });
    }
  };
  ParallelFor(context, parts, [&](int64_t part, int) {
    memory.Try([&] {
      const int64_t end = count * (part + 1) / parts;
      for (int64_t i = count * part / parts; i < end; ++i) factor_one(i);
    });
  });
  memory.Check();
}

double SignOfLargest(const double* vector, int64_t size) {
  constexpr double kMargin = 1 + 1e-5;
  double largest = 0;
  for (int64_t i = 0; i < size; ++i) {
    if (std::abs(vector[i]) > kMargin * std::abs(largest)) largest = vector[i];
  }
  return largest < 0 ? -1 : 1;
}

}  // namespace lithe::core::linalg
