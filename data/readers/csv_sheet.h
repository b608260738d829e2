// What the CSV readers share: a file's header, its rows, and their numbers.

#ifndef LITHE_DATA_READERS_CSV_SHEET_H_
#define LITHE_DATA_READERS_CSV_SHEET_H_

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "data/readers/csv_header.h"
#include "data/readers/csv_rows.h"

namespace lithe::internal {

// How a file is written, as in the readers' options.
struct CsvFormat {
  template <typename Options>
  static CsvFormat Of(const Options& options) {
    return {options.separator, options.decimal_mark, options.encoding,
            options.multiline_cells};
  }

  char separator;
  char decimal_mark;
  std::string encoding;
  bool multiline_cells;
  // For a file with no header.
  std::vector<std::string> column_names = {};
};

// A reader first takes the columns that it needs, and then visits the rows.
class CsvSheet {
 public:
  using Names = std::vector<std::string>;
  using Columns = std::vector<size_t>;

  // `wanted` is as for FindHeader. `name` must outlive the sheet.
  static absl::StatusOr<CsvSheet> Open(std::string_view bytes,
                                       std::string_view name, CsvFormat format,
                                       const Names& wanted);

  const CsvHeader& header() const { return header_; }
  Names NamesOf(const Columns& columns) const;
  // A column's name in quotes.
  std::string Name(size_t column) const;
  absl::Status Error(int64_t line, const std::string& message) const;
  absl::Status HeaderError(const std::string& message) const;

  // The one column of that name, which has no other role yet. `advice` ends the
  // error if there is none.
  absl::StatusOr<size_t> Take(const char* role, const std::string& name,
                              const std::string& advice = "");
  absl::StatusOr<Columns> TakeEach(const char* role, const Names& names);
  // Every named column that is left.
  absl::StatusOr<Columns> TakeRest(const char* role);

  // Lets its labels tell prose over several lines from rows that stray quotes
  // have swallowed.
  void SetClassColumn(size_t column);
  // Settles the decimal mark, going by these columns.
  absl::Status SetNumberColumns(const Columns& columns);

  // Visits the rows below the header, having checked their shape. There must be
  // one.
  absl::Status ForEachRow(
      absl::FunctionRef<absl::Status(const CsvRows&)> visit) const;

  // Nothing if the cell is missing. `advice` ends the error if it holds text.
  absl::StatusOr<std::optional<float>> Number(const CsvRows& row, size_t column,
                                              const char* advice) const;
  // The error for a missing cell.
  absl::Status Missing(const CsvRows& row, size_t column,
                       const std::string& advice) const;
  // The error for a row with more cells than the header, or fewer.
  absl::Status WrongWidth(const CsvRows& row) const;

 private:
  bool IsProse(const CsvRows& row) const;
  absl::Status CheckQuotes(const CsvRows& row) const;
  absl::Status CheckWidth(const CsvRows& row) const;

  std::string text_;
  std::string_view name_;
  CsvFormat format_;
  CsvHeader header_;
  // For each column; null until it is taken.
  std::vector<const char*> roles_;
  // The labels of `class_column_`, if most of them recur.
  size_t class_column_ = kNoColumn;
  std::set<std::string, std::less<>> classes_;
  // These must be empty.
  Columns unnamed_;
  // A row must reach its last number.
  size_t least_width_ = 0;
};

}  // namespace lithe::internal

#endif  // LITHE_DATA_READERS_CSV_SHEET_H_
