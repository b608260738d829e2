// The services, the heap and the thread pool.

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <map>
#include <numeric>
#include <random>
#include <thread>

#include "runtime/call/call_state.h"
#include "runtime/call/views.h"
#include "runtime/system/cpu.h"
#include "runtime/threads/thread_pool.h"
#include "tests/runtime/support.h"

namespace lithe::core {
namespace {

using ServicesTest = RuntimeTest;
const Services& s = kServices;

// Runs `body`, which must release all that it allocates.
void RunWithoutLeaks(absl::FunctionRef<void(Context*)> body) {
  EXPECT_OK(RunWithContext([&](Context* c) {
    body(c);
    EXPECT_EQ(CallState::Of(c).heap.live_bytes(), 0);
  }));
}

// Copies a view, and releases it.
Tensor Take(Context* c, const View& view) {
  Tensor tensor = *Tensor::FromBytes(DTypeOf(view.element), ShapeOf(view),
                                     view.data, BytesOf(view));
  s.release(c, view.owner);
  return tensor;
}

TEST(Heap, KeepsBlocksApartAndMergesThemAgain) {
  Heap heap;
  heap.Begin(int64_t{1} << 30, false);
  void* start = heap.Allocate(0);
  heap.Release(start);
  std::mt19937 random(1);
  std::vector<std::pair<char*, size_t>> live;
  auto release_one = [&] {
    std::swap(live[random() % live.size()], live.back());
    auto [block, bytes] = live.back();
    ASSERT_EQ(std::string(block, bytes), std::string(bytes, bytes % 100));
    heap.Release(block);
    live.pop_back();
  };
  int64_t highest = 0;
  for (int step = 0; step < 300'000; ++step) {
    if (live.size() == 100'000) release_one();
    size_t bytes = random() % (1 << random() % 12);
    auto* block = static_cast<char*>(heap.Allocate(bytes));
    ASSERT_EQ(reinterpret_cast<uintptr_t>(block) % 64, 0u);
    std::memset(block, bytes % 100, bytes);
    live.emplace_back(block, bytes);
    highest = std::max(highest, block - static_cast<char*>(start));
  }
  EXPECT_LT(highest, heap.live_bytes() * 1.1);
  while (!live.empty()) release_one();
  EXPECT_EQ(heap.Allocate(200 << 20), start);
}

TEST(Heap, GrowsAndIsResetWholesale) {
  Heap heap;
  heap.Begin(int64_t{1} << 30, false);
  void* first = heap.Allocate(8);
  auto* large = static_cast<char*>(heap.Allocate(600 << 20));
  large[(600 << 20) - 1] = 1;
  EXPECT_EQ(heap.Allocate(600 << 20), nullptr);
  heap.End();
  EXPECT_EQ(heap.Allocate(8), first);
  EXPECT_EQ(heap.Allocate(600 << 20), large);
}

TEST_F(ServicesTest, GuardedBlocksArePoisonedAndFenced) {
  SetGuardMemory(true);
  auto write = [](int64_t count, int64_t index) {
    RunWithoutLeaks([&](Context* c) {
      auto* block = static_cast<float*>(s.allocate(c, 4, 1, &count));
      EXPECT_TRUE(std::isnan(block[0]));
      block[index] = 1;
      s.release(c, block);
    });
  };
  write(16, 15);
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(write(16, 16), "");
  EXPECT_DEATH(write(3, 3), "of a block of 12 bytes was written");
}

TEST_F(ServicesTest, BadSizesFailTheCall) {
  auto allocate = [](const Ints& dims) {
    return RunWithContext(
        [&](Context* c) { s.allocate(c, 4, dims.size(), dims.data()); });
  };
  EXPECT_ERROR(allocate({0, -1}), "negative dim");
  EXPECT_ERROR(allocate({1 << 30, 1 << 30, 16}), "too large");
  EXPECT_ERROR(allocate({1 << 30, 1 << 20}), "memory limit");
}

TEST_F(ServicesTest, MakeWritableCopiesWhatIsShared) {
  RunWithoutLeaks([](Context* c) {
    auto* block = static_cast<char*>(Allocate(c, 2));
    block[0] = 7;
    EXPECT_EQ(s.make_writable(c, block, block, 2), block);
    auto* copy = static_cast<char*>(s.make_writable(c, block, block, 2));
    EXPECT_NE(copy, block);
    EXPECT_EQ(copy[0], 7);
    for (char* each : {block, block, copy}) s.release(c, each);
  });
}

TEST_F(ServicesTest, MessagesFillTheirPlaceholders) {
  Tensor ids = List<int32_t>({0, 3, 4});
  Tensor limit = List(2.5);
  View values[] = {ViewOf(ids), ViewOf(limit)};
  int64_t sizes[] = {9};
  Message message = {"{{s0}} {v0} at {i}, {v1}, {s0}", sizes, values};
  bool ok[] = {true, false, false};
  std::string printed;
  SetPrintSink([&](std::string_view line) { printed = line; });
  EXPECT_EQ(ErrorOf(RunWithContext([&](Context* c) {
              s.check(c, ok, 1, &message);
              s.print(c, &message);
              s.check(c, ok, 3, &message);
            })),
            "{s0} 3 at 1, 2.5, 9");
  EXPECT_EQ(printed, "{s0} [0, 3, 4] at 0, 2.5, 9");
}

TEST_F(ServicesTest, CumsumAndArgsort) {
  Tensor x = List<int32_t>({{1, 2, 3}, {4, 5, 6}});
  auto cumsum = [&](int axis, bool exclusive, bool reverse) {
    View in = ViewOf(x);
    Tensor out = x.Clone();
    s.cumsum(nullptr, &in, out.mutable_data(), axis, exclusive, reverse);
    return out.ToString();
  };
  EXPECT_EQ(cumsum(1, false, false), "[[1, 3, 6], [4, 9, 15]]");
  EXPECT_EQ(cumsum(1, true, true), "[[5, 3, 0], [11, 6, 0]]");
  EXPECT_EQ(cumsum(0, false, true), "[[5, 7, 9], [4, 5, 6]]");
  EXPECT_EQ(cumsum(0, true, false), "[[0, 0, 0], [1, 2, 3]]");

  Tensor keys = List({{1, NAN, 1, 7}, {NAN, -0.0, 0, NAN}});
  View in = ViewOf(keys);
  Ints order(8);
  RunWithoutLeaks([&](Context* c) { s.argsort(c, &in, order.data()); });
  EXPECT_EQ(order, (Ints{1, 3, 0, 2, 0, 3, 1, 2}));
}

TEST_F(ServicesTest, PacksRowsLongestFirst) {
  Ints splits = {0, 1, 1, 4, 5};
  Ints ids(5), row_order(4), row_place(4), token_order(5), token_place(5);
  RunWithoutLeaks([&](Context* c) {
    View steps;
    s.row_ids(c, splits.data(), 4, ids.data());
    s.pack_rows(c, splits.data(), 4, &steps, row_order.data(), row_place.data(),
                token_order.data(), token_place.data());
    EXPECT_EQ(Take(c, steps), List<int64_t>({0, 3, 4, 5}));
    s.pack_rows(c, splits.data(), 0, &steps, nullptr, nullptr, nullptr,
                nullptr);
    EXPECT_EQ(Take(c, steps), List<int64_t>({0}));
  });
  EXPECT_EQ(ids, (Ints{0, 2, 2, 2, 3}));
  EXPECT_EQ(row_order, (Ints{2, 0, 3, 1}));
  EXPECT_EQ(row_place, (Ints{1, 3, 0, 2}));
  EXPECT_EQ(token_order, (Ints{1, 0, 4, 2, 3}));
  EXPECT_EQ(token_place, (Ints{1, 0, 3, 4, 2}));
}

// Some elements fit in their slots, and some do not.
int64_t WidthAt(int64_t index) { return index % 5 < 3 ? 1 : 3; }

// An array of i64 vectors that repeat one number, beside what it should hold.
struct Modelled {
  void* handle;
  int64_t length;
  std::map<int64_t, int64_t> slots;
};

Modelled RandomUpdate(Context* c, Modelled a, const Modelled& b,
                      std::mt19937& random) {
  int64_t index = random() % (1 << random() % 11);
  int choice = random() % 16;
  // Appends share a leaf with the array that they start from.
  if (choice >= 8) index = a.length;
  if (choice == 0) return {s.array_create(c, index), index};
  if (choice == 1) {
    a.handle = s.array_erase(c, a.handle, index);
    a.slots.erase(index);
  } else if (choice == 2) {
    a.handle = s.array_add(c, a.handle, b.handle);
    a.length = std::max(a.length, b.length);
    for (auto [at, value] : b.slots)
      a.slots[at] = WrappingAdd(a.slots[at], value);
  } else if (choice == 3) {
    a.handle = s.array_fill(c, a.handle, b.handle);
    a.length = b.length;
    a.slots.erase(a.slots.lower_bound(b.length), a.slots.end());
    for (auto [at, value] : b.slots) a.slots.emplace(at, 0);
  } else {
    void* block = Allocate(c, 8 * WidthAt(index));
    std::fill_n(static_cast<int64_t*>(block), WidthAt(index),
                a.slots[index] = random());
    View value = {block, block, Element::kI64, 1, {WidthAt(index)}};
    a.handle = s.array_write(c, a.handle, index, &value);
    a.length = std::max(a.length, index + 1);
    s.release(c, block);
  }
  return a;
}

TEST_F(ServicesTest, ArraysAreImmutableAndMatchAMap) {
  RunWithoutLeaks([](Context* c) {
    std::mt19937 random(2);
    std::vector<Modelled> arrays;
    for (int i = 0; i < 4; ++i) arrays.push_back({s.array_create(c, 0), 0});
    for (int step = 0; step < 5000; ++step) {
      Modelled next =
          RandomUpdate(c, arrays[random() % 4], arrays[random() % 4], random);
      std::swap(arrays[random() % 4], next);
      ASSERT_EQ(s.array_size(c, next.handle), next.length);
      for (int64_t index = 0; index <= next.length; ++index) {
        bool written = next.slots.contains(index);
        View read = {nullptr, nullptr, Element::kI64, 1, {WidthAt(index)}};
        s.array_read(c, next.handle, index, written ? "read" : nullptr, &read);
        ASSERT_EQ(read.dims[0], WidthAt(index));
        ASSERT_EQ(static_cast<int64_t*>(read.data)[read.dims[0] - 1],
                  next.slots[index]);
        s.release(c, read.owner);
      }
      s.release(c, next.handle);
    }
    for (const Modelled& array : arrays) s.release(c, array.handle);
  });
}

TEST_F(ServicesTest, ATapeOfAGrowingArrayTakesLittleMemory) {
  constexpr int64_t kLength = 100'000;
  EXPECT_OK(SetMemoryLimit(kLength * 200));
  RunWithoutLeaks([](Context* c) {
    void* list = s.array_create(c, 0);
    void* tape = s.array_create(c, 0);
    for (int64_t i = 0; i < kLength; ++i) {
      const View state = {list, list, Element::kArray};
      const View number = {&i, nullptr, Element::kI64};
      s.release(c, std::exchange(tape, s.array_write(c, tape, i, &state)));
      s.release(c, std::exchange(list, s.array_write(c, list, i, &number)));
    }
    View old, last;
    s.array_read(c, tape, 777, "read", &old);
    EXPECT_EQ(s.array_size(c, old.data), 777);
    s.array_read(c, old.data, 776, "read", &last);
    EXPECT_EQ(Take(c, last), List<int64_t>(776));
    for (void* block : {old.owner, list, tape}) s.release(c, block);
  });
}

TEST_F(ServicesTest, NestedArraysAddAndFill) {
  Tensor x = List({{1, 2}, {3, 4}});
  RunWithoutLeaks([&](Context* c) {
    View view = ViewOf(x);
    void* inner = s.array_split(c, &view, nullptr, 2);
    void* empty = s.array_create(c, 0);
    view = {inner, inner, Element::kArray};
    void* outer = s.array_write(c, empty, 70, &view);
    auto stack_inner = [&](void* array) {
      View element, stacked;
      s.array_read(c, array, 70, "read", &element);
      s.array_concat(c, element.data, "stack", &stacked, nullptr);
      s.release(c, element.owner);
      s.release(c, array);
      return Take(c, stacked);
    };
    EXPECT_EQ(stack_inner(s.array_add(c, outer, outer)),
              List({{2, 4}, {6, 8}}));
    EXPECT_EQ(stack_inner(s.array_fill(c, empty, outer)),
              Zeros(kFloat32, {2, 2}));
    for (void* array : {inner, empty, outer}) s.release(c, array);
  });
}

TEST_F(ServicesTest, ArraysSplitAndJoin) {
  Tensor x = List({{1, 2}, {3, 4}, {5, 6}});
  View in = ViewOf(x);
  Ints splits = {0, 2, 2, 3};
  RunWithoutLeaks([&](Context* c) {
    for (int64_t rows : {3, 0}) {
      void* array = s.array_split(c, &in, splits.data(), rows);
      View values = {nullptr, nullptr, Element::kF32, 2, {0, 2}};
      View ends;
      s.array_concat(c, array, "concat", &values, &ends);
      EXPECT_EQ(Take(c, values), *x.Slice(0, splits[rows]));
      EXPECT_EQ(Take(c, ends), *Tensor::Vector(splits).Slice(0, rows + 1));
      s.release(c, array);
    }
  });
  View out;
  EXPECT_ERROR(RunWithContext([&](Context* c) {
                 s.array_concat(c, s.array_split(c, &in, splits.data(), 3),
                                "Stack", &out, nullptr);
               }),
               "Stack: element 1 has shape [0, 2]");
  auto read = [&](int64_t index) {
    return RunWithContext([&](Context* c) {
      s.array_read(c, s.array_create(c, 3), index, "Read", &out);
    });
  };
  EXPECT_ERROR(read(2), "Read: element 2 was never written");
  EXPECT_ERROR(read(3), "Read: index 3");
}

TEST(ThreadPool, RunsEachBlockOnceForConcurrentCallers) {
  auto pool = std::make_unique<ThreadPool>(12);
  std::vector<std::jthread> callers;
  for (int seed = 0; seed < 3; ++seed) {
    callers.emplace_back([&, seed] {
      std::mt19937 random(seed);
      for (int job = 0; job < 3000; ++job) {
        int workers = 1 + random() % 8;
        std::vector<int> runs(random() % 40);
        std::atomic<int> inside[8] = {};
        pool->Run(workers, runs.size(), [&](int64_t block, int worker) {
          ASSERT_LT(worker, std::min<int>(workers, runs.size()));
          EXPECT_EQ(inside[worker]++, 0);
          ++runs[block];
          --inside[worker];
        });
        ASSERT_EQ(runs, std::vector<int>(runs.size(), 1));
      }
    });
  }
}

// Returns once `count` threads are in it.
void Meet(std::atomic<int>& arrived, int count) {
  for (++arrived; arrived < count;) std::this_thread::yield();
}

TEST(ThreadPool, ASecondCallerGetsTheCpusThatAreLeft) {
  auto pool = std::make_unique<ThreadPool>(4);
  std::atomic<int> arrived = 0;
  auto call = [&] { pool->Run(2, 2, [&](int64_t, int) { Meet(arrived, 4); }); };
  const std::jthread other(call);
  call();
  EXPECT_EQ(arrived, 4);
}

TEST(ThreadPool, ACallerThatStartsAloneGetsHelpOnceItIsFree) {
  auto pool = std::make_unique<ThreadPool>(2);
  std::atomic<int> busy = 0, overlap = 0, helped = 0;
  std::jthread first([&] {
    pool->Run(2, 2, [&](int64_t, int) {
      Meet(busy, 3);
      Meet(overlap, 3);
    });
  });
  Meet(busy, 3);
  Ints runs(3);
  pool->Run(2, 3, [&](int64_t block, int) {
    ++runs[block];
    if (block > 0) return Meet(helped, 2);
    Meet(overlap, 3);
    first.join();
  });
  EXPECT_EQ(runs, Ints(3, 1));
}

TEST(ThreadPool, SleepingWorkersWakeAndFlushSubnormals) {
  auto pool = std::make_unique<ThreadPool>();
  for (int round = 0; round < 3; ++round) {
    std::atomic<int> arrived = 0;
    pool->Run(4, 4, [&](int64_t, int worker) {
      // Only four threads at once can get past this.
      Meet(arrived, 4);
      volatile float smallest = FLT_MIN;
      EXPECT_EQ(smallest / 2 == 0, worker != 0);
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

TEST_F(ServicesTest, LaunchCoversEachRowOnce) {
  Kernel* kernel = [](const int64_t* arguments, int64_t begin, int64_t end,
                      int64_t, int64_t, void* scratch) {
    std::memset(scratch, 0, 128);
    while (begin < end) ++reinterpret_cast<int64_t*>(arguments[0])[begin++];
  };
  SetGuardMemory(true);
  for (int threads : {1, 2, 7}) {
    EXPECT_OK(SetThreadCount(threads));
    for (int rows : {0, 1, 3, 1009}) {
      Ints runs(rows);
      int64_t address = reinterpret_cast<int64_t>(runs.data());
      EXPECT_OK(RunWithContext([&](Context* c) {
        for (int64_t cost : Ints{0, 100, 100'000, INT64_MAX}) {
          s.launch(c, kernel, &address, rows, cost, 128, 4);
        }
      }));
      EXPECT_EQ(runs, Ints(rows, 4));
    }
  }
}

TEST_F(ServicesTest, TheLowestFailingTripIsReported) {
  // Trip 1 fails late, and those after it fail at once or never end.
  Trip* trip = [](Context* c, const int64_t* failing, int64_t index) {
    void* block = Allocate(c, 1000);
    if (*failing && index > 0) {
      if (index == 1) std::this_thread::sleep_for(std::chrono::milliseconds(2));
      while (index % 2 == 0) s.poll(c);
      Message message = {"trip {s0}", &index};
      s.fail(c, &message);
    }
    s.release(c, block);
  };
  for (int threads : {1, 2, 4}) {
    EXPECT_OK(SetThreadCount(threads));
    for (int64_t failing : {1, 0}) {
      EXPECT_EQ(ErrorOf(RunWithContext([&](Context* c) {
                  s.run_trips(c, trip, &failing, 102, 1'000'000);
                })),
                failing ? "trip 1" : "no error");
    }
  }
}

TEST(Cpu, LevelsHaveNames) {
  EXPECT_TRUE(CpuSupports(HostCpuLevel()));
  EXPECT_EQ(*ParseCpuLevel(CpuLevelName(CpuLevel::kX86V4)), CpuLevel::kX86V4);
  EXPECT_ERROR(ParseCpuLevel("avx"), "x86-64-v3");
}

}  // namespace
}  // namespace lithe::core
