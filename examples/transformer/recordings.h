// The data of the transformer. An example has "frames", f32[steps, channels],
// and "tokens": kStart, the letters of a word, and kEnd.

#ifndef LITHE_EXAMPLES_TRANSFORMER_RECORDINGS_H_
#define LITHE_EXAMPLES_TRANSFORMER_RECORDINGS_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "lithe/dataset.h"

namespace lithe::example {

// 0 is unused.
inline constexpr int64_t kStart = 1;
inline constexpr int64_t kEnd = 2;
inline constexpr int64_t kLetterA = 3;
inline constexpr int64_t kTokens = kLetterA + 26;

// From a safetensors file with "frames" and "frame_splits" and, if it is
// `transcribed`, "tokens" and "token_splits".
absl::StatusOr<Dataset> ReadRecordings(const std::string& path,
                                       bool transcribed);

// Toy speech of 32 channels: letter number i is a noisy peak on channel i, held
// for a few frames. Some words differ only in the order of their letters.
absl::StatusOr<Dataset> GenerateRecordings(int count);

// The letters among `tokens`.
std::string Spell(const Tensor& tokens);

}  // namespace lithe::example

#endif  // LITHE_EXAMPLES_TRANSFORMER_RECORDINGS_H_
