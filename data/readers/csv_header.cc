#include "data/readers/csv_header.h"

#include <algorithm>
#include <tuple>
#include <unordered_set>

#include "absl/strings/ascii.h"
#include "data/readers/csv_rows.h"
#include "data/readers/numbers.h"
#include "data/readers/text.h"

namespace lithe::internal {
namespace {

using Cells = std::vector<std::string>;

// How far down a header is looked for.
constexpr int kMaxTitleRows = 100;

// So many rows of one width are a table, and no title.
constexpr int kTableRows = 5;

std::string Separators(char given) {
  return given != 0 ? std::string(1, given) : ",;\t|";
}

size_t CountNumbers(const Cells& cells) {
  return std::ranges::count_if(cells, [](const std::string& cell) {
    return ParseNumber(cell, '.') || ParseNumber(cell, ',') ||
           (!cell.empty() && IsMissing(cell));
  });
}

int CountWanted(const Cells& cells, const Cells& wanted_keys) {
  std::unordered_set<std::string> keys;
  for (const std::string& cell : cells) keys.insert(NameKey(cell));
  int found = 0;
  for (size_t i = 0; i < wanted_keys.size(); ++i) {
    if (wanted_keys[i].empty() || !keys.contains(wanted_keys[i])) continue;
    found += i == 0 ? 2 : 1;
  }
  return found;
}

}  // namespace

std::string NameKey(std::string_view name) {
  std::string key;
  for (char c : name) {
    if (c != ' ' && c != '_' && c != '-') key += absl::ascii_tolower(c);
  }
  return key;
}

size_t CsvHeader::Find(const std::string& name) const {
  if (name.empty()) return kNoColumn;
  auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    found = std::ranges::find(names, NameKey(name), NameKey);
  }
  return found == names.end() ? kNoColumn : found - names.begin();
}

std::string CsvHeader::List() const {
  constexpr size_t kShown = 20;
  std::string text;
  for (size_t i = 0; i < std::min(names.size(), kShown); ++i) {
    text += (i == 0 ? "" : ", ") + Quoted(names[i]);
  }
  return names.size() > kShown ? text + "..." : text;
}

bool CsvHeader::LooksLikeData() const {
  return line > 0 && 2 * CountNumbers(names) >= names.size();
}

CsvHeader FindHeader(std::string_view text, char separator,
                     const Cells& wanted) {
  Cells wanted_keys;
  for (const std::string& name : wanted) wanted_keys.push_back(NameKey(name));
  CsvHeader best;
  // With no wanted name to go by, a header is text above numbers. A title or a
  // note may hold a wanted name too, but is narrower.
  std::tuple<int, size_t, size_t> best_score = {-1, 0, 0};
  for (char each : Separators(separator)) {
    CsvRows rows(text, "", each);
    bool more = rows.Next().value_or(false);
    bool in_data = false;
    size_t width = 0;
    int alike = 0;
    for (int i = 0; i < kMaxTitleRows && more; ++i) {
      CsvHeader row = {each, rows.line(), rows.cells()};
      more = rows.Next().value_or(false);
      const int found = CountWanted(row.names, wanted_keys);
      if (found == 0 && in_data) continue;
      const size_t numbers = CountNumbers(row.names);
      alike = row.names.size() == width ? alike + 1 : 1;
      width = row.names.size();
      in_data |= 2 * numbers > width || (width > 1 && alike >= kTableRows);
      const size_t numbers_below =
          found == 0 && numbers == 0 && more && rows.width() >= row.names.size()
              ? std::min(CountNumbers(rows.cells()), row.names.size())
              : 0;
      const std::tuple score(found, numbers_below, row.names.size());
      if (score <= best_score) continue;
      best_score = score;
      best = std::move(row);
    }
  }
  return best;
}

CsvHeader GivenHeader(std::string_view text, char separator,
                      const Cells& names) {
  CsvHeader header = {.line = 0, .names = names};
  std::pair<bool, size_t> best_score = {false, 0};
  for (char each : Separators(separator)) {
    CsvRows rows(text, "", each);
    rows.Next().IgnoreError();  // Reading the rows reports it.
    const std::pair score(rows.cells().size() == names.size(),
                          1 + CountNumbers(rows.cells()));
    if (score <= best_score) continue;
    best_score = score;
    header.separator = each;
  }
  return header;
}

}  // namespace lithe::internal
