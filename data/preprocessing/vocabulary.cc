#include <algorithm>
#include <charconv>
#include <set>
#include <string_view>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "lithe/preprocessing.h"
#include "lithe/status_macros.h"
#include "runtime/files/file.h"

namespace lithe {
namespace {

using Tokens = Vocabulary::Tokens;

Vocabulary OfDistinctLabels(const std::set<std::string>& distinct) {
  const auto key = [](const std::string& label) {
    int64_t number = 0;
    const char* end = label.data() + label.size();
    const auto parsed = std::from_chars(label.data(), end, number);
    const bool is_text = parsed.ec != std::errc() || parsed.ptr != end;
    return std::tuple(is_text, is_text ? 0 : number, std::string_view(label));
  };
  Tokens labels(distinct.begin(), distinct.end());
  std::ranges::sort(labels, {}, key);
  return *Vocabulary::FromTokens(std::move(labels));
}

// The unknown id or -1 on a line, then "<bytes> <token>" on a line for each.
std::string Serialize(const Vocabulary& vocabulary) {
  std::string text =
      std::to_string(vocabulary.unknown_id().value_or(-1)) + "\n";
  for (const std::string& token : vocabulary.tokens()) {
    text += std::to_string(token.size()) + " " + token + "\n";
  }
  return text;
}

absl::StatusOr<Vocabulary> Parse(std::string_view text) {
  const absl::Status damaged =
      absl::InvalidArgumentError("it is not a vocabulary");
  const auto take_number = [&text](auto& number, char after) {
    const auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), number);
    text.remove_prefix(end - text.data());
    if (error != std::errc() || !text.starts_with(after)) return false;
    text.remove_prefix(1);
    return true;
  };
  int32_t unknown_id;
  if (!take_number(unknown_id, '\n')) return damaged;
  Tokens tokens;
  while (!text.empty()) {
    size_t size;
    if (!take_number(size, ' ') || size >= text.size()) return damaged;
    tokens.emplace_back(text.substr(0, size));
    text.remove_prefix(size + 1);
  }
  return Vocabulary::FromTokens(
      std::move(tokens),
      unknown_id < 0 ? std::nullopt : std::optional(unknown_id));
}

}  // namespace

absl::StatusOr<Vocabulary> Vocabulary::Build(
    const std::vector<Tokens>& sequences, const VocabularyOptions& options) {
  const int64_t reserved = std::ssize(options.reserved);
  if (options.max_size != 0 && options.max_size < reserved) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "a vocabulary of at most %d ids cannot hold its %d reserved ones",
        options.max_size.value(), reserved));
  }
  if (options.unknown_id && *options.unknown_id >= reserved) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the unknown id %d is not one of the %d reserved ids; reserve it, or "
        "set unknown_id to std::nullopt",
        *options.unknown_id, reserved));
  }
  std::unordered_map<std::string_view, int64_t> counts;
  for (const Tokens& sequence : sequences) {
    for (const std::string& token : sequence) ++counts[token];
  }
  for (const std::string& token : options.reserved) counts.erase(token);
  std::vector<std::pair<int64_t, std::string_view>> ranked;
  for (const auto& [token, count] : counts) {
    if (count >= options.min_count) ranked.emplace_back(-count, token);
  }
  std::ranges::sort(ranked);
  Tokens tokens = options.reserved;
  for (const auto& [count, token] : ranked) {
    if (options.max_size != 0 && std::ssize(tokens) == options.max_size) break;
    tokens.emplace_back(token);
  }
  return FromTokens(std::move(tokens), options.unknown_id);
}

Vocabulary Vocabulary::FromLabels(const Tokens& labels) {
  return OfDistinctLabels({labels.begin(), labels.end()});
}

Vocabulary Vocabulary::FromLabels(const std::vector<Tokens>& sequences) {
  std::set<std::string> distinct;
  for (const Tokens& each : sequences) {
    distinct.insert(each.begin(), each.end());
  }
  return OfDistinctLabels(distinct);
}

absl::StatusOr<Vocabulary> Vocabulary::FromTokens(
    Tokens tokens, std::optional<int32_t> unknown_id) {
  if (unknown_id && (*unknown_id < 0 || *unknown_id >= std::ssize(tokens))) {
    return absl::InvalidArgumentError(
        absl::StrFormat("the unknown id %d is outside a vocabulary of %d",
                        *unknown_id, tokens.size()));
  }
  Vocabulary vocabulary;
  for (const std::string& token : tokens) {
    if (vocabulary.ids_.emplace(token, vocabulary.ids_.size()).second) continue;
    return absl::InvalidArgumentError(
        absl::StrFormat("the vocabulary has \"%s\" twice", token));
  }
  vocabulary.tokens_ = std::move(tokens);
  vocabulary.unknown_id_ = unknown_id;
  return vocabulary;
}

absl::StatusOr<int32_t> Vocabulary::Id(const std::string& token) const {
  if (const auto found = ids_.find(token); found != ids_.end()) {
    return found->second;
  }
  if (unknown_id_) return *unknown_id_;
  constexpr int64_t kShown = 20;
  std::string known;
  for (int64_t id = 0; id < size(); ++id) {
    if (absl::EqualsIgnoreCase(tokens_[id], token)) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "\"%s\" is not in the vocabulary, but \"%s\" is; letter case counts",
          token, tokens_[id]));
    }
    if (id < kShown) known += (id == 0 ? ": " : ", ") + tokens_[id];
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "\"%s\" is not in the vocabulary, which has %d entries%s%s", token,
      size(), known, size() > kShown ? "..." : ""));
}

absl::StatusOr<Tensor> Vocabulary::Encode(const Tokens& tokens) const {
  std::vector<int32_t> ids;
  for (const std::string& token : tokens) {
    LITHE_ASSIGN_OR_RETURN(ids.emplace_back(), Id(token));
  }
  return Tensor::Vector(ids);
}

absl::StatusOr<RaggedTensor> Vocabulary::Encode(
    const std::vector<Tokens>& sequences) const {
  std::vector<int32_t> ids;
  std::vector<int64_t> splits = {0};
  for (const Tokens& sequence : sequences) {
    for (const std::string& token : sequence) {
      const absl::StatusOr<int32_t> id = Id(token);
      if (!id.ok()) {
        return internal::WithContext(
            absl::StrFormat("sequence %d of %d", splits.size(),
                            sequences.size()),
            id.status());
      }
      ids.push_back(*id);
    }
    splits.push_back(std::ssize(ids));
  }
  return RaggedTensor::FromSplits(Tensor::Vector(ids), Tensor::Vector(splits));
}

absl::StatusOr<Tokens> Vocabulary::Decode(const Tensor& ids) const {
  if (!IsInteger(ids.dtype()) || ids.rank() > 1) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "Decode needs a vector of integer ids, not %s; use ArgMax on scores",
        ids.TypeString()));
  }
  Tokens tokens;
  for (int64_t id : ids.ToVector<int64_t>()) {
    if (id < 0 || id >= size()) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "the id %d is outside a vocabulary of %d", id, size()));
    }
    tokens.push_back(tokens_[id]);
  }
  return tokens;
}

absl::StatusOr<std::vector<Tokens>> Vocabulary::Decode(
    const RaggedTensor& ids) const {
  std::vector<Tokens> sequences;
  for (int64_t index = 0; index < ids.rows(); ++index) {
    LITHE_ASSIGN_OR_RETURN(const Tensor row, ids.Row(index));
    LITHE_ASSIGN_OR_RETURN(sequences.emplace_back(), Decode(row));
  }
  return sequences;
}

void Vocabulary::ListState(StateList& state) {
  state.AddBytes(
      "tokens", Serialize(*this),
      [this](const std::string& saved) -> absl::StatusOr<StateList::Install> {
        LITHE_ASSIGN_OR_RETURN(Vocabulary parsed, Parse(saved));
        return [this, parsed = std::move(parsed)]() mutable {
          *this = std::move(parsed);
        };
      });
}

}  // namespace lithe
