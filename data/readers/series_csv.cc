#include <algorithm>
#include <unordered_map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "data/readers/csv_rows.h"
#include "data/readers/numbers.h"
#include "data/readers/text.h"
#include "lithe/readers.h"
#include "lithe/status_macros.h"
#include "runtime/files/file.h"

namespace lithe {
namespace {

using internal::CsvRows;
using internal::LineError;
using internal::ParseNumber;
using internal::Quoted;

// How far down a header is looked for.
constexpr int kMaxTitleRows = 100;
constexpr size_t kAbsent = -1;

// What is left of a column's name once spelling is set aside.
std::string Key(std::string_view name) {
  std::string key;
  for (char c : name) {
    if (c != ' ' && c != '_' && c != '-') key += absl::ascii_tolower(c);
  }
  return key;
}

struct Header {
  // An exact match comes first, so "x" and "X" can be two columns.
  size_t Find(const std::string& name) const {
    if (name.empty()) return kAbsent;
    auto found = std::ranges::find(names, name);
    if (found == names.end()) found = std::ranges::find(names, Key(name), Key);
    return found == names.end() ? kAbsent : found - names.begin();
  }

  std::string List() const {
    constexpr size_t kShown = 20;
    std::string text;
    for (size_t i = 0; i < std::min(names.size(), kShown); ++i) {
      text += (i == 0 ? "" : ", ") + Quoted(names[i]);
    }
    return names.size() > kShown ? text + "..." : text;
  }

  char separator = ',';
  int64_t line = 1;
  std::vector<std::string> names;
};

// The row and separator that give the most of the wanted names, and of those
// the widest. A title or a note may hold one of the names too.
Header FindHeader(std::string_view text, std::string_view name,
                  const SeriesCsvOptions& options) {
  const std::string separators =
      options.separator != 0 ? std::string(1, options.separator) : ",;\t|";
  Header best;
  std::pair<int, size_t> best_score = {-1, 0};
  for (char separator : separators) {
    CsvRows rows(text, name, separator);
    for (int i = 0; i < kMaxTitleRows && rows.Next().value_or(false); ++i) {
      Header row = {separator, rows.line(), rows.cells()};
      const int found = 2 * (row.Find(options.id_column) != kAbsent) +
                        (row.Find(options.label_column) != kAbsent);
      const std::pair score(found, row.names.size());
      if (score <= best_score) continue;
      best_score = score;
      best = std::move(row);
    }
  }
  return best;
}

struct Columns {
  size_t id;
  size_t label;
  std::vector<size_t> values;
  std::vector<size_t> unnamed;  // These must be empty.
};

absl::StatusOr<Columns> ChooseColumns(const Header& header,
                                      const SeriesCsvOptions& options) {
  const auto find = [&](const char* role,
                        const std::string& name) -> absl::StatusOr<size_t> {
    const size_t column = header.Find(name);
    if (column == kAbsent) {
      return absl::InvalidArgumentError(
          absl::StrFormat("there is no %s column %s; the header seems to be %s",
                          role, Quoted(name), header.List()));
    }
    if (std::ranges::count(header.names, header.names[column]) == 1) {
      return column;
    }
    return absl::InvalidArgumentError("two columns are named " + Quoted(name));
  };
  Columns columns = {.label = header.Find(options.label_column)};
  LITHE_ASSIGN_OR_RETURN(columns.id, find("id", options.id_column));
  if (columns.label != kAbsent ||
      (options.require_labels && !options.label_column.empty())) {
    LITHE_RETURN_IF_ERROR(find("label", options.label_column));
  }
  for (const std::string& name : options.value_columns) {
    LITHE_ASSIGN_OR_RETURN(columns.values.emplace_back(), find("value", name));
  }
  if (!columns.values.empty()) return columns;

  std::unordered_map<std::string_view, int> uses;
  for (size_t column = 0; column < header.names.size(); ++column) {
    const std::string& name = header.names[column];
    if (column == columns.id || column == columns.label) continue;
    if (name.empty()) {
      // pandas and R put the row's number in a first column with no name.
      if (column > 0) columns.unnamed.push_back(column);
      continue;
    }
    if (uses[name]++ > 0) return find("value", name).status();
    columns.values.push_back(column);
  }
  if (!columns.values.empty()) return columns;
  return absl::InvalidArgumentError("there is no column of values after " +
                                    header.List());
}

// The part of a file below its header.
struct Table {
  template <typename Visit>
  absl::Status ForEachRow(Visit visit) const {
    for (CsvRows rows(text, name, header.separator);;) {
      LITHE_ASSIGN_OR_RETURN(const bool more, rows.Next());
      if (!more) return absl::OkStatus();
      if (rows.line() > header.line) LITHE_RETURN_IF_ERROR(visit(rows));
    }
  }

  std::string_view text;
  std::string_view name;
  Header header;
  Columns columns;
};

// Goes by the numbers that only one mark can read. With none, "1,234" could be
// either, and so could "1.234" between semicolons.
absl::StatusOr<char> FindDecimalMark(const Table& table) {
  int64_t lead_of_point = 0;
  absl::Status ambiguity;
  LITHE_RETURN_IF_ERROR(table.ForEachRow([&](const CsvRows& row) {
    for (size_t column : table.columns.values) {
      const std::string_view cell = row.cell(column);
      if (cell.find_first_of(".,") == cell.npos) continue;
      const std::optional<float> point = ParseNumber(cell, '.');
      const std::optional<float> comma = ParseNumber(cell, ',');
      lead_of_point += point.has_value() - comma.has_value();
      if (!point || !comma || !ambiguity.ok()) continue;
      if (table.header.separator == ';' || cell.find(',') != cell.npos) {
        ambiguity = row.Error(absl::StrFormat(
            "%s could be %g or %g; set `decimal_mark` to '.' or ','",
            Quoted(cell), *point, *comma));
      }
    }
    return absl::OkStatus();
  }));
  if (lead_of_point == 0) LITHE_RETURN_IF_ERROR(ambiguity);
  return lead_of_point >= 0 ? '.' : ',';
}

class SeriesBuilder {
 public:
  SeriesBuilder(const Table& table, const SeriesCsvOptions& options,
                char decimal_mark)
      : table_(table), options_(options), decimal_mark_(decimal_mark) {}

  absl::Status Add(const CsvRows& row) {
    LITHE_RETURN_IF_ERROR(CheckWidth(row));
    const std::string id(
        internal::WithoutZeroFraction(row.cell(table_.columns.id)));
    if (id.empty() || Key(id) == "total") {
      return row.Error(absl::StrFormat(
          "the column %s is %s; each row needs the id of its series, so remove "
          "any row of units, notes or totals",
          Name(table_.columns.id), id.empty() ? "empty" : Quoted(id)));
    }
    const auto [place, is_new] = places_.emplace(id, series_.size());
    if (is_new) series_.push_back({.id = id, .line = row.line()});
    Series& series = series_[place->second];
    for (size_t column : table_.columns.values) {
      LITHE_ASSIGN_OR_RETURN(series.values.emplace_back(), Number(row, column));
    }
    return AddLabel(row, series);
  }

  absl::StatusOr<SeriesCsvFile> Finish() && {
    if (series_.empty()) {
      return LineError(table_.name, table_.header.line,
                       "there are no rows below the header");
    }
    SeriesCsvFile file;
    for (size_t column : table_.columns.values) {
      file.columns.push_back(table_.header.names[column]);
    }
    const int64_t channels = std::ssize(file.columns);
    std::vector<Tensor> parts;
    std::vector<int64_t> lengths;
    for (Series& series : series_) {
      lengths.push_back(std::ssize(series.values) / channels);
      LITHE_ASSIGN_OR_RETURN(
          parts.emplace_back(),
          Tensor::Borrow<float>(series.values, {lengths.back(), channels}));
      file.ids.push_back(std::move(series.id));
      if (!labelled_) continue;
      if (options_.label_per_step) {
        file.step_labels.push_back(std::move(series.labels));
      } else {
        file.labels.push_back(std::move(series.labels[0]));
      }
    }
    // Concat may share a lone part, which is only borrowed.
    if (parts.size() == 1) parts[0] = parts[0].Clone();
    LITHE_ASSIGN_OR_RETURN(Tensor values, Tensor::Concat(parts));
    LITHE_ASSIGN_OR_RETURN(
        file.values,
        RaggedTensor::FromLengths(std::move(values), Tensor::Vector(lengths)));
    return file;
  }

 private:
  struct Series {
    std::string id;
    int64_t line;
    std::vector<float> values;
    std::vector<std::string> labels;
  };

  std::string Name(size_t column) const {
    return Quoted(table_.header.names[column]);
  }

  absl::Status CheckWidth(const CsvRows& row) const {
    if (row.cells().size() > table_.header.names.size()) {
      return row.Error(
          absl::StrFormat("the row has %d cells, but the header names %d%s",
                          row.cells().size(), table_.header.names.size(),
                          table_.header.separator == ','
                              ? "; a number with a comma in it needs quotes"
                              : ""));
    }
    for (size_t column : table_.columns.unnamed) {
      if (row.cell(column).empty()) continue;
      return row.Error(
          absl::StrFormat("column %d holds %s, but has no name in the header",
                          column + 1, Quoted(row.cell(column))));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<float> Number(const CsvRows& row, size_t column) const {
    const std::string_view cell = row.cell(column);
    if (const auto number = ParseNumber(cell, decimal_mark_)) return *number;
    if (internal::IsMissing(cell)) {
      if (options_.missing_value) return *options_.missing_value;
      return row.Error(absl::StrFormat(
          "the column %s has no value (%s); fill it in, or set `missing_value`",
          Name(column), Quoted(cell)));
    }
    if (ParseNumber(cell, decimal_mark_ == '.' ? ',' : '.')) {
      return row.Error(absl::StrFormat(
          "the column %s has %s, but this file's decimal mark is '%c'",
          Name(column), Quoted(cell), decimal_mark_));
    }
    return row.Error(absl::StrFormat(
        "the column %s has %s, which is not a finite float32 number; correct "
        "it, or list the channels in `value_columns`",
        Name(column), Quoted(cell)));
  }

  absl::Status AddLabel(const CsvRows& row, Series& series) {
    const size_t column = table_.columns.label;
    const std::string_view label =
        internal::WithoutZeroFraction(row.cell(column));
    if (label.empty()) {
      labelled_ = false;
      if (column == kAbsent || !options_.require_labels) {
        return absl::OkStatus();
      }
      return row.Error(absl::StrFormat("the column %s is empty", Name(column)));
    }
    if (options_.label_per_step || series.labels.empty()) {
      series.labels.emplace_back(label);
    } else if (label != series.labels[0]) {
      return row.Error(absl::StrFormat(
          "the series %s has the label %s here, but %s on line %d; give each "
          "series one label and its own id, or set `label_per_step`",
          Quoted(series.id), Quoted(label), Quoted(series.labels[0]),
          series.line));
    }
    return absl::OkStatus();
  }

  const Table& table_;
  const SeriesCsvOptions& options_;
  const char decimal_mark_;
  std::vector<Series> series_;
  std::unordered_map<std::string, size_t> places_;
  bool labelled_ = true;
};

}  // namespace

absl::StatusOr<SeriesCsvFile> ParseSeriesCsv(std::string_view bytes,
                                             std::string_view name,
                                             const SeriesCsvOptions& options) {
  char mark = options.decimal_mark;
  if (mark != 0 && mark != '.' && mark != ',') {
    return absl::InvalidArgumentError("`decimal_mark` must be '.', ',' or 0");
  }
  LITHE_ASSIGN_OR_RETURN(const std::string text,
                         internal::DecodeText(bytes, name, options.encoding));
  Table table = {text, name, FindHeader(text, name, options)};
  if (table.header.names.empty()) {
    return LineError(name, 1, "the file is empty, or a quote is never closed");
  }
  absl::StatusOr<Columns> columns = ChooseColumns(table.header, options);
  if (!columns.ok()) {
    return LineError(name, table.header.line,
                     std::string(columns.status().message()));
  }
  table.columns = *std::move(columns);
  if (mark == 0) {
    LITHE_ASSIGN_OR_RETURN(mark, FindDecimalMark(table));
  }
  SeriesBuilder builder(table, options, mark);
  LITHE_RETURN_IF_ERROR(
      table.ForEachRow([&](const CsvRows& row) { return builder.Add(row); }));
  return std::move(builder).Finish();
}

absl::StatusOr<SeriesCsvFile> ReadSeriesCsv(const std::string& path,
                                            const SeriesCsvOptions& options) {
  LITHE_ASSIGN_OR_RETURN(const std::string bytes, internal::ReadFile(path));
  return ParseSeriesCsv(bytes, path, options);
}

}  // namespace lithe
