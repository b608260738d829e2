// The rows of CSV text, by libcsv.

#ifndef LITHE_DATA_READERS_CSV_ROWS_H_
#define LITHE_DATA_READERS_CSV_ROWS_H_

#include <csv.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace lithe::internal {

class CsvRows {
 public:
  // `text` comes from DecodeText. It and `name` must outlive this object.
  CsvRows(std::string_view text, std::string_view name, char separator);
  CsvRows(const CsvRows&) = delete;
  CsvRows& operator=(const CsvRows&) = delete;
  ~CsvRows();

  // Moves to the next row that has something in a cell; false at the end.
  absl::StatusOr<bool> Next();

  // Trimmed, and without the empty ones at the end of the row.
  const std::vector<std::string>& cells() const { return cells_; }
  // Empty past the end of the row.
  std::string_view cell(size_t column) const;
  // The number of cells, with the empty ones at the end.
  size_t width() const { return width_; }
  // The row's lines as they are in the file.
  std::string_view source() const { return source_; }
  // Where the row starts.
  int64_t line() const { return line_; }
  absl::Status Error(const std::string& message) const;

 private:
  csv_parser parser_;
  std::string_view text_;
  std::string_view name_;
  std::vector<std::string> cells_;
  size_t width_ = 0;
  std::string_view source_;
  bool complete_ = false;
  int64_t line_ = 0;
  int64_t lines_read_ = 0;
};

}  // namespace lithe::internal

#endif  // LITHE_DATA_READERS_CSV_ROWS_H_
