#include "runtime/services/uneven_trips.h"

#include <algorithm>

#include "runtime/call/call.h"
#include "runtime/services/parallel.h"

namespace lithe::core {
namespace {

constexpr int64_t kBlocksPerThread = 16;
// Below this, the kernels of one trip cannot keep several threads busy.
constexpr double kLongTripCost = 2e6;
// Keeps a cost within an int64.
constexpr double kMostCost = 1e18;

// The trips from `begin` to `end`, in blocks of equal cost.
struct Stretch {
  Trip* trip;
  const int64_t* arguments;
  // For each trip and for the end of the loop, the cost of all before it.
  const double* before;
  int64_t begin = 0;
  int64_t end = 0;
  int64_t blocks = 0;

  double Cost() const { return before[end] - before[begin]; }

  int64_t FirstOf(int64_t block) const {
    if (block == blocks) return end;
    const double share =
        static_cast<double>(block) / static_cast<double>(blocks);
    return std::lower_bound(before + begin, before + end,
                            before[begin] + Cost() * share) -
           before;
  }
};

void RunBlock(Context* context, const int64_t* opaque, int64_t block) {
  const auto& stretch = *reinterpret_cast<const Stretch*>(opaque);
  const int64_t end = stretch.FirstOf(block + 1);
  for (int64_t index = stretch.FirstOf(block); index < end; ++index) {
    context->services->poll(context);
    stretch.trip(context, stretch.arguments, index);
  }
}

void Run(Context* context, Stretch stretch, int64_t begin, int64_t end) {
  stretch.begin = begin;
  stretch.end = end;
  stretch.blocks =
      std::min(end - begin, WorkerCount(context) * kBlocksPerThread);
  RunTrips(context, RunBlock, reinterpret_cast<const int64_t*>(&stretch),
           stretch.blocks,
           static_cast<int64_t>(std::min(stretch.Cost(), kMostCost)));
}

}  // namespace

void RunUnevenTrips(Context* context, Trip* trip, const int64_t* arguments,
                    int64_t trips, TripCost* cost,
                    const int64_t* cost_arguments) {
  if (trips <= 0) return;
  const int64_t count = trips + 1;
  auto* before = static_cast<double*>(
      context->services->allocate(context, sizeof(double), 1, &count));
  before[0] = 0;
  for (int64_t index = 0; index < trips; ++index) {
    int64_t cycles = 0;
    cost(context, cost_arguments, index, &cycles);
    before[index + 1] =
        before[index] + static_cast<double>(std::max<int64_t>(cycles, 1));
  }
  const double longest =
      std::max(kLongTripCost, before[trips] / (2 * WorkerCount(context)));
  // In the order of the trips, so that the lowest failure is reported.
  const Stretch all = {trip, arguments, before};
  int64_t begin = 0;
  for (int64_t index = 0; index < trips; ++index) {
    if (before[index + 1] - before[index] <= longest) continue;
    Run(context, all, begin, index);
    Run(context, all, index, index + 1);
    begin = index + 1;
  }
  Run(context, all, begin, trips);
  context->services->release(context, before);
}

}  // namespace lithe::core
