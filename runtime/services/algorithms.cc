#include "runtime/services/algorithms.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/call/call.h"
#include "runtime/call/views.h"
#include "runtime/routines/routines.h"
#include "runtime/services/parallel.h"

namespace lithe::core {
namespace {

// A Kernel whose arguments are the input, the output and the row length.
template <typename T>
void SortRows(const int64_t* arguments, int64_t begin, int64_t end, int64_t,
              int64_t, void*) {
  int64_t length = arguments[2];
  for (int64_t row = begin; row < end; ++row) {
    const T* keys = reinterpret_cast<const T*>(arguments[0]) + row * length;
    int64_t* order = reinterpret_cast<int64_t*>(arguments[1]) + row * length;
    std::iota(order, order + length, 0);
    // Breaking ties by index is stable, and needs no buffer.
    std::sort(order, order + length, [keys](int64_t a, int64_t b) {
      if (keys[a] > keys[b]) return true;
      if (keys[a] < keys[b]) return false;
      bool a_is_nan = std::isnan(keys[a]);
      return a_is_nan != std::isnan(keys[b]) ? a_is_nan : a < b;
    });
  }
}

}  // namespace

void Cumsum(Context* context, const View* input, void* output, int64_t axis,
            int64_t exclusive, int64_t reverse) {
  View result = *input;
  result.data = output;
  const int64_t parameters[] = {axis, exclusive, reverse};
  routines::Cumsum(context, {1, input, &result, parameters});
}

void Argsort(Context* context, const View* input, int64_t* output) {
  constexpr int64_t kCostPerElement = 50;
  int64_t count = internal::Count(ShapeOf(*input));
  if (count == 0) return;
  int64_t length = input->dims[input->rank - 1];
  int64_t arguments[] = {reinterpret_cast<int64_t>(input->data),
                         reinterpret_cast<int64_t>(output), length};
  Kernel* kernel = VisitDType(DTypeOf(input->element),
                              []<typename T>(T) { return &SortRows<T>; });
  int64_t rows = count / length;
  Launch(context, kernel, arguments, rows, length * kCostPerElement, 0, rows);
}

void RowIds(Context*, const int64_t* splits, int64_t rows, int64_t* output) {
  for (int64_t row = 0; row < rows; ++row) {
    std::fill(output + splits[row], output + splits[row + 1], row);
  }
}

void PackRows(Context* context, const int64_t* splits, int64_t rows,
              View* step_splits, int64_t* row_order, int64_t* row_place,
              int64_t* token_order, int64_t* token_place) {
  auto length = [splits](int64_t row) { return splits[row + 1] - splits[row]; };
  int64_t longest = 0;
  for (int64_t row = 0; row < rows; ++row) {
    longest = std::max(longest, length(row));
  }
  int64_t bytes = (longest + 1) * sizeof(int64_t);
  auto* steps = static_cast<int64_t*>(Allocate(context, bytes));
  Describe(steps, steps, Element::kI64, {longest + 1}, *step_splits);

  // A counting sort. longer[n] rows have more than n elements, which is both
  // the size of step n and the first rank for a row of length n.
  auto* longer = static_cast<int64_t*>(Allocate(context, bytes));
  std::fill_n(longer, longest + 1, 0);
  for (int64_t row = 0; row < rows; ++row) {
    if (length(row) > 0) ++longer[length(row) - 1];
  }
  for (int64_t n = longest - 1; n >= 0; --n) longer[n] += longer[n + 1];
  std::exclusive_scan(longer, longer + longest + 1, steps, int64_t{0});

  for (int64_t row = 0; row < rows; ++row) {
    int64_t rank = longer[length(row)]++;
    row_place[row] = rank;
    row_order[rank] = row;
    for (int64_t step = 0, end = length(row); step < end; ++step) {
      token_place[splits[row] + step] = steps[step] + rank;
      token_order[steps[step] + rank] = splits[row] + step;
    }
  }
  Release(context, longer);
}

}  // namespace lithe::core
