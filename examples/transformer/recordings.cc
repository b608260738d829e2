#include "examples/transformer/recordings.h"

#include <algorithm>
#include <random>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "lithe/status_macros.h"

namespace lithe::example {
namespace {

bool IsLetter(int64_t token) { return token >= kLetterA && token < kTokens; }

bool IsWord(const Tensor& tokens) {
  const std::vector<int64_t> ids = tokens.ToVector<int64_t>();
  return IsInteger(tokens.dtype()) && tokens.rank() == 1 && ids.size() >= 2 &&
         ids.front() == kStart && ids.back() == kEnd &&
         std::all_of(ids.begin() + 1, ids.end() - 1, IsLetter);
}

}  // namespace

absl::StatusOr<Dataset> ReadRecordings(const std::string& path,
                                       bool transcribed) {
  const Dataset recordings =
      transcribed ? Dataset::FromSafetensors(
                        path, {.splits = {{"frames", "frame_splits"},
                                          {"tokens", "token_splits"}},
                               .fields = {"frames", "tokens"}})
                  : Dataset::FromSafetensors(
                        path, {.splits = {{"frames", "frame_splits"}},
                               .fields = {"frames"}});
  if (recordings.size() == 0 && recordings.status().ok()) {
    return absl::InvalidArgumentError(path + ": there are no recordings");
  }
  int64_t index = 0;
  LITHE_RETURN_IF_ERROR(recordings.ForEach([&](const Fields& each)
                                               -> absl::Status {
    LITHE_ASSIGN_OR_RETURN(const Tensor frames, each.Get<Tensor>("frames"));
    if (frames.dtype() != kFloat32 || frames.rank() != 2) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "%s: frames must be f32[steps, channels], but a recording is %s",
          path, frames.TypeString()));
    }
    if (!transcribed) return absl::OkStatus();
    LITHE_ASSIGN_OR_RETURN(const Tensor tokens, each.Get<Tensor>("tokens"));
    if (!IsWord(tokens)) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "%s: recording %d has the tokens %s, but needs integers: %d, then "
          "letters from %d to %d, then %d",
          path, index, tokens.ToString(), kStart, kLetterA, kTokens - 1, kEnd));
    }
    ++index;
    return absl::OkStatus();
  }));
  return recordings;
}

absl::StatusOr<Dataset> GenerateRecordings(int count) {
  constexpr int kChannels = 32;
  constexpr std::string_view kWords[] = {"on",    "no",    "cat",  "act",
                                         "dog",   "god",   "left", "right",
                                         "lithe", "ragged"};
  std::mt19937 random;
  std::normal_distribution<float> noise(0, 0.1);
  std::vector<std::vector<std::vector<float>>> frames(count);
  std::vector<std::vector<int64_t>> tokens(count, {kStart});
  for (int i = 0; i < count; ++i) {
    for (char letter : kWords[random() % std::size(kWords)]) {
      tokens[i].push_back(kLetterA + letter - 'a');
      for (int held = 2 + random() % 3; held > 0; --held) {
        std::vector<float>& frame = frames[i].emplace_back(kChannels);
        for (float& channel : frame) channel = noise(random);
        frame[letter - 'a'] += 1;
      }
    }
    tokens[i].push_back(kEnd);
  }
  LITHE_ASSIGN_OR_RETURN(auto all_frames,
                         RaggedTensor::FromList<float>(frames));
  LITHE_ASSIGN_OR_RETURN(auto all_tokens,
                         RaggedTensor::FromList<int64_t>(tokens));
  return Dataset::FromTensors({{"frames", all_frames}, {"tokens", all_tokens}});
}

std::string Spell(const Tensor& tokens) {
  std::string word;
  for (int64_t token : tokens.ToVector<int64_t>()) {
    if (IsLetter(token)) word += static_cast<char>('a' + token - kLetterA);
  }
  return word;
}

}  // namespace lithe::example
