#include <algorithm>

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

using internal::CsvHeader;
using internal::CsvRows;
using internal::CsvSheet;
using internal::kNoColumn;
using Names = CsvSheet::Names;

constexpr char kDrop[] = "set `drop_incomplete_rows`";
constexpr char kTheRest[] = "*";

struct Columns {
  size_t label = kNoColumn;
  CsvSheet::Columns targets;
  CsvSheet::Columns text;
  CsvSheet::Columns features;
};

Names WantedNames(const TableCsvOptions& options) {
  Names wanted = {options.label_column};
  for (const Names* names : {&options.target_columns, &options.feature_columns,
                             &options.text_columns, &options.ignore_columns}) {
    wanted.insert(wanted.end(), names->begin(), names->end());
  }
  return wanted;
}

// Numbers can name columns, such as years, but only a name that the user gave
// tells such a header from the first example. pandas counts columns from 0.
absl::Status CheckHasHeader(const CsvSheet& sheet, const Names& wanted) {
  const CsvHeader& header = sheet.header();
  bool counts = header.names.size() > 2;
  for (size_t i = 0; i < header.names.size(); ++i) {
    counts &= header.names[i] == std::to_string(i);
  }
  const auto is_there = [&](const std::string& name) {
    return header.Find(name) != kNoColumn;
  };
  if (!header.LooksLikeData() || counts ||
      std::ranges::any_of(wanted, is_there)) {
    return absl::OkStatus();
  }
  return sheet.HeaderError(absl::StrFormat(
      "the row %s looks like an example, not a header; add a header, or give "
      "`column_names`. If it is the header, set `label_column` or "
      "`feature_columns` to names in it",
      header.List()));
}

// A model would learn the order of a sorted file from the rows' numbers.
absl::Status CheckNoIds(const CsvSheet& sheet,
                        const CsvSheet::Columns& features) {
  for (size_t column : features) {
    const std::string key = internal::NameKey(sheet.header().names[column]);
    if (key != "id" && key != "index" && key != "unnamed:0") continue;
    return sheet.HeaderError(absl::StrFormat(
        "the column %s seems to number the rows, but would be a feature; list "
        "it in `ignore_columns` or `text_columns`, or give `feature_columns`",
        sheet.Name(column)));
  }
  return absl::OkStatus();
}

absl::StatusOr<Columns> ChooseColumns(CsvSheet& sheet,
                                      const TableCsvOptions& options) {
  const auto is_there = [&](const std::string& name) {
    return sheet.header().Find(name) != kNoColumn;
  };
  Columns columns;
  if (options.require_labels ||
      std::ranges::any_of(options.target_columns, is_there)) {
    LITHE_ASSIGN_OR_RETURN(columns.targets,
                           sheet.TakeEach("target", options.target_columns));
  }
  const size_t label = sheet.header().Find(options.label_column);
  if (label != kNoColumn
          ? std::ranges::count(columns.targets, label) == 0
          : options.require_labels && !options.label_column.empty() &&
                options.target_columns.empty()) {
    LITHE_ASSIGN_OR_RETURN(
        columns.label,
        sheet.Take("label", options.label_column,
                   ". Set `label_column` for classes, `target_columns` for "
                   "numbers, or `require_labels` to false"));
  }
  LITHE_ASSIGN_OR_RETURN(columns.text,
                         sheet.TakeEach("text", options.text_columns));
  Names ignored = options.ignore_columns;
  const bool ignores_the_rest = std::erase(ignored, kTheRest) > 0;
  LITHE_RETURN_IF_ERROR(sheet.TakeEach("ignored", ignored));
  if (!options.feature_columns.empty()) {
    LITHE_ASSIGN_OR_RETURN(columns.features,
                           sheet.TakeEach("feature", options.feature_columns));
    return columns;
  }
  if (!ignores_the_rest) {
    LITHE_ASSIGN_OR_RETURN(columns.features, sheet.TakeRest("feature"));
  }
  LITHE_RETURN_IF_ERROR(CheckNoIds(sheet, columns.features));
  if (!columns.features.empty() || !columns.text.empty()) return columns;
  return sheet.HeaderError("there is no column of features in " +
                           sheet.header().List());
}

class TableBuilder {
 public:
  TableBuilder(const CsvSheet& sheet, const Columns& columns,
               const TableCsvOptions& options)
      : sheet_(sheet),
        columns_(columns),
        options_(options),
        labels_(sheet, columns.label, options),
        text_(columns.text.size()) {}

  absl::Status Add(const CsvRows& row) {
    // With a cell left out, each later one would be read as its neighbour.
    if (row.width() < sheet_.header().names.size()) {
      return sheet_.WrongWidth(row);
    }
    // The error for the row's first missing cell that it cannot do without.
    absl::Status incomplete;
    LITHE_RETURN_IF_ERROR(AddFeatures(row, incomplete));
    LITHE_RETURN_IF_ERROR(AddTargets(row, incomplete));
    LITHE_ASSIGN_OR_RETURN(const std::string_view label, labels_.Read(row));
    if (label.empty() && columns_.label != kNoColumn &&
        options_.require_labels) {
      incomplete.Update(labels_.Missing(row, kDrop));
    }
    if (!incomplete.ok()) {
      features_.resize(file_.lines.size() * columns_.features.size());
      targets_.resize(file_.lines.size() * columns_.targets.size());
      return options_.drop_incomplete_rows ? absl::OkStatus() : incomplete;
    }
    file_.lines.push_back(row.line());
    if (!label.empty()) file_.labels.emplace_back(label);
    for (size_t i = 0; i < text_.size(); ++i) {
      text_[i].emplace_back(row.cell(columns_.text[i]));
    }
    if (std::ranges::any_of(row.cells(), internal::NamesTotals)) {
      ++rows_of_totals_;
      line_of_totals_ = row.line();
    }
    return absl::OkStatus();
  }

  absl::StatusOr<TableCsvFile> Finish() && {
    const size_t rows = file_.lines.size();
    if (rows == 0) {
      return sheet_.HeaderError(
          "every row has a missing cell, so none is left; leave out the empty "
          "columns, or set `missing_value`");
    }
    if (rows_of_totals_ == 1 && line_of_totals_ == file_.lines.back() &&
        !options_.exact_labels) {
      return sheet_.Error(line_of_totals_,
                          "this last row seems to hold totals; remove it, or "
                          "set `exact_labels` if it is an example");
    }
    if (file_.labels.size() < rows) file_.labels.clear();
    file_.columns = sheet_.NamesOf(columns_.features);
    LITHE_ASSIGN_OR_RETURN(
        file_.features,
        Tensor::FromSpan<float>(features_, {rows, file_.columns.size()}));
    if (!columns_.targets.empty() && !lacks_targets_) {
      LITHE_ASSIGN_OR_RETURN(
          file_.targets,
          Tensor::FromSpan<float>(targets_, {rows, columns_.targets.size()}));
    }
    for (size_t i = 0; i < text_.size(); ++i) {
      file_.text[options_.text_columns[i]] = std::move(text_[i]);
    }
    return std::move(file_);
  }

 private:
  absl::Status AddFeatures(const CsvRows& row, absl::Status& incomplete) {
    for (size_t column : columns_.features) {
      LITHE_ASSIGN_OR_RETURN(
          std::optional<float> number,
          sheet_.Number(row, column,
                        "list the column in `text_columns` or "
                        "`ignore_columns`"));
      if (!number) number = options_.missing_value;
      if (!number && incomplete.ok()) {
        incomplete = sheet_.Missing(
            row, column, "set `missing_value` or `drop_incomplete_rows`");
      }
      features_.push_back(number.value_or(0));
    }
    return absl::OkStatus();
  }

  absl::Status AddTargets(const CsvRows& row, absl::Status& incomplete) {
    for (size_t column : columns_.targets) {
      LITHE_ASSIGN_OR_RETURN(
          const std::optional<float> number,
          sheet_.Number(row, column, "make it the `label_column`"));
      if (!number && options_.require_labels) {
        incomplete.Update(sheet_.Missing(row, column, kDrop));
      } else if (!number && incomplete.ok()) {
        lacks_targets_ = true;
      }
      targets_.push_back(number.value_or(0));
    }
    return absl::OkStatus();
  }

  const CsvSheet& sheet_;
  const Columns& columns_;
  const TableCsvOptions& options_;
  internal::CsvLabels labels_;
  TableCsvFile file_;
  std::vector<float> features_;
  std::vector<float> targets_;
  std::vector<Names> text_;
  bool lacks_targets_ = false;
  int64_t rows_of_totals_ = 0;
  int64_t line_of_totals_ = 0;
};

}  // namespace

absl::StatusOr<TableCsvFile> ParseTableCsv(std::string_view bytes,
                                           std::string_view name,
                                           const TableCsvOptions& options) {
  internal::CsvFormat format = internal::CsvFormat::Of(options);
  format.column_names = options.column_names;
  const Names wanted = WantedNames(options);
  LITHE_ASSIGN_OR_RETURN(CsvSheet sheet,
                         CsvSheet::Open(bytes, name, format, wanted));
  LITHE_RETURN_IF_ERROR(CheckHasHeader(sheet, wanted));
  LITHE_ASSIGN_OR_RETURN(const Columns columns, ChooseColumns(sheet, options));
  if (columns.label != kNoColumn) sheet.SetClassColumn(columns.label);
  CsvSheet::Columns numbers = columns.features;
  numbers.insert(numbers.end(), columns.targets.begin(), columns.targets.end());
  LITHE_RETURN_IF_ERROR(sheet.SetNumberColumns(numbers));
  TableBuilder builder(sheet, columns, options);
  LITHE_RETURN_IF_ERROR(
      sheet.ForEachRow([&](const CsvRows& row) { return builder.Add(row); }));
  return std::move(builder).Finish();
}

absl::StatusOr<TableCsvFile> ReadTableCsv(const std::string& path,
                                          const TableCsvOptions& options) {
  LITHE_ASSIGN_OR_RETURN(const std::string bytes, internal::ReadFile(path));
  return ParseTableCsv(bytes, path, options);
}

}  // namespace lithe
