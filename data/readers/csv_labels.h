// The labels in a column of a CSV file.

#ifndef LITHE_DATA_READERS_CSV_LABELS_H_
#define LITHE_DATA_READERS_CSV_LABELS_H_

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "data/readers/csv_sheet.h"

namespace lithe::internal {

class CsvLabels {
 public:
  // `column` may be kNoColumn. `sheet` and `options` must outlive this object.
  template <typename Options>
  CsvLabels(const CsvSheet& sheet, size_t column, const Options& options)
      : sheet_(sheet),
        column_(column),
        missing_text_(options.missing_text),
        exact_(options.exact_labels) {}

  // Empty if it is missing. Another spelling of an earlier label is an error,
  // since it would become a class of its own.
  absl::StatusOr<std::string_view> Read(const CsvRows& row);

  // The error for a row that needs its missing label. `option` is a way out.
  absl::Status Missing(const CsvRows& row, const char* option) const;

 private:
  struct FirstUse {
    std::string label;
    int64_t line;
  };

  const CsvSheet& sheet_;
  const size_t column_;
  const std::vector<std::string>& missing_text_;
  const bool exact_;
  std::unordered_map<std::string, FirstUse> first_uses_;
};

// Whether a cell is what a spreadsheet puts at the start of a row of sums.
bool NamesTotals(std::string_view cell);

}  // namespace lithe::internal

#endif  // LITHE_DATA_READERS_CSV_LABELS_H_
