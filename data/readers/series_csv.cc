#include <unordered_map>

#include "absl/strings/str_format.h"
#include "data/readers/csv_labels.h"
#include "data/readers/csv_sheet.h"
#include "data/readers/numbers.h"
#include "data/readers/text.h"
#include "lithe/readers.h"
#include "lithe/status_macros.h"
#include "runtime/files/file.h"

namespace lithe {
namespace {

using internal::CsvRows;
using internal::CsvSheet;
using internal::kNoColumn;
using internal::Quoted;

struct Columns {
  size_t id;
  size_t label = kNoColumn;
  CsvSheet::Columns values;
};

absl::StatusOr<Columns> ChooseColumns(CsvSheet& sheet,
                                      const SeriesCsvOptions& options) {
  Columns columns;
  LITHE_ASSIGN_OR_RETURN(
      columns.id,
      sheet.Take("id", options.id_column,
                 ". Set `id_column`, or use ReadTableCsv if each row is an "
                 "example"));
  if (sheet.header().Find(options.label_column) != kNoColumn ||
      (options.require_labels && !options.label_column.empty())) {
    // One column may be both the id and the label.
    const bool is_id = sheet.header().Find(options.label_column) == columns.id;
    LITHE_ASSIGN_OR_RETURN(columns.label, sheet.Take(is_id ? "id" : "label",
                                                     options.label_column));
  }
  LITHE_ASSIGN_OR_RETURN(columns.values,
                         options.value_columns.empty()
                             ? sheet.TakeRest("value")
                             : sheet.TakeEach("value", options.value_columns));
  if (!columns.values.empty()) return columns;
  return sheet.HeaderError("there is no column of values after " +
                           sheet.header().List());
}

class SeriesBuilder {
 public:
  SeriesBuilder(const CsvSheet& sheet, const Columns& columns,
                const SeriesCsvOptions& options)
      : sheet_(sheet),
        columns_(columns),
        options_(options),
        labels_(sheet, columns.label, options) {}

  absl::Status Add(const CsvRows& row) {
    LITHE_ASSIGN_OR_RETURN(const std::string id, Id(row));
    const auto [place, is_new] = places_.emplace(id, series_.size());
    if (is_new) series_.push_back({.id = id});
    Series& series = series_[place->second];
    for (size_t column : columns_.values) {
      LITHE_ASSIGN_OR_RETURN(
          std::optional<float> number,
          sheet_.Number(row, column, "list the channels in `value_columns`"));
      if (!number) number = options_.missing_value;
      if (!number) return sheet_.Missing(row, column, "set `missing_value`");
      series.values.push_back(*number);
    }
    return columns_.label == kNoColumn ? absl::OkStatus()
                                       : AddLabel(row, series);
  }

  absl::StatusOr<SeriesCsvFile> Finish() && {
    // Where labels are on every row, such a row has lost some other cell.
    if (repeats_labels_) LITHE_RETURN_IF_ERROR(short_row_);
    bool labelled = columns_.label != kNoColumn;
    for (const Series& series : series_) {
      if (options_.require_labels) LITHE_RETURN_IF_ERROR(series.unlabelled);
      labelled &= series.unlabelled.ok();
    }
    SeriesCsvFile file = {.columns = sheet_.NamesOf(columns_.values)};
    const int64_t channels = std::ssize(file.columns);
    std::vector<Tensor> parts;
    std::vector<int64_t> lengths;
    for (Series& series : series_) {
      lengths.push_back(std::ssize(series.values) / channels);
      LITHE_ASSIGN_OR_RETURN(
          parts.emplace_back(),
          Tensor::Borrow<float>(series.values, {lengths.back(), channels}));
      file.ids.push_back(std::move(series.id));
      if (!labelled) continue;
      if (options_.label_per_step) {
        file.step_labels.push_back(std::move(series.labels));
      } else {
        file.labels.push_back(std::move(series.labels[0]));
      }
    }
    LITHE_ASSIGN_OR_RETURN(Tensor values, Tensor::Concat(parts));
    LITHE_ASSIGN_OR_RETURN(
        file.values,
        RaggedTensor::FromLengths(std::move(values), Tensor::Vector(lengths)));
    return file;
  }

 private:
  struct Series {
    std::string id;
    std::vector<float> values;
    std::vector<std::string> labels;
    int64_t label_line = 0;
    // Says where a label is missing, unless a later row makes up for it.
    absl::Status unlabelled;
  };

  absl::StatusOr<std::string> Id(const CsvRows& row) const {
    const std::string_view id =
        internal::WithoutZeroFraction(row.cell(columns_.id));
    const bool missing = internal::IsMissing(id, options_.missing_text);
    if (!missing && !internal::NamesTotals(id)) return std::string(id);
    return row.Error(absl::StrFormat(
        "the column %s is %s; each row needs the id of its series, so remove "
        "any row of units, notes or totals%s",
        sheet_.Name(columns_.id), id.empty() ? "empty" : Quoted(id),
        missing && !id.empty()
            ? ". If that is an id, take it out of `missing_text`"
            : ""));
  }

  absl::Status AddLabel(const CsvRows& row, Series& series) {
    LITHE_ASSIGN_OR_RETURN(const std::string_view label, labels_.Read(row));
    const bool needed = options_.label_per_step || series.labels.empty();
    if (label.empty()) {
      if (row.width() <= columns_.label && short_row_.ok()) {
        short_row_ = sheet_.WrongWidth(row);
      }
      if (needed && series.unlabelled.ok()) {
        series.unlabelled =
            labels_.Missing(row, "set `require_labels` to false");
      }
    } else if (needed) {
      series.labels.emplace_back(label);
      series.label_line = row.line();
      if (!options_.label_per_step) series.unlabelled = absl::OkStatus();
    } else if (label == series.labels[0]) {
      repeats_labels_ = true;
    } else {
      return row.Error(absl::StrFormat(
          "the series %s has the label %s here, but %s on line %d; give each "
          "series one label and its own id, or set `label_per_step`",
          Quoted(series.id), Quoted(label), Quoted(series.labels[0]),
          series.label_line));
    }
    return absl::OkStatus();
  }

  const CsvSheet& sheet_;
  const Columns& columns_;
  const SeriesCsvOptions& options_;
  internal::CsvLabels labels_;
  std::vector<Series> series_;
  std::unordered_map<std::string, size_t> places_;
  bool repeats_labels_ = false;
  // The error for the first row that stops before its label.
  absl::Status short_row_;
};

}  // namespace

absl::StatusOr<SeriesCsvFile> ParseSeriesCsv(std::string_view bytes,
                                             std::string_view name,
                                             const SeriesCsvOptions& options) {
  LITHE_ASSIGN_OR_RETURN(
      CsvSheet sheet,
      CsvSheet::Open(bytes, name, internal::CsvFormat::Of(options),
                     {options.id_column, options.label_column}));
  LITHE_ASSIGN_OR_RETURN(const Columns columns, ChooseColumns(sheet, options));
  LITHE_RETURN_IF_ERROR(sheet.SetNumberColumns(columns.values));
  SeriesBuilder builder(sheet, columns, options);
  LITHE_RETURN_IF_ERROR(
      sheet.ForEachRow([&](const CsvRows& row) { return builder.Add(row); }));
  return std::move(builder).Finish();
}

absl::StatusOr<SeriesCsvFile> ReadSeriesCsv(const std::string& path,
                                            const SeriesCsvOptions& options) {
  LITHE_ASSIGN_OR_RETURN(const std::string bytes, internal::ReadFile(path));
  return ParseSeriesCsv(bytes, path, options);
}

}  // namespace lithe
