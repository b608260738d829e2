#include "data/readers/conll_tags.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"

namespace lithe::internal {
namespace {

constexpr std::string_view kWordNames[] = {
    "word", "words", "token", "tokens", "form", "wordform", "text", "term"};
constexpr std::string_view kTagNames[] = {
    "tag",    "tags",    "label", "labels", "class",    "pos",     "upos",
    "xpos",   "postag",  "ner",   "nertag", "nertags",  "ne",      "netag",
    "entity", "chunk",   "iob",   "bio",    "iobtag",   "biotag",  "gold",
    "target", "postags", "type",  "slot",   "category", "chunktag"};
constexpr std::string_view kTitleEndings[] = {
    "corpus", "treebank", "data", "dataset", "file", "examples", "sentences"};

std::string Letters(std::string_view text) {
  std::string letters;
  for (char c : text) {
    if (absl::ascii_isalpha(c)) letters += absl::ascii_tolower(c);
  }
  return letters;
}

bool MarksSpan(std::string_view tag) {
  return !tag.empty() && std::string_view("BIELSU").find(tag[0]) != tag.npos &&
         (tag.size() == 1 || tag[1] == '-' || tag[1] == '_');
}

}  // namespace

TagCensus::Style TagCensus::StyleOf(std::string_view tag) {
  const auto letter = std::ranges::find_if(tag, absl::ascii_isalpha);
  if (letter == tag.end()) {
    return std::ranges::any_of(tag, absl::ascii_isdigit) ? Style::kNumber
                                                         : Style::kSigns;
  }
  if (absl::ascii_islower(*letter)) return Style::kLowerCase;
  return letter + 1 != tag.end() && absl::ascii_islower(letter[1])
             ? Style::kWord
             : Style::kCapitals;
}

void TagCensus::Add(std::string_view tag) {
  const int64_t count = ++counts_[tag];
  used_once_ += (count == 1) - (count == 2);
  Uses& uses = styles_[StyleOf(tag)];
  if (uses.count++ == 0) uses.first = total_;
  uses.last = total_++;
  spans_ += MarksSpan(tag);
  outside_ += tag == "O";
}

void TagCensus::FindSpellings() {
  constexpr size_t kMostInClosedSet = 300;
  if (counts_.size() > kMostInClosedSet) return;
  std::vector<std::pair<int64_t, std::string_view>> ranked;
  for (const auto& [tag, count] : counts_) ranked.emplace_back(-count, tag);
  std::ranges::sort(ranked);
  std::unordered_map<std::string, std::string_view> commonest;
  for (const auto& [count, tag] : ranked) {
    const auto [usual, is_new] =
        commonest.emplace(absl::AsciiStrToLower(std::string(tag)), tag);
    if (!is_new) usual_spellings_[tag] = usual->second;
  }
}

std::string_view TagCensus::UsualSpelling(std::string_view tag) const {
  const auto found = usual_spellings_.find(tag);
  return found == usual_spellings_.end() ? "" : found->second;
}

int64_t TagCensus::Count(std::string_view tag) const {
  const auto found = counts_.find(tag);
  return found == counts_.end() ? 0 : found->second;
}

bool TagCensus::IsForeign(std::string_view tag) const {
  const Style style = StyleOf(tag);
  if (style == Style::kSigns || tag == "O" || MarksSpan(tag)) return false;
  if (spans_ > 1 && outside_ > 0 && spans_ + outside_ + Count(tag) == total_) {
    return true;
  }
  const auto& [usual_style, usual] =
      *std::ranges::max_element(styles_, {}, [](const auto& each) {
        return std::pair(each.second.count, each.second.last);
      });
  const auto own = styles_.find(style);
  return (usual_style == Style::kCapitals || usual_style == Style::kNumber) &&
         (own == styles_.end() || own->second.last < usual.first);
}

bool TagCensus::IsHeader(const ConllLine& line) const {
  // Files that were joined have a header each, but few beside their tokens.
  return line.starts_block &&
         Count(line.tag) <= std::max<int64_t>(1, total_ / 1000) &&
         std::ranges::count(kWordNames, Letters(line.word)) > 0 &&
         std::ranges::count(kTagNames, Letters(line.tag)) > 0;
}

LineRole TagCensus::RoleAtTop(const ConllLine& line) const {
  if (Count(line.tag) > 1) return LineRole::kToken;
  const bool foreign = IsForeign(line.tag);
  if (line.lacks_tabs) {
    return foreign || line.ends_block ? LineRole::kOther : LineRole::kUnclear;
  }
  if (foreign) return line.ends_block ? LineRole::kOther : LineRole::kUnclear;
  if (std::ranges::count(kTitleEndings, Letters(line.tag)) > 0) {
    return LineRole::kUnclear;
  }
  // Where tags are words too, all that marks a title is that its tag is new.
  const Style style = StyleOf(line.tag);
  const bool stands_out =
      (line.starts_block && line.ends_block) || 20 * used_once_ <= total_;
  return stands_out && (style == Style::kWord || style == Style::kLowerCase)
             ? LineRole::kUnclear
             : LineRole::kToken;
}

LineRole TagCensus::RoleAfterHash(const ConllLine& line) const {
  if (line.lacks_tabs && line.word == "#") return LineRole::kOther;
  if (Count(line.tag) > 0) return LineRole::kToken;
  if (line.lacks_tabs) return LineRole::kOther;
  if (IsForeign(line.tag)) {
    return line.starts_block ? LineRole::kOther : LineRole::kUnclear;
  }
  // The tags that the common tag sets give to the sign itself.
  const bool tags_sign = MarksSpan(line.tag) || line.tag == "O" ||
                         line.tag == "#" || line.tag == "SYM" ||
                         line.tag == "PUNCT";
  return line.word == "#" && line.starts_block && !tags_sign
             ? LineRole::kUnclear
             : LineRole::kToken;
}

}  // namespace lithe::internal
