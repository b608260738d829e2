// What is learnt from the training data before training. Add these to the
// model's Checkpoint; a restore fills in a default-constructed one.

#ifndef LITHE_PREPROCESSING_H_
#define LITHE_PREPROCESSING_H_

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "lithe/any_int.h"
#include "lithe/checkpoint.h"
#include "lithe/dataset.h"
#include "lithe/ragged_tensor.h"
#include "lithe/tensor.h"

namespace lithe {

struct VocabularyOptions {
  // Rarer tokens are left out.
  AnyInt min_count = 1;
  // The most ids, reserved ones included; 0 is no limit.
  AnyInt max_size = 0;
  // These take the first ids.
  std::vector<std::string> reserved = {"<pad>", "<unk>"};
  // The id of any token that was left out. With none, such a token is an error.
  std::optional<int32_t> unknown_id = 1;
};

// Maps strings to the ids 0, 1, 2... and back.
class Vocabulary : public Stateful {
 public:
  using Tokens = std::vector<std::string>;

  Vocabulary() = default;

  // For words: the reserved ids, then the commonest tokens first.
  static absl::StatusOr<Vocabulary> Build(
      const std::vector<Tokens>& sequences,
      const VocabularyOptions& options = {});
  // For classes: every distinct label, sorted, with whole numbers first and by
  // value. No id is reserved, and an unseen label is an error.
  static Vocabulary FromLabels(const Tokens& labels);
  static Vocabulary FromLabels(const std::vector<Tokens>& sequences);
  // The ids are the positions in `tokens`, which must be distinct.
  static absl::StatusOr<Vocabulary> FromTokens(
      Tokens tokens, std::optional<int32_t> unknown_id = std::nullopt);

  int64_t size() const { return std::ssize(tokens_); }
  const Tokens& tokens() const { return tokens_; }
  std::optional<int32_t> unknown_id() const { return unknown_id_; }

  absl::StatusOr<int32_t> Id(const std::string& token) const;
  // An i32[n], and an i32[n, ragged].
  absl::StatusOr<Tensor> Encode(const Tokens& tokens) const;
  absl::StatusOr<RaggedTensor> Encode(
      const std::vector<Tokens>& sequences) const;
  // The reverse, from i32 or i64 ids of those ranks.
  absl::StatusOr<Tokens> Decode(const Tensor& ids) const;
  absl::StatusOr<std::vector<Tokens>> Decode(const RaggedTensor& ids) const;

  // One entry, "tokens".
  void ListState(StateList& state) override;

 private:
  Tokens tokens_;
  std::unordered_map<std::string, int32_t> ids_;
  std::optional<int32_t> unknown_id_;
};

// Shifts and scales each channel, which is a position on the last axis, to mean
// 0 and population deviation 1. A constant channel is only shifted. A vector,
// batches of scalars, and sequences of scalars that vary in length are each one
// channel.
class Standardizer : public Stateful {
 public:
  Standardizer() = default;

  // From finite floats. A lone row of several channels is an error.
  static absl::StatusOr<Standardizer> Fit(const Value& values);
  // The same, in one pass over a field, which must not be padded.
  static absl::StatusOr<Standardizer> Fit(const Dataset& dataset,
                                          const std::string& field);

  const std::vector<double>& mean() const { return mean_; }
  const std::vector<double>& scale() const { return scale_; }

  absl::StatusOr<Tensor> Apply(const Tensor& values) const;
  absl::StatusOr<RaggedTensor> Apply(const RaggedTensor& values) const;
  // To one field of each element. A field that does not fit is an error now.
  absl::StatusOr<Dataset> Apply(const Dataset& dataset,
                                const std::string& field) const;
  // Back to the original units.
  absl::StatusOr<Tensor> Invert(const Tensor& values) const;
  absl::StatusOr<RaggedTensor> Invert(const RaggedTensor& values) const;

  // One entry, "mean_and_scale".
  void ListState(StateList& state) override;

 private:
  absl::StatusOr<Tensor> Transform(const Tensor& values, bool invert) const;

  std::vector<double> mean_;
  std::vector<double> scale_;
};

}  // namespace lithe

#endif  // LITHE_PREPROCESSING_H_
