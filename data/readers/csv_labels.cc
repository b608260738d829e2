#include "data/readers/csv_labels.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "data/readers/numbers.h"
#include "data/readers/text.h"

namespace lithe::internal {
namespace {

// Without letter case, or quotes and full stops left at the ends.
std::string LabelKey(std::string_view label) {
  const size_t first = label.find_first_not_of('"');
  const size_t last = label.find_last_not_of("\".");
  if (last != label.npos) label = label.substr(first, last + 1 - first);
  return absl::AsciiStrToLower({label.data(), label.size()});
}

}  // namespace

absl::StatusOr<std::string_view> CsvLabels::Read(const CsvRows& row) {
  const std::string_view label = WithoutZeroFraction(row.cell(column_));
  if (IsMissing(label, missing_text_)) return std::string_view();
  if (exact_) return label;
  const auto [place, is_new] = first_uses_.try_emplace(LabelKey(label));
  FirstUse& first = place->second;
  if (is_new) first = {std::string(label), row.line()};
  if (first.label == label) return label;
  return row.Error(absl::StrFormat(
      "the label %s differs from %s on line %d only in letter case, a quote or "
      "a full stop; spell them alike, or set `exact_labels` if they are two "
      "classes",
      Quoted(label), Quoted(first.label), first.line));
}

absl::Status CsvLabels::Missing(const CsvRows& row, const char* option) const {
  const std::string_view cell = row.cell(column_);
  if (cell.empty()) {
    return row.Error(
        absl::StrFormat("the column %s is empty; give the missing label, or %s",
                        sheet_.Name(column_), option));
  }
  return row.Error(absl::StrFormat(
      "the column %s has %s, which means that the label is missing; give it, "
      "or %s. If that is a class, take it out of `missing_text`",
      sheet_.Name(column_), Quoted(cell), option));
}

bool NamesTotals(std::string_view cell) {
  const std::string key = NameKey(cell.substr(0, cell.find(':')));
  return key == "total" || key == "totals" || key == "grandtotal";
}

}  // namespace lithe::internal
