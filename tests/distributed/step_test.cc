// Distributed functions, on both back ends.

#include <algorithm>
#include <cmath>
#include <thread>

#include "runtime/call/fault_injection.h"
#include "tests/distributed/support.h"

namespace lithe {
namespace {

using testing::Each;
using testing::ElementsAre;
using Values = std::vector<Value>;

const TensorSpec kVector("x", kFloat32, {"n"});
const Signature kSentences = {
    RaggedTensorSpec("words", kInt32, {"batch", Ragged("length")}),
    RaggedTensorSpec("label", kInt32, {"batch", Ragged("length")})};

Fields Whole(int sentences) {
  return Sentences(sentences).RaggedBatch(sentences).ToVector()->at(0);
}

Fields Share(int sentences) {
  return Sentences(sentences)
      .RaggedBatch(sentences)
      .ShardBatches(RankCount(), ThisRank())
      .ToVector()
      ->at(0);
}

class Step : public testing::TestWithParam<Backend> {
 protected:
  template <typename Body>
  Function Traced(const Signature& signature, Body body,
                  bool distributed = true) {
    const auto function = Trace(signature, body,
                                {.mode = Mode::kTraining,
                                 .backend = GetParam(),
                                 .distributed = distributed});
    EXPECT_EQ(function.status(), absl::OkStatus());
    return function.value_or(Function());
  }

  Function TrainingStep() {
    return Traced(kSentences, [&](Expr words, Expr tags) {
      const Expr logits = model_(words);
      accuracy_.Update(tags, logits);
      sgd_.Minimize(SparseCrossEntropy(tags, logits), model_);
    });
  }

  Tagger model_;
  Sgd sgd_{{.learning_rate = 0.1, .momentum = 0.9}};
  Accuracy accuracy_;
};

INSTANTIATE_TEST_SUITE_P(Backends, Step,
                         testing::Values(Backend::kJit, Backend::kInterpreter));

TEST_P(Step, WeighsClassesCountsAndUpdatesRowsAsOneProcessWould) {
  Numbers found[2];
  for (bool distributed : {false, true}) {
    Tagger model;
    Adam adam({.learning_rate = 0.1, .epsilon = 0.01, .row_wise = true},
              {.averaging = WeightAveraging::kEqual});
    F1Score f1({.average = Average::kMacro, .classes = 3});
    Auc auc({.classes = 3, .bins = 4});
    ConfusionMatrix confusion({.classes = 3});
    RunningMean slope;
    const Function step = Traced(
        kSentences,
        [&](Expr words, Expr tags) {
          const Expr logits = model(words);
          for (Metric* metric : std::vector<Metric*>{&f1, &auc, &confusion}) {
            metric->Update(tags, logits);
          }
          const Variable kernel = *model.FindVariable("logits/kernel");
          slope.Update(Square(JacobianVectorProduct(logits, kernel, kernel)));
          adam.Minimize(SparseCrossEntropy(
                            tags, logits,
                            {.class_weights = {1, 4, 2}, .ignore_index = 2}),
                        model);
        },
        distributed);
    for (int sentences : {7, 2}) {
      EXPECT_EQ(step.Call(distributed ? Share(sentences) : Whole(sentences)),
                absl::OkStatus());
    }
    Numbers& all = found[distributed];
    all = Elements(model.variables());
    all.insert(all.end(),
               {f1.Result(), auc.Result(), confusion.Result(), slope.Result()});
  }
  EXPECT_THAT(found[1], Near(found[0]));
}

TEST_P(Step, SumsInRankOrder) {
  // The long one spans two buckets, and ends inside a block.
  const std::vector<int64_t> sizes = {3, 0, 1'100'003, 301};
  const auto part = [](int rank, int64_t i) {
    return std::ldexp(std::sin(static_cast<float>(i + 7 * rank)),
                      (i + rank) % 9);
  };
  Signature signature = {TensorSpec(kInt64, {}), TensorSpec(kFloat64, {}),
                         TensorSpec(kInt32, {})};
  Values parts = {Tensor::Scalar<int64_t>(int64_t{1} << 40),
                  Tensor::Scalar(0.5), Tensor::Scalar<int32_t>(-3)};
  Numbers expected = {0x1p40 * RankCount(), 0.5 * RankCount(),
                      -3.0 * RankCount()};
  for (int64_t size : sizes) {
    std::vector<float> own(size);
    for (int64_t i = 0; i < size; ++i) {
      own[i] = part(ThisRank(), i);
      float sum = 0;
      for (int rank = 0; rank < RankCount(); ++rank) sum += part(rank, i);
      expected.push_back(sum);
    }
    signature.push_back(TensorSpec(kFloat32, {size}));
    parts.push_back(Tensor::Vector(own));
  }
  const Function sum =
      Traced(signature, [](std::vector<Expr> all) { return AllReduce(all); });
  EXPECT_TRUE(Elements(sum.Call<Values>(parts)) == expected);
}

struct Recurrent : nn::Module {
  Tagger tagger;
  nn::Lstm lstm{this, "lstm", {.units = 3, .return_sequences = true}};
  Expr operator()(Expr words) { return lstm(tagger(words)); }
};

TEST_P(Step, MatchesOneProcessOnTheJoinedBatch) {
  Recurrent models[2];
  Accuracy accuracies[2];
  Function steps[2];
  for (bool distributed : {false, true}) {
    Recurrent& model = models[distributed];
    const auto body = [&](Expr words, Expr tags) {
      const Expr logits = model(words);
      accuracies[distributed].Update(tags, logits);
      std::vector<Variable> weights = model.variables();
      for (const Variable& each : model.tagger.variables()) {
        if (each.trainable()) weights.push_back(each);
      }
      // A mean over tokens, a sum, and a term that every rank holds.
      const Expr loss =
          SparseCrossEntropy(tags, logits) +
          ReduceLoss(Square(logits), {.reduction = Reduction::kSum}) * 0.1 +
          ReduceLoss(Square(weights[0]), {.reduction = Reduction::kSum});
      std::vector<Expr> results = Gradients(loss, weights);
      results.push_back(loss);
      return results;
    };
    steps[distributed] = Traced(kSentences, body, distributed);
  }
  // Unequal shares; then a rank with an empty sentence; then empty batches.
  for (int sentences : {7, 5, 2, 1}) {
    const Numbers found = Elements(steps[1].Call<Values>(Share(sentences)));
    EXPECT_THAT(found, Near(Elements(steps[0].Call<Values>(Whole(sentences)))));
    EXPECT_THAT(found, IsTheSameOnEveryRank());
    EXPECT_THAT(Elements(steps[1].variables()),
                Near(Elements(steps[0].variables())));
    EXPECT_THAT(Elements(steps[1].variables()), IsTheSameOnEveryRank());
  }
}

TEST_P(Step, GivesGradientsForValuesAsOneProcessWould) {
  const Variable w("w", Tensor::Scalar(3.0f));
  const Function gradients = Traced({kVector}, [&](Expr x) {
    const Expr doubled = w * 2;
    const Expr each = x * x * doubled;
    const Expr total = AllReduce(ReduceSum(each));
    const Expr slope = Gradient(total * total, w);
    return std::vector{Gradient(total, x), Gradient(each, x),
                       Gradient(total, doubled), Gradient(slope, w)};
  });
  const float x = ThisRank() + 1;
  const double squares = RankCount() == 2 ? 5 : 14;
  const Numbers found =
      Elements(gradients.Call<Values>(Tensor::Vector<float>({x})));
  const Numbers expected = {12 * x, 12 * x, squares, 8 * squares * squares};
  EXPECT_THAT(found, testing::Pointwise(testing::FloatEq(), expected));
}

TEST_P(Step, StartsFromTheStateOfRankZero) {
  const Variable v("v", Tensor::Scalar<float>(10 + ThisRank()));
  const Function read = Traced({}, [&] { return Expr(v); });
  EXPECT_THAT(Elements(read.Call<Values>()), ElementsAre(10));
  EXPECT_EQ(read.variables(), std::vector{v});

  EXPECT_TRUE(v.Assign(Tensor::Scalar<float>(20 + ThisRank())).ok());
  EXPECT_EQ(BroadcastState(Checkpoint().Add(v)), absl::OkStatus());
  EXPECT_THAT(Elements({v}), ElementsAre(20));
}

TEST_P(Step, DrawsOtherNumbersOnEachRankFromOneState) {
  nn::Dropout dropout(nullptr, "dropout", {.rate = 0.5});
  const Generator looped(1, "looped");
  const Function draw = Traced({kVector}, [&](Expr x) {
    const auto [sum, none] = Scan(Zeros({}), x, [&](Expr so_far, Expr) {
      return std::pair(so_far + looped.Uniform({}), std::tuple());
    });
    return std::vector{dropout(Ones({64})), sum};
  });
  // The loop is longer on some ranks.
  const Tensor x = Tensor::Vector(std::vector<float>(1 + ThisRank()));
  std::vector<Numbers> masks;
  for (int call = 0; call < 2; ++call) {
    for (Numbers drawn : FromEachRank(Elements(draw.Call<Values>(x)))) {
      drawn.resize(64);
      EXPECT_EQ(std::ranges::count(masks, drawn), 0);
      masks.push_back(drawn);
    }
    EXPECT_THAT(Elements(draw.variables()), IsTheSameOnEveryRank());
  }
}

TEST_P(Step, AFailureOnOneRankFailsAllAndChangesNothing) {
  const Function step = TrainingStep();
  const Fields good = Share(7);
  EXPECT_EQ(step.Call(good), absl::OkStatus());
  const Numbers before = Elements(step.variables());
  const auto spoiled = [&](const char* name, Value value) {
    return IsLastRank() ? Fields(good).Set(name, value) : good;
  };
  const RaggedTensor words = *good.Get<RaggedTensor>("words");
  const RaggedTensor nines = *RaggedTensor::FromSplits(
      Tensor::Vector(std::vector<int32_t>(words.values().size(), 9)),
      words.splits());

  // Before the first sum, after some sums, and before the entry.
  EXPECT_THAT(step.Call(spoiled("words", nines)),
              FailsWith({"INVALID_ARGUMENT: " + LastRank(), "embedding", "9"}));
  EXPECT_THAT(step.Call(spoiled("label", nines)),
              FailsWith({LastRank(), "step_test.cc:", "9"}));
  EXPECT_THAT(step.Call(spoiled("words", Tensor::Scalar(1.0))),
              FailsWith({LastRank(), "do not fit"}));
  EXPECT_THAT(IsLastRank() ? step.Call<float>(good).status() : step.Call(good),
              FailsWith({LastRank(), "the call takes 1 result"}));
  {
    CancelToken token;
    const CancelScope scope(token);
    if (IsLastRank()) token.Cancel();
    EXPECT_THAT(step.Call(good), FailsWith({"CANCELLED: " + LastRank()}));
  }
  EXPECT_EQ(Elements(step.variables()), before);

  EXPECT_EQ(step.Call(good), absl::OkStatus());
  EXPECT_NE(Elements(step.variables()), before);
  EXPECT_THAT(Elements(step.variables()), IsTheSameOnEveryRank());
}

TEST_P(Step, AFailureAfterTheLastSumStopsTheCommit) {
  const Variable total("total", Tensor::Scalar(0.0f));
  const Function add = Traced({TensorSpec(kFloat32, {})}, [&](Expr x) {
    const Expr sum = AllReduce(x);
    AssignAdd(total, sum);
    Assert(x < sum, "it gave everything");
  });
  EXPECT_THAT(add.Call(IsLastRank() ? 1.0f : 0.0f),
              FailsWith({LastRank(), "it gave everything"}));
  EXPECT_THAT(Elements({total}), ElementsAre(0));
}

TEST_P(Step, RanksInOtherFunctionsGetAnError) {
  const auto sum_of = [&](int64_t size) {
    return Traced({}, [=] { return AllReduce(Ones({size})); });
  };
  EXPECT_THAT(sum_of(IsLastRank() ? 2 : 3).Call(), FailsWith({"out of step"}));
  EXPECT_THAT(Elements(sum_of(2).Call<Values>()), Each(RankCount()));
}

class CompiledStep : public Step {};
INSTANTIATE_TEST_SUITE_P(Jit, CompiledStep, testing::Values(Backend::kJit));

TEST_P(CompiledStep, SurvivesAFailureAtEveryPoint) {
  const Function step = TrainingStep();
  const Fields batch = Share(7);
  EXPECT_EQ(step.Call(batch), absl::OkStatus());
  const Numbers before = Elements(step.variables());
  int64_t point = 1;
  for (;; ++point) {
    if (IsLastRank()) core::InjectFailure(point);
    const absl::Status status = step.Call(batch);
    if (!absl::IsAborted(status)) break;
    EXPECT_THAT(status, FailsWith({LastRank()}));
    EXPECT_EQ(Elements(step.variables()), before);
  }
  core::InjectFailure(0);
  EXPECT_GT(point, 10);
  EXPECT_EQ(sgd_.iterations(), 2);
}

template <typename Body>
absl::Status TraceStatus(Body body) {
  return Trace({kVector}, body, {.distributed = true}).status();
}

TEST(Refusals, ASumInsideControlFlow) {
  const Variable w("w", Tensor::Scalar(1.0f));
  const std::string line = "step_test.cc:" + std::to_string(__LINE__ + 2);
  const auto sum = [](Expr x) {
    return AllReduce(ReduceSum(x));  //
  };
  const auto refused = FailsWith({line, "AllReduce", "inside a branch"});
  EXPECT_THAT(
      TraceStatus([&](Expr x) { Cond(x.dim(0) > 0, [&] { sum(x); }, [] {}); }),
      refused);
  EXPECT_THAT(TraceStatus([&](Expr x) { return Map(x, sum); }), refused);
  EXPECT_THAT(TraceStatus([&](Expr x) {
                return Map(x, [&](Expr row) { return Gradient(row * w, w); });
              }),
              FailsWith({"Gradient", "inside a branch"}));
}

TEST(Refusals, WhatWouldMakeRanksDiffer) {
  const Variable w("w", Tensor::Scalar(1.0f));
  Sgd sgd;
  const auto differs = FailsWith({"step_test.cc:", "\"w\" must stay the same"});
  EXPECT_THAT(TraceStatus([&](Expr x) { AssignAdd(w, ReduceSum(x)); }),
              differs);
  EXPECT_THAT(TraceStatus([&](Expr x) {
                Cond(x.dim(0) > 0, [&] { Assign(w, 2); }, [] {});
              }),
              differs);
  EXPECT_THAT(
      TraceStatus([&](Expr x) { sgd.Minimize(ReduceMean(x * w), {w}); }),
      FailsWith({"this rank's batch alone"}));
  EXPECT_THAT(TraceStatus([](Expr x) { return ReduceLoss(ReduceMean(x)); }),
              FailsWith({"a loss for each element"}));
  EXPECT_THAT(TraceStatus([](Expr x) { return AllReduce(x); }),
              FailsWith({"static shape", "f32[n]"}));
  EXPECT_THAT(TraceOnCall([] {}, {.distributed = true}).Call(),
              FailsWith({"declared signature"}));
}

TEST(Refusals, ACallFromAThreadThatIsNoRank) {
  const Function idle = *Trace({}, [] {}, {.distributed = true});
  std::thread([&] {
    EXPECT_THAT(idle.Call(), FailsWith({"not a rank of a job"}));
  }).join();
}

}  // namespace
}  // namespace lithe
