#include "data/readers/csv_rows.h"

#include "data/readers/text.h"

namespace lithe::internal {
namespace {

// Cells copied from a web page end in spaces that do not break.
std::string_view TrimCell(std::string_view cell) {
  constexpr std::string_view kSpace = "\u00a0";
  cell = Trim(cell);
  while (cell.starts_with(kSpace)) cell = Trim(cell.substr(kSpace.size()));
  while (cell.ends_with(kSpace)) {
    cell = Trim(cell.substr(0, cell.size() - kSpace.size()));
  }
  return cell;
}

}  // namespace

CsvRows::CsvRows(std::string_view text, std::string_view name, char separator)
    : text_(text), name_(name) {
  csv_init(&parser_, CSV_REPALL_NL);
  csv_set_delim(&parser_, separator);
  // The buffer grows by this much at a time, so a small step is quadratic.
  csv_set_blk_size(&parser_, 1 << 20);
}

CsvRows::~CsvRows() { csv_free(&parser_); }

absl::StatusOr<bool> CsvRows::Next() {
  const auto on_cell = [](void* data, size_t size, void* self) {
    static_cast<CsvRows*>(self)->cells_.emplace_back(
        TrimCell({static_cast<const char*>(data), size}));
  };
  const auto on_row = [](int, void* self) {
    static_cast<CsvRows*>(self)->complete_ = true;
  };
  for (cells_.clear(); cells_.empty();) {
    if (text_.empty()) return false;
    line_ = lines_read_ + 1;
    source_ = text_;
    for (complete_ = false; !complete_; ++lines_read_) {
      if (text_.empty()) return Error("a quote in this row is never closed");
      const std::string_view line = TakeLine(text_);
      if (csv_parse(&parser_, line.data(), line.size(), on_cell, on_row,
                    this) != line.size()) {
        return Error(csv_strerror(csv_error(&parser_)));
      }
    }
    source_.remove_suffix(text_.size());
    width_ = cells_.size();
    while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
  }
  return true;
}

std::string_view CsvRows::cell(size_t column) const {
  return column < cells_.size() ? std::string_view(cells_[column]) : "";
}

absl::Status CsvRows::Error(const std::string& message) const {
  return LineError(name_, line_, message);
}

}  // namespace lithe::internal
