// The call path: matching, leaves, results and transactions.

#include <cfloat>
#include <thread>

#include "runtime/call/message.h"
#include "runtime/call/views.h"
#include "tests/runtime/support.h"

namespace lithe::core {
namespace {

using CallTest = RuntimeTest;

Executable Accepting(Signature signature) {
  return *Executable::Create({"f", std::move(signature)}, [](Context*) {});
}

template <int kLeaves>
void EchoEntry(Context* c) {
  for (int i = 0; i < kLeaves; ++i) {
    const View& in = c->inputs[i];
    if (in.element == Element::kArray) {
      c->services->set_array_result(c, i, in.data);
    } else {
      c->services->copy(c, c->services->allocate_result(c, i, in.rank, in.dims),
                        in.data, BytesOf(in));
    }
  }
}

struct EchoInterpreter : Interpreter {
  absl::Status Run(absl::Span<const Value> inputs, absl::Span<const Tensor>,
                   Outcome& outcome) const override {
    for (const Value& input : inputs) seen += input.TypeString();
    outcome.results.assign(inputs.begin(), inputs.end());
    return absl::OkStatus();
  }
  mutable std::string seen;
};

// Checks that both kinds of code give `expected` back, and returns the types of
// the leaves that they got.
template <int kLeaves>
std::string RoundTrip(const Signature& specs, const std::vector<Value>& given,
                      const std::vector<Value>& expected) {
  auto interpreter = std::make_shared<EchoInterpreter>();
  Interface interface = {"", specs, specs};
  for (bool guarded : {false, true}) {
    SetGuardMemory(guarded);
    EXPECT_EQ(
        Call(*Executable::Create(interface, EchoEntry<kLeaves>), given).value(),
        expected);
  }
  EXPECT_EQ(Call(*Executable::Create(interface, interpreter), given).value(),
            expected);
  return interpreter->seen;
}

TEST_F(CallTest, RaggedLeavesCarryTheUniformDims) {
  RaggedTensor x = *RaggedTensor::FromPartitions(
      List({{1}, {2}, {3}}),
      {{{1, 2}, List<int32_t>({0, 1, 1})}, {{2}, List<int64_t>({0, 1, 3})}});
  Spec spec = RaggedTensorSpec(kFloat32, {None, 2, Ragged, "k", Ragged, None});
  EXPECT_EQ(RoundTrip<5>({spec}, {x}, {x}),
            "bool[1, 2, 0]i64[3]bool[1, 2, 0]i64[3]f32[3, 1]");
}

TEST_F(CallTest, UniformAndRaggedAxesConvert) {
  Spec two_ragged = RaggedTensorSpec(kFloat32, {None, None, None});
  RoundTrip<5>({two_ragged}, {List({{{1, 2}}, {{3, 4}}})},
               {RaggedList({{{1, 2}}, {{3, 4}}}, 2)});
  RoundTrip<5>({two_ragged}, {RaggedList({{{1, 2}}, {}})},
               {RaggedList({{{1, 2}}, {}}, 2)});
  Spec one_ragged = RaggedTensorSpec(kFloat32, {None, Ragged, "d"});
  RoundTrip<3>({one_ragged}, {RaggedList({{{1, 2}}, {}}, 2)},
               {RaggedList({{{1, 2}}, {}})});
  EXPECT_ERROR(Call(Accepting({one_ragged}), {RaggedList({{{1, 2}, {3}}})}),
               "axis 2 must be uniform, but row 1 has 1 and row 0 has 2");
}

TEST_F(CallTest, AnEmptyArrayLeavesItsNamesToOthers) {
  Signature specs = {TensorArraySpec(kFloat32, {None, "d"}),
                     TensorSpec(kFloat32, {"d"})};
  std::vector<Value> full = {
      TensorArray{List({{1, 2}}), Zeros(kFloat32, {0, 2})}, List({1, 2})};
  EXPECT_EQ(RoundTrip<3>(specs, full, full),
            "bool[0, 2, 0]array<f32[?, 2]>f32[2]");
  std::vector<Value> empty = {TensorArray(), List({1, 2, 3})};
  EXPECT_THAT(RoundTrip<3>(specs, empty, empty),
              testing::StartsWith("bool[0, 3, 0]"));
  EXPECT_THAT(RoundTrip<2>({specs[0]}, {empty[0]}, {empty[0]}),
              testing::StartsWith("bool[0, 0, 0]"));
}

TEST_F(CallTest, AMisfitListsEverything) {
  Executable f =
      Accepting({TensorSpec("frames", kInt64, {None, None}),
                 TensorSpec("y", kFloat32, {3}), TensorSpec(kBool, {})});
  EXPECT_EQ(
      ErrorOf(Call(f, {Zeros(kFloat32, {2, 5, 4}), List({1})})),
      "f: the arguments do not fit the signature "
      "(frames: i64[?, ?], y: f32[3], bool[])\n"
      "  expected 3 arguments, got 2\n"
      "  argument \"frames\": expected i64[?, ?], got f32[2, 5, 4]: "
      "the dtype is f32, not i64; the rank is 3, not 2\n"
      "  argument \"y\": expected f32[3], got f32[1]: axis 0 is 1, not 3\n"
      "  argument 2: expected bool[], but it is missing\n"
      "  a signature that would fit them: "
      "(frames: f32[2, 5, 4], y: f32[1])");
  EXPECT_ERROR(Accepting({}).Match({List(1)}), "expected 0 arguments, got 1");
}

TEST_F(CallTest, NamedDimsMustAgree) {
  Executable f = Accepting(
      {TensorSpec("x", kFloat32, {"n", 3}), TensorSpec("y", kFloat32, {"n"})});
  EXPECT_ERROR(
      Call(f, {Zeros(kFloat32, {0, 3}), List({1})}),
      "argument \"y\": expected f32[n], got f32[1]: axis 0 is 1, but n "
      "is 0 on axis 0 of argument \"x\"");
  Fields fields = {{"unused", List(0)}, {"y", List({1})}};
  EXPECT_ERROR(f.Call(fields, {}),
               "\"x\": expected f32[n, 3], but it is missing");
  EXPECT_OK(f.Call(fields.Set("x", List({{1, 2, 3}})), {}));
}

TEST_F(CallTest, NamedRaggedDimsMustHaveEqualSplits) {
  Spec spec = RaggedTensorSpec(kFloat32, {None, Ragged("length")});
  Executable f = Accepting({spec, spec});
  RaggedTensor x = RaggedList({{1, 2}, {3}});
  std::vector<int32_t> splits = {0, 2, 3};
  RaggedTensor y = *RaggedTensor::FromSplits(
      x.values(), *Tensor::Borrow<int32_t>(splits, {3}));
  EXPECT_OK(f.Match({x, y}));
  EXPECT_ERROR(f.Match({x, RaggedList({{1}, {2, 3}})}),
               "row 0 has 1 against 2");
  EXPECT_ERROR(f.Match({x, RaggedList({{1, 2}})}), "1 rows against 2");
  splits[1] = 7;
  EXPECT_ERROR(f.Match({x, y}), "split 1 is 7");
}

TEST_F(CallTest, AMisfitNamesTheElementOrTheKind) {
  Executable f = Accepting({TensorArraySpec(kFloat32, {None, 2})});
  EXPECT_ERROR(f.Match({std::vector{List({{1, 2}}), List({{1, 2, 3}})}}),
               "axis 1 of element 1 is 3, not 2");
  EXPECT_ERROR(f.Match({TensorArray{List({{1, 2}}), List<int32_t>({{1, 2}})}}),
               "the dtype of element 1 is i32");
  EXPECT_ERROR(f.Match({List({{1, 2}})}), "must be a TensorArray");
}

// Adds 1 to a staged variable and to one in place, unless its argument is
// false.
void StepEntry(Context* c) {
  const Services& s = *c->services;
  auto* staged = static_cast<float*>(s.stage_variable(c, 0));
  float before = *static_cast<float*>(c->variables[0]);
  *staged = before + 1;
  int64_t dim = 100;
  void* block = s.allocate(c, 4, 1, &dim);
  Message message = {"refused"};
  s.check(c, static_cast<bool*>(c->inputs[0].data), 1, &message);
  *static_cast<float*>(s.allocate_result(c, 0, 0, nullptr)) = before;
  s.begin_commit(c);
  *static_cast<float*>(c->variables[1]) += 1;
  s.release(c, block);
}

class TransactionTest : public RuntimeTest {
 protected:
  static Executable Step(const Variable& first, const Variable& second) {
    return *Executable::Create(
        {"",
         {TensorSpec(kBool, {})},
         {TensorSpec(kFloat32, {})},
         {{first, true, true, true}, {second, true, true}}},
        StepEntry);
  }
  void ExpectBoth(float value) {
    EXPECT_THAT(ReadVariables({a_, b_}), testing::Each(List(value)));
  }

  Variable a_{"a", List(0)};
  Variable b_{"b", List(0)};
  Executable step_ = Step(a_, b_);
  std::vector<Value> go_ = {List<bool>(true)};
};

TEST_F(TransactionTest, AFailureAtAnyPointChangesNothing) {
  EXPECT_EQ(ErrorOf(Call(step_, {List<bool>(false)})), "refused");
  for (int point = 1; point <= 5; ++point) {
    InjectFailure(point);
    EXPECT_TRUE(absl::IsAborted(Call(step_, go_).status()));
    ExpectBoth(point - 1);
    EXPECT_EQ(Call(step_, go_).value()[0], Value(List(point - 1)));
  }
  InjectFailure(6);
  EXPECT_OK(Call(step_, go_).status());
  EXPECT_TRUE(InjectedFailureIsPending());
}

TEST_F(TransactionTest, TheMemoryLimitIsAnError) {
  EXPECT_OK(SetMemoryLimit(300));
  EXPECT_TRUE(absl::IsResourceExhausted(Call(step_, go_).status()));
  ExpectBoth(0);
  EXPECT_OK(SetMemoryLimit(1000));
  for (int i = 0; i < 300; ++i) EXPECT_OK(Call(step_, go_).status());
  ExpectBoth(300);
}

TEST_F(TransactionTest, FreezingAfterTheTraceIsAnError) {
  a_.set_trainable(false);
  EXPECT_ERROR(Call(step_, go_), "variable \"a\" was frozen");
  a_.set_trainable(true);
  b_.set_trainable(false);
  EXPECT_OK(Call(step_, go_).status());
}

TEST_F(TransactionTest, OtherThreadsSeeAllOrNothing) {
  std::vector<std::jthread> threads;
  for (int i = 0; i < 8; ++i) {
    threads.emplace_back([&, step = i % 2 ? Step(b_, a_) : step_] {
      for (int call = 0; call < 500; ++call) {
        EXPECT_OK(Call(step, go_).status());
        std::vector<Tensor> both = ReadVariables({b_, a_});
        EXPECT_EQ(both[0], both[1]);
      }
    });
  }
  threads.clear();
  ExpectBoth(4000);
}

TEST_F(TransactionTest, AnotherThreadCancelsAnEndlessLoop) {
  static std::atomic<bool> started;
  started = false;
  Executable endless =
      *Executable::Create({"", {}, {}, {{a_, true, true}}}, [](Context* c) {
        *static_cast<float*>(c->services->stage_variable(c, 0)) = 9;
        started = true;
        while (true) c->services->poll(c);
      });
  CancelToken token;
  CancelScope scope(token);
  std::jthread other([&] {
    while (!started) std::this_thread::yield();
    token.Cancel();
  });
  EXPECT_TRUE(absl::IsCancelled(Call(endless, {}).status()));
  EXPECT_TRUE(absl::IsCancelled(Call(step_, go_).status()));
  token.Reset();
  EXPECT_OK(Call(step_, go_).status());
  ExpectBoth(1);
}

TEST_F(TransactionTest, AnInterpreterMaySwapVariables) {
  struct Swap : Interpreter {
    absl::Status Run(absl::Span<const Value>,
                     absl::Span<const Tensor> variables,
                     Outcome& outcome) const override {
      outcome = {{variables[0]}, {variables[1], variables[0]}};
      return absl::OkStatus();
    }
  };
  Executable swap = *Executable::Create({"",
                                         {},
                                         {TensorSpec(kFloat32, {})},
                                         {{a_, true, true}, {b_, true, true}}},
                                        std::make_shared<Swap>());
  EXPECT_OK(a_.Assign(List(5)));
  Value result = Call(swap, {}).value()[0];
  EXPECT_OK(Call(step_, go_).status());
  EXPECT_THAT(ReadVariables({a_, b_}), testing::ElementsAre(List(1), List(6)));
  EXPECT_EQ(result, Value(List(5)));
}

TEST_F(CallTest, SubnormalsFlushOnlyInsideACall) {
  static volatile float smallest = FLT_MIN;
  static volatile float inside;
  Executable f = *Executable::Create({}, [](Context* c) {
    inside = smallest / 2;
    Message message = {"stop"};
    c->services->fail(c, &message);
  });
  EXPECT_EQ(ErrorOf(Call(f, {})), "stop");
  EXPECT_EQ(inside, 0);
  EXPECT_GT(smallest / 2, 0);
}

}  // namespace
}  // namespace lithe::core
