#include "runtime/services/algorithms.h"

#include <algorithm>
#include <numeric>

#include "runtime/call/call.h"
#include "runtime/call/ranges.h"
#include "runtime/call/views.h"
#include "runtime/routines/routines.h"

namespace lithe::core {

void Cumsum(Context* context, const View* input, void* output, int64_t axis,
            int64_t exclusive, int64_t reverse) {
  View result = *input;
  result.data = output;
  const int64_t parameters[] = {axis, exclusive, reverse};
  routines::Cumsum(context, {1, input, &result, parameters});
}

void Argsort(Context* context, const View* input, int64_t* output) {
  const int64_t count = internal::Count(ShapeOf(*input));
  if (count == 0) return;
  const int64_t axis = input->rank - 1;
  const int64_t length = input->dims[axis];
  auto* positions =
      static_cast<int64_t*>(Allocate(context, count * sizeof(int64_t)));
  for (int64_t first = 0; first < count; first += length) {
    std::iota(positions + first, positions + first + length, 0);
  }
  View operands[2] = {*input};
  View result;
  Describe(positions, positions, Element::kI64, ShapeOf(*input), operands[1]);
  Describe(output, nullptr, Element::kI64, ShapeOf(*input), result);
  const int64_t parameters[] = {axis, /*descending=*/1};
  routines::Sort(context, {2, operands, &result, parameters});
  Release(context, positions);
}

void RowIds(Context* context, const int64_t* splits, int64_t rows,
            int64_t* output) {
  if (rows <= 0) return;
  const int64_t cost =
      CostOfCopy(splits[rows] / rows * int64_t{sizeof(*output)});
  ParallelRanges(context, rows, cost, [=](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      std::fill(output + splits[row], output + splits[row + 1], row);
    }
  });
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
