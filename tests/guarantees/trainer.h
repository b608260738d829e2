// Training steps, and batches for them, that are large enough to use threads
// and to meet the passes that small programs never do.

#ifndef LITHE_TESTS_GUARANTEES_TRAINER_H_
#define LITHE_TESTS_GUARANTEES_TRAINER_H_

#include <numeric>

#include "lithe/settings.h"
#include "tests/training/support.h"

namespace lithe {

using Sizes = std::vector<int64_t>;

inline constexpr int64_t kClasses = 5;
inline constexpr int64_t kFeatures = 16;
inline constexpr int64_t kWords = 10'000;

struct Workload {
  std::string name;
  Spec input;
  std::function<void(nn::Sequential&)> add_layers;
  // The row lengths of each batch.
  std::vector<Sizes> batches;
};

inline void PrintTo(const Workload& workload, std::ostream* out) {
  *out << workload.name;
}

// `rows` lengths from 0 to `longest`, with repeats and in no order.
inline Sizes Lengths(int64_t rows, int64_t longest) {
  Sizes lengths;
  for (int64_t i = 0; i < rows; ++i) {
    lengths.push_back((longest + 7 * i) % (longest + 1));
  }
  return lengths;
}

// Ids below `limit`, of which many repeat.
inline Tensor Ids(int64_t count, int64_t limit) {
  std::vector<int32_t> ids;
  for (int64_t i = 0; i < count; ++i) {
    ids.push_back(limit - 1 - (i * i % 101) * 997 % limit);
  }
  return Tensor::Vector(ids);
}

// An input and its labels. Each fourth step repeats the one before it, so
// maxima have ties.
inline Values Batch(const Workload& workload, const Sizes& lengths) {
  const int64_t rows = std::ssize(lengths);
  Sizes steps(std::accumulate(lengths.begin(), lengths.end(), int64_t{0}));
  const int64_t total = std::ssize(steps);
  for (int64_t i = 0; i < total; ++i) steps[i] = i - (i % 4 == 3);
  const Tensor values =
      workload.input.dtype() == kInt32
          ? Ids(total, kWords)
          : Ok(Noise({total, kFeatures}, total).Gather(steps));
  if (workload.input.kind() == Spec::Kind::kTensor) {
    return {Ok(values.Reshape({rows, rows > 0 ? lengths[0] : 3, kFeatures})),
            Ids(rows, kClasses)};
  }
  return {Ok(RaggedTensor::FromLengths(values, Tensor::Vector(lengths))),
          Ids(rows, kClasses)};
}

inline Spec RaggedFeatures() {
  return RaggedTensorSpec("x", kFloat32, {"batch", Ragged, kFeatures});
}

inline Workload RaggedLstm() {
  return {"RaggedLstm",
          RaggedFeatures(),
          [](nn::Sequential& model) {
            model.Add<nn::Lstm>("lstm", {.units = 48});
            model.Add<nn::Dropout>("dropout", {.rate = 0.25});
            model.Add<nn::BatchNorm>("norm");
          },
          {Lengths(32, 9), Lengths(33, 8), {}, {0, 0}, {3, 1}}};
}

inline Workload RaggedAttention() {
  return {"RaggedAttention",
          RaggedFeatures(),
          [](nn::Sequential& model) {
            model.Add<nn::MultiHeadAttention>(
                "attention", {.heads = 2, .key_dim = 16, .dropout = 0.1});
            model.Add<nn::LayerNorm>("norm");
            model.Add<nn::GlobalAveragePooling>("pool");
          },
          {Lengths(17, 33), {}, {0, 0}, {1}}};
}

inline std::string Bits(const std::vector<Tensor>& tensors) {
  std::string bits;
  for (const Tensor& tensor : tensors) {
    bits.append(static_cast<const char*>(tensor.data()), tensor.byte_size());
  }
  return bits;
}

// A classifier, its optimiser and a metric, with one step that updates all.
struct Trainer {
  explicit Trainer(const Workload& workload,
                   TraceOptions options = {.backend = Backend::kJit}) {
    workload.add_layers(model);
    model.Add<nn::Dense>("out", {.units = kClasses});
    options.mode = Mode::kTraining;
    step = Ok(Trace(
        {workload.input, TensorSpec("labels", kInt32, {"batch"})},
        [&](Expr x, Expr labels) {
          Expr logits = model(x);
          Expr loss = SparseCrossEntropy(labels, logits);
          adam.Minimize(loss, model);
          accuracy.Update(labels, logits);
          return loss;
        },
        options));
    initial = State();
  }

  // Weights, slots, counters, moving averages, generators and totals.
  std::vector<Tensor> State() const { return ReadVariables(step.variables()); }
  void Reset() const {
    EXPECT_EQ(AssignVariables(step.variables(), initial), absl::OkStatus());
  }
  // The state after a step, then the loss.
  std::vector<Tensor> Step(const Values& batch) const {
    const Tensor loss = Ok(step.Call<Tensor>(batch));
    std::vector<Tensor> outcome = State();
    outcome.push_back(loss);
    return outcome;
  }

  nn::Sequential model;
  // With a small epsilon, rounding in a gradient of 0 would move a weight.
  Adam adam{{.learning_rate = 0.01, .epsilon = 0.01}};
  Accuracy accuracy;
  Function step;
  std::vector<Tensor> initial;
};

// Puts the settings of the process back after each test.
class Guarantee : public testing::Test {
 protected:
  ~Guarantee() override {
    UseThreads(0);
    LimitMemory(0);
  }
  static void UseThreads(int count) {
    EXPECT_EQ(SetThreadCount(count), absl::OkStatus());
  }
  static void LimitMemory(int64_t bytes) {
    EXPECT_EQ(SetMemoryLimit(bytes), absl::OkStatus());
  }

  // One compilation of RaggedLstm() for all tests, in its initial state.
  static Trainer& SharedTrainer() {
    static Trainer* const trainer = new Trainer(RaggedLstm());
    trainer->Reset();
    return *trainer;
  }
};

}  // namespace lithe

#endif  // LITHE_TESTS_GUARANTEES_TRAINER_H_
