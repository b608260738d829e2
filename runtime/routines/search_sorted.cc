#include <algorithm>
#include <cmath>

#include "runtime/call/call.h"
#include "runtime/call/views.h"
#include "runtime/routines/routines.h"

namespace lithe::core::routines {
namespace {

constexpr int64_t kBlock = kMinParallelCost / 32;

// How many elements at the start of a row `goes_before` holds of. The halving
// has no branch, since no processor could foresee it.
template <typename T, typename GoesBefore>
int64_t CountBefore(const T* row, int64_t length, GoesBefore goes_before) {
  if (length == 0) return 0;
  int64_t count = 0;
  for (; length > 1; length -= length / 2) {
    count += goes_before(row[count + length / 2 - 1]) * (length / 2);
  }
  return count + goes_before(row[count]);
}

template <typename T>
int64_t Place(const T* row, int64_t length, T value, bool right) {
  if (std::isnan(value)) {
    return right ? length
                 : CountBefore(row, length, [](T x) { return !std::isnan(x); });
  }
  return right ? CountBefore(row, length, [=](T x) { return x <= value; })
               : CountBefore(row, length, [=](T x) { return x < value; });
}

}  // namespace

void SearchSorted(Context* context, const RoutineCall& call) {
  const int64_t count = call.operands[2].dims[0];
  if (count == 0) return;
  const auto* starts = static_cast<const int64_t*>(call.operands[1].data);
  const auto* splits = static_cast<const int64_t*>(call.operands[3].data);
  auto* places = static_cast<int64_t*>(call.results[0].data);
  VisitComputed(call.operands[0].element, [&]<typename T>(T) {
    const auto* sorted = static_cast<const T*>(call.operands[0].data);
    const auto* values = static_cast<const T*>(call.operands[2].data);
    ParallelFor(
        context, (count + kBlock - 1) / kBlock, [&](int64_t block, int) {
          const int64_t first = block * kBlock;
          int64_t row =
              Place(splits, call.operands[3].dims[0], first, true) - 1;
          for (int64_t i = first; i < std::min(count, first + kBlock); ++i) {
            while (splits[row + 1] <= i) ++row;
            places[i] =
                Place(sorted + starts[row], starts[row + 1] - starts[row],
                      values[i], call.parameters[0] != 0);
          }
        });
  });
}

}  // namespace lithe::core::routines
