// Forks at bad moments, and print sinks that misbehave.

#include <atomic>
#include <stdexcept>
#include <thread>

#include "runtime/threads/thread_pool.h"
#include "tests/runtime/child.h"
#include "tests/runtime/support.h"

namespace lithe::core {
namespace {

// Prints, and then adds 1 to two variables, slowly.
void PrintAndCount(Context* c) {
  const Message message = {"line"};
  c->services->print(c, &message);
  c->services->begin_commit(c);
  ParallelFor(c, 2, [&](int64_t which, int) {
    std::this_thread::sleep_for(std::chrono::milliseconds(which));
    *static_cast<float*>(c->variables[which]) += 1;
  });
}

class ForkTest : public RuntimeTest {
 protected:
  ForkTest() {
    SetPrintSink([](std::string_view) {});
  }

  absl::Status Step() { return Call(step_, {}).status(); }

  Variable a_{"a", List(0)};
  Variable b_{"b", List(0)};
  Executable step_ = *Executable::Create(
      {"", {}, {}, {{a_, true, true}, {b_, true, true}}}, PrintAndCount);
};

TEST_F(ForkTest, AChildSeesWholeCommits) {
  std::vector<std::jthread> threads;
  for (int i = 0; i < 2; ++i) {
    threads.emplace_back([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) EXPECT_OK(Step());
    });
  }
  for (int round = 0; round < 20; ++round) {
    ExpectInChild([&] {
      const float before = *a_.Read().Item<float>();
      EXPECT_OK(Step());
      EXPECT_THAT(ReadVariables({a_, b_}), testing::Each(List(before + 1)));
    });
  }
}

TEST_F(ForkTest, AChildTakesOverFromACallThatNeverEnds) {
  std::atomic<int> stage = 0;
  SetPrintSink([&](std::string_view) {
    for (stage = 1; stage != 2;) std::this_thread::yield();
  });
  const std::jthread stuck([&] { EXPECT_OK(Step()); });
  while (stage != 1) std::this_thread::yield();
  ExpectInChild([&] {
    SetPrintSink([](std::string_view) {});
    EXPECT_OK(a_.Assign(List(5)));
    EXPECT_OK(Step());
    ExpectInChild([&] { EXPECT_OK(Step()); });
    EXPECT_THAT(ReadVariables({a_, b_}),
                testing::ElementsAre(List(6), List(1)));
  });
  stage = 2;
}

TEST_F(ForkTest, AChildDoesNotSeeAnUpdateInPlaceBeforeItsCommit) {
  static std::atomic<int> stage;
  stage = 0;
  const Executable update =
      *Executable::Create({"", {}, {}, {{a_, true, true}}}, [](Context* c) {
        View value = {c->variables[0],
                      c->services->lend(c, c->variables[0], 4),
                      Element::kF32,
                      1,
                      {1}};
        c->services->make_rows_writable(c, &value, nullptr);
        *static_cast<float*>(value.data) = 9;
        for (stage = 1; stage != 2;) std::this_thread::yield();
        c->services->begin_commit(c);
      });
  std::jthread caller([&] { EXPECT_OK(Call(update, {}).status()); });
  while (stage != 1) std::this_thread::yield();
  ExpectInChild([&] { EXPECT_EQ(a_.Read(), List(0)); });
  stage = 2;
  caller.join();
  ExpectInChild([&] { EXPECT_EQ(a_.Read(), List(9)); });
}

TEST_F(ForkTest, AChildHasWorkersOfItsOwn) {
  const auto run_two_at_once = [] {
    std::atomic<int> arrived = 0;
    ThreadPool::Shared().Run(2, 2, [&](int64_t, int) {
      for (++arrived; arrived < 2;) std::this_thread::yield();
    });
  };
  run_two_at_once();
  ExpectInChild(run_two_at_once);
}

using PrintSinkTest = ForkTest;

TEST_F(PrintSinkTest, ThatThrowsOrUsesVariablesFailsTheCall) {
  SetPrintSink([](std::string_view) { throw std::runtime_error("full"); });
  EXPECT_ERROR(Step(), "the print sink threw an exception: full");
  for (const std::function<void()>& misuse : {
           std::function<void()>([&] { a_.Read(); }),
           std::function<void()>([&] { a_.Assign(List(3)).IgnoreError(); }),
           std::function<void()>([&] { Step().IgnoreError(); }),
       }) {
    SetPrintSink([&](std::string_view) { misuse(); });
    EXPECT_ERROR(Step(), "a print sink runs inside a call");
  }
  EXPECT_THAT(ReadVariables({a_, b_}), testing::Each(List(0)));
}

TEST_F(PrintSinkTest, MayReplaceItself) {
  int lines = 0;
  SetPrintSink([&](std::string_view) {
    SetPrintSink([&](std::string_view) { lines += 10; });
    ++lines;
  });
  EXPECT_OK(Step());
  EXPECT_OK(Step());
  EXPECT_EQ(lines, 11);
}

}  // namespace
}  // namespace lithe::core
