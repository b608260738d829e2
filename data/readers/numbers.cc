#include "data/readers/numbers.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "lithe/readers.h"
#include "runtime/system/fork.h"

namespace lithe::internal {
namespace {

constexpr char kDigits[] = "0123456789";

// Removes `mark` from between the groups of "-1,234,567.8". Any other use of it
// is left for the parser to refuse.
void Ungroup(std::string& text, char mark) {
  const size_t first = text.starts_with('-') || text.starts_with('+');
  size_t at = text.find_first_not_of(kDigits, first);
  if (at == first || at > first + 3 || text[first] == '0') return;
  const size_t begin = at;
  while (at < text.size() && text[at] == mark) {
    const size_t end =
        std::min(text.find_first_not_of(kDigits, at + 1), text.size());
    if (end != at + 4) return;
    at = end;
  }
  const auto last = text.begin() + at;
  text.erase(std::remove(text.begin() + begin, last, mark), last);
}

}  // namespace

std::optional<float> ParseNumber(std::string_view text, char decimal_mark) {
  for (const bool truth : {false, true}) {
    if (absl::EqualsIgnoreCase({text.data(), text.size()},
                               truth ? "true" : "false")) {
      return truth;
    }
  }
  std::string plain(text);
  if (std::ranges::any_of(plain, [](char c) { return c & 0x80; })) {
    // The minus sign, and two kinds of space that do not break.
    absl::StrReplaceAll({{"\u2212", "-"}, {"\u00a0", " "}, {"\u202f", " "}},
                        &plain);
  }
  const char other_mark = decimal_mark == '.' ? ',' : '.';
  Ungroup(plain, other_mark);
  Ungroup(plain, ' ');
  if (plain.find(other_mark) != plain.npos) return std::nullopt;
  std::ranges::replace(plain, ',', '.');
  float number;
  if (!absl::SimpleAtof(plain, &number) || !std::isfinite(number)) {
    return std::nullopt;
  }
  return number;
}

bool IsMissing(std::string_view text) {
  static constinit std::atomic<std::vector<std::string>*> usual = nullptr;
  const auto make = [] { return new std::vector(UsualMissingText()); };
  return IsMissing(text, core::MadeOnce(usual, make));
}

bool IsMissing(std::string_view text,
               const std::vector<std::string>& spellings) {
  return text.empty() ||
         std::ranges::any_of(spellings, [&](const std::string& spelling) {
           return absl::EqualsIgnoreCase({text.data(), text.size()}, spelling);
         });
}

std::string_view WithoutZeroFraction(std::string_view text) {
  const size_t first = text.starts_with('-');
  const size_t mark = text.find_first_not_of(kDigits, first);
  if (mark == first || mark == text.npos) return text;
  // Three zeros could be a group of thousands.
  for (std::string_view fraction : {".0", ".00", ",0", ",00"}) {
    if (text.substr(mark) == fraction) return text.substr(0, mark);
  }
  return text;
}

}  // namespace lithe::internal
