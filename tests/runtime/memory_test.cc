// The default memory limit, on a machine of 100 units. No test touches them.

#include <thread>

#include "runtime/system/ledger.h"
#include "runtime/system/system.h"
#include "tests/runtime/fake_machine.h"
#include "tests/runtime/support.h"

namespace lithe::core {
namespace {

constexpr int64_t kUnit = int64_t{4} << 20;

Tensor Units(int64_t count) {
  return Tensor::Uninitialized(kInt64, {count * kUnit / 8}).value();
}

// Takes as many units of heap, and then of result, as its first argument says.
void UseMemory(Context* c) {
  const auto* units = static_cast<const int64_t*>(c->inputs[0].data);
  if (units[0] > 0) Allocate(c, units[0] * kUnit / 2);
  if (units[0] > 0) Allocate(c, units[0] * kUnit / 2);
  const int64_t length = units[1] * kUnit / 8;
  c->services->allocate_result(c, 0, 1, &length);
}

class MemoryTest : public RuntimeTest {
 protected:
  MemoryTest() { machine_.LimitMemory(100 * kUnit); }

  absl::Status Use(int64_t heap, int64_t result, Tensor a = Units(0),
                   Tensor b = Units(0)) {
    return Call(use_, {Tensor::Vector<int64_t>({heap, result}), a, b}).status();
  }

  FakeMachine machine_;
  const Spec vector_ = TensorSpec(kInt64, {None});
  const Executable use_ = *Executable::Create(
      {"", {vector_, vector_, vector_}, {vector_}, {}}, UseMemory);
};

#define EXPECT_NO_ROOM(call)                            \
  do {                                                  \
    const absl::Status refusal = call;                  \
    EXPECT_TRUE(absl::IsResourceExhausted(refusal));    \
    EXPECT_ERROR(refusal, "memory limit of 419430400"); \
  } while (false)

TEST_F(MemoryTest, CountsBorrowedArgumentsOnce) {
  char* pages = MapPages(110 * kUnit);
  const auto borrow = [&](int64_t first, int64_t units) {
    return *Tensor::BorrowBytes(kInt64, {units * kUnit / 8},
                                pages + first * kUnit, units * kUnit);
  };
  EXPECT_OK(Use(20, 20, borrow(0, 40), borrow(10, 40)));
  EXPECT_NO_ROOM(Use(20, 20, borrow(0, 40), borrow(40, 40)));
  EXPECT_NO_ROOM(Use(0, 0, borrow(0, 110)));
  UnmapPages(pages, 110 * kUnit);
}

TEST_F(MemoryTest, CountsTensorsThatTheCallNeverSees) {
  Tensor part = *Units(60).Slice(0, 1);
  EXPECT_NO_ROOM(Use(50, 0));
  EXPECT_NO_ROOM(Use(0, 50));
  EXPECT_NO_ROOM(Tensor::Zeros(kBool, {50 * kUnit}).status());
  part = Tensor();
  EXPECT_OK(Use(45, 45));
}

TEST_F(MemoryTest, CountsAVariableAndItsStagedCopy) {
  const Variable table("table", Units(5));
  const Executable stage = *Executable::Create(
      {"", {}, {}, {{table, true, true}}},
      [](Context* c) { c->services->stage_variable(c, 0); });
  {
    const Tensor rest = Units(88);
    EXPECT_NO_ROOM(Call(stage, {}).status());
  }
  EXPECT_OK(Call(stage, {}).status());
  EXPECT_NO_ROOM(Use(88, 0));
}

TEST_F(MemoryTest, CountsRunningCallsAndTakesBackWhatIdleThreadsKeep) {
  static std::atomic<int> stage;
  stage = 0;
  const auto await = [](int value) {
    while (stage != value) std::this_thread::yield();
  };
  const Executable hold = *Executable::Create({}, [](Context* c) {
    Allocate(c, 60 * kUnit);
    for (stage = 1; stage != 2;) std::this_thread::yield();
  });
  const std::jthread other([&] {
    EXPECT_OK(Call(hold, {}).status());
    stage = 3;
    await(4);
    EXPECT_OK(Use(60, 0));
  });
  await(1);
  EXPECT_NO_ROOM(Use(60, 0));
  stage = 2;
  await(3);
  EXPECT_GE(ClaimedMemory(), 60 * kUnit);
  EXPECT_OK(Use(60, 0));
  stage = 4;
}

TEST_F(MemoryTest, AnEarlierLargeCallLeavesRoomForResults) {
  EXPECT_OK(Use(90, 0));
  EXPECT_OK(Use(2, 90));
  EXPECT_OK(Use(90, 2));
}

TEST_F(MemoryTest, CountsWhatTheSystemSaysOthersHold) {
  machine_.Write("/sys/fs/cgroup/memory.stat",
                 "anon " + std::to_string(60 * kUnit));
  // Each half would fit, and the first is untouched when the second comes.
  EXPECT_NO_ROOM(Use(0, 99));
  EXPECT_NO_ROOM(Use(50, 0));
  machine_.Write("/sys/fs/cgroup/memory.stat", "anon 0");
  EXPECT_OK(Use(50, 0));
}

TEST_F(MemoryTest, ALimitThatIsSetIsForTheCallAlone) {
  EXPECT_OK(SetMemoryLimit(11 * kUnit));
  EXPECT_OK(Use(10, 0, Units(50)));
  EXPECT_TRUE(absl::IsResourceExhausted(Use(12, 0)));
  EXPECT_OK(SetMemoryLimit(200 * kUnit));
  EXPECT_OK(Use(150, 0));
}

TEST_F(MemoryTest, AThreadThatEndsReturnsItsClaims) {
  const int64_t before = ClaimedMemory();
  std::jthread([&] { EXPECT_OK(Use(2, 2)); }).join();
  EXPECT_LE(ClaimedMemory(), before);
}

}  // namespace
}  // namespace lithe::core
