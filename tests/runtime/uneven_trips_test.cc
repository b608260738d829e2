// Trips that differ in cost are shared out by it.

#include <limits>

#include "runtime/call/call.h"
#include "runtime/call/call_state.h"
#include "runtime/services/parallel.h"
#include "tests/runtime/support.h"

namespace lithe::core {
namespace {

struct Loop {
  std::vector<int64_t> costs;
  std::vector<int> runs = std::vector<int>(costs.size());
  // The threads that the kernels of each trip could use.
  std::vector<int> workers = runs;
};

Loop& LoopOf(const int64_t* arguments) {
  return *reinterpret_cast<Loop*>(const_cast<int64_t*>(arguments));
}

class UnevenTrips : public RuntimeTest {
 protected:
  UnevenTrips() {
    AssumeCpus(4);
    EXPECT_OK(SetThreadCount(4));
  }
  ~UnevenTrips() override {
    AssumeCpus(0);
    EXPECT_OK(SetThreadCount(0));
  }

  static Loop RunLoop(std::vector<int64_t> costs) {
    Loop loop = {std::move(costs)};
    auto trip = [](Context* context, const int64_t* arguments, int64_t index) {
      ++LoopOf(arguments).runs[index];
      LoopOf(arguments).workers[index] = WorkerCount(context);
    };
    auto cost = [](Context*, const int64_t* arguments, int64_t index,
                   int64_t* cycles) {
      *cycles = LoopOf(arguments).costs[index];
    };
    const auto* arguments = reinterpret_cast<const int64_t*>(&loop);
    EXPECT_OK(RunWithContext([&](Context* context) {
      kServices.run_uneven_trips(context, trip, arguments,
                                 std::ssize(loop.costs), cost, arguments);
    }));
    return loop;
  }
};

TEST_F(UnevenTrips, ALongOneGetsAllThreads) {
  std::vector<int64_t> costs(1000, 10'000);
  costs[400] = 1'000'000'000;
  std::vector<int> workers(1000, 1);
  workers[400] = 4;
  const Loop loop = RunLoop(costs);
  EXPECT_EQ(loop.runs, std::vector<int>(1000, 1));
  EXPECT_EQ(loop.workers, workers);
}

TEST_F(UnevenTrips, EachRunsOnceWhateverItCosts) {
  const int64_t most = std::numeric_limits<int64_t>::max();
  for (const std::vector<int64_t>& costs : std::vector<std::vector<int64_t>>{
           {}, {0}, {0, 0, 5'000'000, 0}, {most, 1, most, -3, 1}}) {
    EXPECT_EQ(RunLoop(costs).runs, std::vector<int>(costs.size(), 1));
  }
}

}  // namespace
}  // namespace lithe::core
