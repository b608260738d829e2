// The services that divide work and group a scatter's updates.

#include <algorithm>
#include <latch>
#include <mutex>
#include <numeric>
#include <random>

#include "runtime/call/call_state.h"
#include "runtime/services/parallel.h"
#include "tests/runtime/support.h"

namespace lithe::core {
namespace {

class Splitting : public RuntimeTest {
 protected:
  Splitting() {
    AssumeCpus(64);
    EXPECT_OK(SetThreadCount(64));
  }
  ~Splitting() override {
    AssumeCpus(0);
    EXPECT_OK(SetThreadCount(0));
  }
};

// The rows of each block of a loop of 100 trips.
std::vector<int64_t> RowBlocks(int64_t rows, int64_t trip_cost) {
  static std::mutex mutex;
  static std::vector<int64_t> blocks;
  blocks.clear();
  auto note = [](Context*, const int64_t*, int64_t begin, int64_t end) {
    const std::lock_guard lock(mutex);
    blocks.push_back(end - begin);
  };
  EXPECT_OK(RunWithContext([&](Context* context) {
    kServices.run_row_blocks(context, note, nullptr, rows, 100, trip_cost);
  }));
  return blocks;
}

TEST_F(Splitting, RowBlocksFollowRowsThreadsAndCost) {
  using Rows = std::vector<int64_t>;
  EXPECT_EQ(RowBlocks(640, 100'000), Rows(64, 10));
  EXPECT_EQ(RowBlocks(32, 100'000), Rows(4, 8));
  EXPECT_EQ(RowBlocks(15, 100'000), Rows{15});
  EXPECT_EQ(RowBlocks(0, 0), Rows{0});
  EXPECT_EQ(RowBlocks(640, 10), Rows{640});
  // The kernels of such a trip can keep far more than four threads busy.
  EXPECT_EQ(RowBlocks(32, 10'000'000), Rows{32});
}

TEST_F(Splitting, AKernelRunsOnSixtyFourThreadsAtOnce) {
  std::latch all(64);
  std::atomic<int64_t> rows = 0;
  const int64_t arguments[] = {reinterpret_cast<int64_t>(&all),
                               reinterpret_cast<int64_t>(&rows)};
  auto meet = [](const int64_t* shared, int64_t begin, int64_t end, int64_t,
                 int64_t, void*) {
    *reinterpret_cast<std::atomic<int64_t>*>(shared[1]) += end - begin;
    reinterpret_cast<std::latch*>(shared[0])->arrive_and_wait();
  };
  EXPECT_OK(RunWithContext([&](Context* context) {
    kServices.launch(context, meet, arguments, 1000, 100'000, 0, 1);
  }));
  EXPECT_EQ(rows, 1000);
}

TEST_F(Splitting, KernelsThatRunTogetherGetEachRowOnce) {
  auto count = [](const int64_t* visits, int64_t begin, int64_t end, int64_t,
                  int64_t, void*) {
    for (int64_t row = begin; row < end; ++row) {
      ++const_cast<int64_t*>(visits)[row];
    }
  };
  std::vector<std::vector<int64_t>> visits;
  std::vector<KernelRun> runs;
  for (int64_t rows : {0, 1, 2, 97, 5000}) {
    for (int64_t cost : {0, 30, 4000, 3'000'000}) {
      runs.push_back({count, visits.emplace_back(rows).data(), rows, cost});
    }
  }
  EXPECT_OK(RunWithContext([&](Context* context) {
    kServices.launch_all(context, runs.data(), std::ssize(runs));
  }));
  for (const std::vector<int64_t>& each : visits) {
    EXPECT_EQ(each, std::vector<int64_t>(each.size(), 1));
  }
}

TEST_F(Splitting, ALargeCopyMayOverlap) {
  constexpr int64_t kCount = 300'001;
  for (int64_t shift : {int64_t{1}, kCount}) {
    std::vector<int32_t> numbers(kCount + shift);
    std::iota(numbers.begin(), numbers.end(), 0);
    const std::vector<int32_t> wanted(numbers.begin(), numbers.end() - shift);
    EXPECT_OK(RunWithContext([&](Context* context) {
      kServices.copy(context, &numbers[shift], numbers.data(), 4 * kCount);
    }));
    EXPECT_TRUE(std::equal(wanted.begin(), wanted.end(), &numbers[shift]));
  }
}

template <typename Index>
void ExpectStableSort(std::vector<Index> indices, Element element) {
  const int64_t count = std::ssize(indices);
  std::vector<int64_t> sorted(count), order(count), wanted(count);
  EXPECT_OK(RunWithContext([&](Context* context) {
    const View view = {indices.data(), nullptr, element, 1, {count}};
    const View results[] = {{sorted.data(), nullptr, Element::kI64, 1, {count}},
                            {order.data(), nullptr, Element::kI64, 1, {count}}};
    const RoutineCall call = {1, &view, results, nullptr};
    kServices.run_routine(context, "sort_indices", &call);
    EXPECT_EQ(CallState::Of(context).heap.live_bytes(), 0);
  }));
  std::iota(wanted.begin(), wanted.end(), 0);
  std::ranges::sort(wanted, {},
                    [&](int64_t i) { return std::pair(indices[i], i); });
  EXPECT_EQ(order, wanted);
  std::ranges::sort(indices);
  EXPECT_TRUE(std::ranges::equal(sorted, indices));
}

TEST_F(Splitting, IndicesSortStablyWithAnyNumberOfDigits) {
  std::mt19937_64 random(1);
  for (int count : {0, 1, 47, 48, 3000, 40'000}) {
    for (int bits : {0, 3, 11, 12, 23, 31, 62}) {
      SCOPED_TRACE(testing::Message() << count << " of " << bits << " bits");
      std::vector<int64_t> indices(count);
      for (int64_t& index : indices) index = random() % (uint64_t{1} << bits);
      ExpectStableSort(indices, Element::kI64);
      if (bits > 31) continue;
      ExpectStableSort(std::vector<int32_t>(indices.begin(), indices.end()),
                       Element::kI32);
    }
  }
}

}  // namespace
}  // namespace lithe::core
