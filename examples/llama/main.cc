// A small Llama learns from lines such as "3141>1134." to sort digits. It then
// answers prompts of different lengths in one call, with a key-value cache.

#include <algorithm>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "examples/llama/model.h"
#include "lithe/training.h"

using namespace lithe;

namespace {

// A token is a place in this string.
constexpr std::string_view kLetters = "0123456789>.";
constexpr int64_t kEnd = kLetters.find('.');

std::string Digits(std::mt19937& random) {
  std::string digits(2 + random() % 4, '0');
  for (char& digit : digits) digit = kLetters[random() % 10];
  return digits;
}

std::string Answer(std::string digits) {
  std::ranges::sort(digits);
  return digits + ".";
}

absl::StatusOr<RaggedTensor> Tokens(const std::vector<std::string>& lines) {
  std::vector<std::vector<int32_t>> rows;
  for (const std::string& line : lines) {
    std::vector<int32_t>& row = rows.emplace_back();
    for (char letter : line)
      row.push_back(static_cast<int32_t>(kLetters.find(letter)));
  }
  return RaggedTensor::FromList<int32_t>(rows);
}

absl::Status Run() {
  std::mt19937 random(1);
  example::Llama llama({.vocabulary = kLetters.size(),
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
    adam.Minimize(SparseCrossEntropy(tokens[{Slice(), Slice(1, {})}], logits),
                  llama);
  };
  LITHE_ASSIGN_OR_RETURN(Function step, Trace({lines}, learn));
  for (int i = 0; i < kSteps; ++i) {
    std::vector<std::string> batch(32);
    for (std::string& line : batch) {
      const std::string digits = Digits(random);
      line = digits + ">" + Answer(digits);
    }
    LITHE_ASSIGN_OR_RETURN(RaggedTensor tokens, Tokens(batch));
    LITHE_RETURN_IF_ERROR(step.Call(tokens));
  }

  const auto write = [&](Expr prompts, Expr count) {
    return llama.Continue(prompts, ToSize(count), {.end_token = kEnd}).tokens;
  };
  LITHE_ASSIGN_OR_RETURN(Function generate,
                         Trace({lines, TensorSpec(kInt32, {})}, write));
  std::vector<std::string> questions(20);
  for (std::string& question : questions) question = Digits(random) + ">";
  LITHE_ASSIGN_OR_RETURN(RaggedTensor prompts, Tokens(questions));
  LITHE_ASSIGN_OR_RETURN(RaggedTensor answers,
                         generate.Call<RaggedTensor>(prompts, 8));
  for (int64_t row = 0; row < std::ssize(questions); ++row) {
    LITHE_ASSIGN_OR_RETURN(Tensor answer, answers.Row(row));
    std::cout << questions[row];
    for (int token : answer.ToVector<int>()) std::cout << kLetters[token];
    std::cout << '\n';
  }
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
