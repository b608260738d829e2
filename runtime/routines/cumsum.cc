#include <algorithm>

#include "runtime/call/views.h"
#include "runtime/routines/routines.h"

namespace lithe::core::routines {
namespace {

// Sums `length` slices of `width` elements that lie `step` apart. Floats add up
// as float64, in which a long sum stays accurate.
template <typename T>
void SumSlices(const T* in, T* out, int64_t length, int64_t width, int64_t step,
               bool exclusive) {
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  constexpr int64_t kColumns = 256;
  Total totals[kColumns];
  for (int64_t first = 0; first < width; first += kColumns) {
    const int64_t columns = std::min(kColumns, width - first);
    for (int64_t j = 0; j < columns; ++j) {
      totals[j] = out[first + j] = exclusive ? T{0} : in[first + j];
    }
    for (int64_t i = 1; i < length; ++i) {
      const T* term = in + (exclusive ? i - 1 : i) * step + first;
      T* sum = out + i * step + first;
      for (int64_t j = 0; j < columns; ++j) {
        totals[j] = WrappingAdd<Total>(totals[j], term[j]);
        sum[j] = static_cast<T>(totals[j]);
      }
    }
  }
}

}  // namespace

void Cumsum(Context*, const RoutineCall& call) {
  const View& input = call.operands[0];
  void* output = call.results[0].data;
  const int64_t axis = call.parameters[0];
  const bool exclusive = call.parameters[1] != 0;
  const bool reverse = call.parameters[2] != 0;
  int64_t count = internal::Count(ShapeOf(input));
  int64_t length = input.dims[axis];
  int64_t width = internal::Count(ShapeOf(input).subspan(axis + 1));
  int64_t first = reverse ? (length - 1) * width : 0;
  VisitComputed(input.element, [&]<typename T>(T) {
    for (int64_t start = 0; start < count; start += length * width) {
      SumSlices(static_cast<const T*>(input.data) + start + first,
                static_cast<T*>(output) + start + first, length, width,
                reverse ? -width : width, exclusive);
    }
  });
}

}  // namespace lithe::core::routines
