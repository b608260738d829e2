// A small Llama learns from lines such as "3141>1134." to sort digits. It then
// answers prompts of different lengths in one call, with a key-value cache.

#include <algorithm>
#include <iostream>
#include <random>
#include <vector>

#include "examples/llama/model.h"
#include "lithe/training.h"

using namespace lithe;

namespace {

// Each token is an ASCII code. With no `answers`, a line ends at its ">".
RaggedTensor Lines(int count, bool answers, std::mt19937& random) {
  std::vector<std::vector<int32_t>> lines(count);
  for (std::vector<int32_t>& line : lines) {
    std::vector<int32_t> digits(2 + random() % 4);
    for (int32_t& digit : digits) digit = '0' + static_cast<int>(random() % 10);
    line = digits;
    line.push_back('>');
    if (!answers) continue;
    std::ranges::sort(digits);
    line.insert(line.end(), digits.begin(), digits.end());
    line.push_back('.');
  }
  return *RaggedTensor::FromList<int32_t>(lines);
}

absl::Status Run() {
  std::mt19937 random(1);
  example::Llama llama({.vocabulary = 64,
                        .width = 32,
                        .hidden = 64,
                        .layers = 2,
                        .heads = 4,
                        .key_heads = 2});
  const Spec lines = RaggedTensorSpec(kInt32, {"batch", Ragged});

  constexpr int kSteps = 1500;
  Adam adam({.learning_rate = 0.005}, {.schedule = schedule::Cosine(kSteps)});
  const auto learn = [&](Expr tokens) {
    const Expr logits = llama(tokens[{Slice(), Slice({}, -1)}]);
    const Expr next = tokens[{Slice(), Slice(1, {})}];
    adam.Minimize(SparseCrossEntropy(next, logits), llama);
  };
  LITHE_ASSIGN_OR_RETURN(Function step, Trace({lines}, learn));
  for (int i = 0; i < kSteps; ++i) {
    LITHE_RETURN_IF_ERROR(step.Call(Lines(32, true, random)));
  }

  const auto write = [&](Expr prompts) {
    const Expr answers = llama.Continue(prompts, 8, {.end_token = '.'}).tokens;
    return Concat({prompts, answers}, 1);
  };
  LITHE_ASSIGN_OR_RETURN(Function generate, Trace({lines}, write));
  LITHE_ASSIGN_OR_RETURN(RaggedTensor written,
                         generate.Call<RaggedTensor>(Lines(20, false, random)));
  for (int64_t row = 0; row < written.rows(); ++row) {
    const std::vector<int> line = written.Row(row)->ToVector<int>();
    std::cout << std::string(line.begin(), line.end()) << '\n';
  }
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
