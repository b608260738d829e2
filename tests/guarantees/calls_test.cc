// What compiled training steps promise: a call is a transaction, its bits do
// not depend on threads, and its memory is reused.

#include <malloc.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <fstream>
#include <latch>
#include <set>
#include <thread>

#include "runtime/call/fault_injection.h"
#include "runtime/files/file.h"
#include "runtime/services/parallel.h"
#include "tests/files/scratch.h"
#include "tests/guarantees/trainer.h"

namespace {
std::atomic<int64_t> allocations = 0;
}

// The linker sends Lithe's calls of `name` here: see suite.cmake.
#define COUNT_CALLS(name, parameters, arguments) \
  extern "C" void* __real_##name parameters;     \
  extern "C" void* __wrap_##name parameters {    \
    ++allocations;                               \
    return __real_##name arguments;              \
  }
// NOLINTBEGIN: the linker chooses these names.
COUNT_CALLS(malloc, (size_t n), (n))
COUNT_CALLS(_Znwm, (size_t n), (n))
COUNT_CALLS(_ZnwmSt11align_val_t, (size_t n, size_t align), (n, align))
COUNT_CALLS(mmap, (void* at, size_t n, int mode, int flags, int fd, off_t skip),
            (at, n, mode, flags, fd, skip))
// NOLINTEND

namespace lithe {
namespace {

using absl::StatusCode;

// Runs `body(0)` to `body(count - 1)` at once.
void OnThreads(int count, const std::function<void(int)>& body) {
  std::latch start(count);
  std::vector<std::jthread> threads;
  for (int i = 0; i < count; ++i) {
    threads.emplace_back([&, i] { start.arrive_and_wait(), body(i); });
  }
}

// ---- Failed calls.

class FailedCall : public Guarantee {
 protected:
  // Calls `attempt(1)`, `attempt(2)` and so on until one works, and returns how
  // many failed. Each must give `code` and leave no trace.
  static int64_t FailUntilItWorks(
      const Trainer& trainer, const Values& batch, StatusCode code,
      const std::function<absl::Status(int64_t)>& attempt) {
    trainer.Reset();
    const std::string before = Bits(trainer.State());
    const std::string after = Bits(trainer.Step(batch));
    EXPECT_FALSE(after.starts_with(before));
    for (int64_t nth = 1; !HasFailure(); ++nth) {
      trainer.Reset();
      const absl::Status status = attempt(nth);
      if (status.ok()) {
        EXPECT_TRUE(after.starts_with(Bits(trainer.State())));
        return nth - 1;
      }
      EXPECT_EQ(status.code(), code) << status;
      EXPECT_TRUE(Bits(trainer.State()) == before) << "failure " << nth;
      EXPECT_TRUE(Bits(trainer.Step(batch)) == after) << "failure " << nth;
    }
    return 0;
  }

  static int64_t InjectEachFailure(const Trainer& trainer,
                                   const Values& batch) {
    return FailUntilItWorks(
        trainer, batch, StatusCode::kAborted, [&](int64_t nth) {
          core::InjectFailure(nth);
          const absl::Status status = trainer.step.Call(batch);
          EXPECT_EQ(status.ok(), core::InjectedFailureIsPending());
          core::InjectFailure(0);
          return status;
        });
  }
};

TEST_F(FailedCall, AtEachCheckAndAllocationChangesNothing) {
  UseThreads(2);
  for (const Sizes& lengths : {Sizes{3, 0, 2}, Lengths(33, 4)}) {
    EXPECT_GT(InjectEachFailure(SharedTrainer(), Batch(RaggedLstm(), lengths)),
              20);
  }
}

TEST_F(FailedCall, UnderEachMemoryLimitChangesNothing) {
  const Trainer& trainer = SharedTrainer();
  const Values batch = Batch(RaggedLstm(), Lengths(33, 4));
  auto attempt = [&](int64_t nth) {
    LimitMemory(nth * 8192);
    const absl::Status status = trainer.step.Call(batch);
    LimitMemory(0);
    return status;
  };
  EXPECT_GT(
      FailUntilItWorks(trainer, batch, StatusCode::kResourceExhausted, attempt),
      10);
}

TEST_F(FailedCall, WithABadLabelChangesNothing) {
  const Trainer& trainer = SharedTrainer();
  const Values good = Batch(RaggedLstm(), {3, 0, 2});
  auto attempt = [&](int64_t nth) {
    if (nth > 1) return trainer.step.Call(good);
    const absl::Status status = trainer.step.Call(good[0], Ints({0, 7, 1}));
    EXPECT_THAT(std::string(status.message()), Says({"trainer.h:", "7"}));
    return status;
  };
  EXPECT_EQ(
      FailUntilItWorks(trainer, good, StatusCode::kInvalidArgument, attempt),
      1);
}

TEST_F(FailedCall, CancelledInAnEndlessLoopChangesNothing) {
  const Variable total("total", Tensor::Scalar(1.0f));
  const Generator generator(3);
  const Function count =
      Ok(Trace({TensorSpec("stride", kInt32, {})},
               [&](Expr stride) {
                 Assign(total, Expr(total) * 2);
                 Print("started");
                 return While(
                     stride, [](Expr i) { return i < 3; },
                     [&](Expr i) {
                       Assign(total, Expr(total) + generator.Uniform({}));
                       return i + stride;
                     });
               },
               {.backend = Backend::kJit}));
  const std::vector<Variable> state = count.variables();
  const std::vector<Tensor> before = ReadVariables(state);

  std::atomic<bool> started = false;
  SetPrintSink([&](std::string_view) { started = true, started.notify_all(); });
  {
    CancelToken token;
    const CancelScope scope(token);
    const std::jthread canceller([&] { started.wait(false), token.Cancel(); });
    EXPECT_EQ(count.Call(0).code(), StatusCode::kCancelled);
    started = true, started.notify_all();
  }
  EXPECT_EQ(ReadVariables(state), before);
  EXPECT_EQ(Ok(count.Call<int32_t>(1)), 3);
  const std::vector<Tensor> after = ReadVariables(state);
  EXPECT_NE(after, before);
  EXPECT_EQ(AssignVariables(state, before), absl::OkStatus());
  EXPECT_EQ(count.Call(1), absl::OkStatus());
  EXPECT_EQ(ReadVariables(state), after);
  SetPrintSink(nullptr);
}

// ---- Many callers.

using Callers = Guarantee;

TEST_F(Callers, OfOneStepTakeTurns) {
  const Trainer& trainer = SharedTrainer();
  const Values batch = Batch(RaggedLstm(), Lengths(33, 4));
  auto train = [&](int) {
    for (int i = 0; i < 5; ++i) Ok(trainer.step.Call<float>(batch));
  };
  for (int i = 0; i < 8; ++i) train(i);
  const std::string in_turn = Bits(trainer.State());
  trainer.Reset();
  OnThreads(8, train);
  EXPECT_TRUE(Bits(trainer.State()) == in_turn);
}

TEST_F(Callers, TraceCompileAndCallSideBySide) {
  auto scaled_sum = [](int scale) {
    return Ok(Trace({TensorSpec("x", kFloat32, {None})},
                    [&](Expr x) { return ReduceSum(x * scale); },
                    {.backend = Backend::kJit}));
  };
  const Function shared = scaled_sum(-1);
  OnThreads(8, [&](int thread) {
    const Function own = scaled_sum(thread);
    for (int64_t size = thread; size < 500'000; size = 2 * size + 1) {
      const Tensor ones = Ok(Tensor::Ones(kFloat32, {size}));
      EXPECT_EQ(Ok(shared.Call<float>(ones)), -size);
      EXPECT_EQ(Ok(own.Call<float>(ones)), thread * size);
    }
  });
  EXPECT_EQ(shared.compile_count(), 1);
}

TEST_F(Callers, PredictAndSaveBetweenTheStepsOfAnother) {
  Trainer& trainer = SharedTrainer();
  const Values batch = Batch(RaggedLstm(), Lengths(33, 4));
  const Function predict =
      Ok(Trace({RaggedFeatures()}, [&](Expr x) { return trainer.model(x); },
               {.mode = Mode::kInference, .backend = Backend::kJit}));
  Checkpoint checkpoint;
  checkpoint.Add(trainer.model).Add(trainer.adam).Add(trainer.accuracy);
  auto look = [&](bool save) {
    return save ? Ok(checkpoint.SaveToBuffer())
                : Bits({Ok(predict.Call<Tensor>(batch[0]))});
  };
  constexpr int kSteps = 40;
  std::set<std::string> between_steps = {look(false), look(true)};
  for (int i = 0; i < kSteps; ++i) {
    trainer.Step(batch);
    between_steps.insert({look(false), look(true)});
  }
  ASSERT_EQ(between_steps.size(), 2 * (kSteps + 1));

  trainer.Reset();
  std::atomic<bool> done = false;
  OnThreads(5, [&](int thread) {
    if (thread == 0) {
      for (int i = 0; i < kSteps; ++i) trainer.Step(batch);
      done = true;
    }
    do {
      ASSERT_TRUE(between_steps.contains(look(thread % 2 == 0)));
    } while (!done);
  });
}

// ---- Whole steps against the interpreter, and on any number of threads.

struct StepCase {
  Workload workload;
  // A pass that must change this step, or the case would not test it.
  std::string pass;
};

void PrintTo(const StepCase& step, std::ostream* out) {
  *out << step.workload.name;
}

std::vector<StepCase> StepCases() {
  return {{RaggedLstm(), "lithe-sink"},
          {RaggedAttention(), "lithe-fuse"},
          {{"DenseLstm",
            TensorSpec("x", kFloat32, {"batch", "steps", kFeatures}),
            [](nn::Sequential& model) {
              model.Add<nn::Lstm>("lstm", {.units = 48});
            },
            {Sizes(32, 5), Sizes(33, 4), {}, {0, 0}, {1}}},
           "lithe-sink"},
          {{"PointSets",
            RaggedFeatures(),
            [](nn::Sequential& model) {
              model.Add<nn::Dense>("a", {.units = 24, .activation = "relu"});
              model.Add<nn::Dense>("b", {.units = 33, .activation = "relu"});
              model.Add<nn::GlobalMaxPooling>("pool");
              model.Add<nn::Dense>("c", {.units = 16, .activation = "relu"});
            },
            {{400, 0, 1, 257, 4, 0, 333}, Lengths(33, 9), {}, {0, 0}}},
           "lithe-skip-zero-rows"},
          {{"LargeTable",
            RaggedTensorSpec("x", kInt32, {"batch", Ragged}),
            [](nn::Sequential& model) {
              model.Add<nn::Embedding>("table", {.rows = kWords, .width = 32});
              model.Add<nn::GlobalAveragePooling>("pool");
            },
            {Lengths(33, 99), {}, {0, 2}}},
           "lithe-compact-scatters"}};
}

bool ChangesTheProgram(const std::string& pass, const Scratch& dumps) {
  std::vector<std::string> names = Ok(internal::ListDirectory(dumps.path()));
  std::ranges::sort(names);
  auto text = [&](size_t i) {
    return Ok(internal::ReadFile(dumps / names[i]));
  };
  for (size_t i = 1; i < names.size(); ++i) {
    if (names[i].ends_with(pass + ".mlir") && text(i) != text(i - 1)) {
      return true;
    }
  }
  return false;
}

void ExpectClose(const Tensor& actual, const Tensor& expected) {
  if (!IsFloat(expected.dtype())) {
    EXPECT_EQ(actual, expected);
    return;
  }
  const std::vector<double> got = Elements(actual), want = Elements(expected);
  double largest = 0;
  for (double each : want) largest = std::max(largest, std::abs(each));
  for (size_t i = 0; i < want.size(); ++i) {
    ASSERT_NEAR(got[i], want[i], 1e-4 * largest + 1e-8) << "element " << i;
  }
}

class TrainingStep : public FailedCall,
                     public testing::WithParamInterface<StepCase> {};

TEST_P(TrainingStep, MatchesTheInterpreterAndIgnoresTheThreadCount) {
  const auto& [workload, pass] = GetParam();
  const Scratch dumps;
  const Trainer compiled(
      workload, {.backend = Backend::kJit, .dump_directory = dumps.path()});
  const Trainer reference(workload, {.backend = Backend::kInterpreter});
  const std::vector<Variable> variables = compiled.step.variables();

  for (const Sizes& lengths : workload.batches) {
    SCOPED_TRACE("lengths " + testing::PrintToString(lengths));
    const Values batch = Batch(workload, lengths);
    const std::vector<Tensor> before = reference.State();
    auto run = [&](int threads) {
      UseThreads(threads);
      EXPECT_EQ(AssignVariables(variables, before), absl::OkStatus());
      return compiled.Step(batch);
    };
    const std::vector<Tensor> actual = run(1), expected = reference.Step(batch);
    ASSERT_EQ(actual.size(), expected.size());
    for (size_t i = 0; i < actual.size(); ++i) {
      SCOPED_TRACE(i < variables.size() ? variables[i].name() : "loss");
      ExpectClose(actual[i], expected[i]);
    }
    core::AssumeCpus(64);
    for (int threads : {2, 4, 8, 64}) {
      EXPECT_TRUE(Bits(run(threads)) == Bits(actual)) << threads << " threads";
    }
    core::AssumeCpus(0);
    core::SetGuardMemory(true);
    EXPECT_TRUE(Bits(run(2)) == Bits(actual)) << "with guarded memory";
    core::SetGuardMemory(false);
  }
  EXPECT_TRUE(ChangesTheProgram(pass, dumps)) << pass;
  EXPECT_GT(InjectEachFailure(compiled, Batch(workload, workload.batches[1])),
            10);
}

INSTANTIATE_TEST_SUITE_P(Each, TrainingStep, testing::ValuesIn(StepCases()),
                         testing::PrintToStringParamName());

// ---- Memory.

class Memory : public Guarantee {
 protected:
  // Expects no growth from `body(warm_up)` to `body(warm_up + count)`.
  static void ExpectFlat(int warm_up, int count,
                         const std::function<void(int)>& body) {
    for (int i = 0; i < warm_up; ++i) body(i);
    const int64_t allocated = Allocated(), resident = Resident();
    for (int i = 0; i < count; ++i) body(warm_up + i);
    // The slack is what malloc's own caches may come to hold.
    EXPECT_LE(Allocated(), allocated + (64 << 10));
    EXPECT_LE(Resident(), resident + (2 << 20));
  }

 private:
  static int64_t Allocated() {
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
  }
  static int64_t Resident() {
    int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages * getpagesize();
  }
};

TEST_F(Memory, StaysFlatOverCallsOfEveryLength) {
  const Function sum = Ok(Trace({TensorSpec("x", kFloat32, {None})},
                                [](Expr x) { return ReduceSum(x); },
                                {.backend = Backend::kJit}));
  const Tensor ones = Ok(Tensor::Ones(kFloat32, {500}));
  ExpectFlat(1, 100'000, [&](int i) {
    ASSERT_EQ(Ok(sum.Call<float>(Ok(ones.Slice(0, i % 501)))), i % 501);
  });
  EXPECT_EQ(sum.trace_count(), 1);
  EXPECT_EQ(sum.compile_count(), 1);
}

TEST_F(Memory, StaysFlatOverStepsThatChangeShapeOrFail) {
  const Trainer& trainer = SharedTrainer();
  ExpectFlat(35, 3'000, [&](int i) {
    const Values batch = Batch(RaggedLstm(), Lengths(2 + i % 7, i % 5));
    const bool fails = i % 3 == 0;
    core::InjectFailure(fails ? 1 + i % 20 : 0);
    ASSERT_NE(trainer.step.Call(batch).ok(), fails);
  });
  core::InjectFailure(0);
}

TEST_F(Memory, StaysFlatOverFunctionsBuiltAndDestroyed) {
  const char* count = std::getenv("LITHE_TEST_FUNCTIONS");
  UseThreads(1);
  ExpectFlat(10, count ? std::atoi(count) : 20, [](int i) {
    const Variable weight("weight", Ok(Tensor::Ones(kFloat32, {50'000})));
    const Function function =
        Ok(Trace({TensorSpec("x", kFloat32, {})},
                 [&](Expr x) { return Expr(weight) * x + i; },
                 {.backend = Backend::kJit}));
    EXPECT_EQ(Ok(function.Call<Tensor>(2.0f)).data<float>()[7], 2 + i);
  });
}

TEST_F(Memory, AStepAllocatesOnlyItsResultAfterItsLargestBatch) {
  const Trainer attention(RaggedAttention());
  for (const Trainer* trainer : {&std::as_const(SharedTrainer()), &attention}) {
    UseThreads(2);
    // Either worker may be the one that meets the longest row.
    const Values largest = Batch(RaggedLstm(), Sizes(40, 40));
    for (int i = 0; i < 3; ++i) Ok(trainer->step.Call<Tensor>(largest));
    for (const Sizes& lengths : {Lengths(33, 33), Sizes{}, Lengths(5, 40)}) {
      const Values batch = Batch(RaggedLstm(), lengths);
      const int64_t before = allocations;
      const bool ok = trainer->step.Call<Tensor>(batch).ok();
      EXPECT_EQ(allocations - before, 1);
      EXPECT_TRUE(ok);
    }
  }
}

}  // namespace
}  // namespace lithe
