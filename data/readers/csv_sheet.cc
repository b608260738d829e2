#include "data/readers/csv_sheet.h"

#include <algorithm>
#include <unordered_set>

#include "absl/strings/str_format.h"
#include "data/readers/numbers.h"
#include "data/readers/text.h"
#include "lithe/status_macros.h"

namespace lithe::internal {

absl::StatusOr<CsvSheet> CsvSheet::Open(std::string_view bytes,
                                        std::string_view name, CsvFormat format,
                                        const Names& wanted) {
  const char mark = format.decimal_mark;
  if (mark != 0 && mark != '.' && mark != ',') {
    return absl::InvalidArgumentError("`decimal_mark` must be '.', ',' or 0");
  }
  CsvSheet sheet;
  LITHE_ASSIGN_OR_RETURN(sheet.text_, DecodeText(bytes, name, format.encoding));
  sheet.header_ =
      format.column_names.empty()
          ? FindHeader(sheet.text_, format.separator, wanted)
          : GivenHeader(sheet.text_, format.separator, format.column_names);
  if (sheet.header_.names.empty()) {
    return LineError(name, 1, "the file is empty, or a quote is never closed");
  }
  sheet.name_ = name;
  sheet.format_ = std::move(format);
  sheet.roles_.resize(sheet.header_.names.size());
  return sheet;
}

CsvSheet::Names CsvSheet::NamesOf(const Columns& columns) const {
  Names names;
  for (size_t column : columns) names.push_back(header_.names[column]);
  return names;
}

std::string CsvSheet::Name(size_t column) const {
  return Quoted(header_.names[column]);
}

absl::Status CsvSheet::Error(int64_t line, const std::string& message) const {
  return LineError(name_, line, message);
}

absl::Status CsvSheet::HeaderError(const std::string& message) const {
  return Error(std::max<int64_t>(header_.line, 1), message);
}

absl::StatusOr<size_t> CsvSheet::Take(const char* role, const std::string& name,
                                      const std::string& advice) {
  const size_t column = header_.Find(name);
  if (column == kNoColumn) {
    return HeaderError(
        absl::StrFormat("there is no %s column %s; the header seems to be %s%s",
                        role, Quoted(name), header_.List(), advice));
  }
  const Names& names = header_.names;
  if (names[column] == name
          ? std::ranges::count(names, name) > 1
          : std::ranges::count(names, NameKey(name), NameKey) > 1) {
    return HeaderError("two columns are named " + Quoted(name));
  }
  if (roles_[column] != nullptr && std::string_view(roles_[column]) != role) {
    return HeaderError(absl::StrFormat(
        "the column %s is both the %s column and among the %s columns; give it "
        "one role",
        Name(column), roles_[column], role));
  }
  roles_[column] = role;
  return column;
}

absl::StatusOr<CsvSheet::Columns> CsvSheet::TakeEach(const char* role,
                                                     const Names& names) {
  Columns columns;
  for (const std::string& name : names) {
    LITHE_ASSIGN_OR_RETURN(columns.emplace_back(), Take(role, name));
  }
  return columns;
}

absl::StatusOr<CsvSheet::Columns> CsvSheet::TakeRest(const char* role) {
  Columns columns;
  std::unordered_set<std::string_view> seen;
  for (size_t column = 0; column < roles_.size(); ++column) {
    const std::string& name = header_.names[column];
    if (roles_[column] != nullptr) continue;
    if (name.empty()) {
      // pandas and R put the row's number in a first column with no name.
      if (column > 0) unnamed_.push_back(column);
      continue;
    }
    if (!seen.insert(name).second) return Take(role, name).status();
    roles_[column] = role;
    columns.push_back(column);
  }
  return columns;
}

void CsvSheet::SetClassColumn(size_t column) {
  if (text_.find('"') == text_.npos) return;
  size_t count = 0;
  // ForEachRow reports any error.
  for (CsvRows rows(text_, name_, header_.separator);
       rows.Next().value_or(false);) {
    if (rows.line() <= header_.line || rows.cell(column).empty()) continue;
    classes_.emplace(rows.cell(column));
    ++count;
  }
  if (count > 0 && 2 * classes_.size() <= count) class_column_ = column;
}

// Goes by the numbers that only one mark can read. With none, "1,234" could be
// either, and so could "1.234" between semicolons.
absl::Status CsvSheet::SetNumberColumns(const Columns& columns) {
  for (size_t column : columns) {
    least_width_ = std::max(least_width_, column + 1);
  }
  if (format_.decimal_mark != 0) return absl::OkStatus();
  int64_t lead_of_point = 0;
  absl::Status ambiguity;
  LITHE_RETURN_IF_ERROR(ForEachRow([&](const CsvRows& row) {
    for (size_t column : columns) {
      const std::string_view cell = row.cell(column);
      if (cell.find_first_of(".,") == cell.npos) continue;
      const std::optional<float> point = ParseNumber(cell, '.');
      const std::optional<float> comma = ParseNumber(cell, ',');
      lead_of_point += point.has_value() - comma.has_value();
      if (!point || !comma || !ambiguity.ok()) continue;
      if (header_.separator == ';' || cell.find(',') != cell.npos) {
        ambiguity = row.Error(absl::StrFormat(
            "%s could be %g or %g; set `decimal_mark` to '.' or ','",
            Quoted(cell), *point, *comma));
      }
    }
    return absl::OkStatus();
  }));
  if (lead_of_point == 0) LITHE_RETURN_IF_ERROR(ambiguity);
  format_.decimal_mark = lead_of_point >= 0 ? '.' : ',';
  return absl::OkStatus();
}

absl::Status CsvSheet::ForEachRow(
    absl::FunctionRef<absl::Status(const CsvRows&)> visit) const {
  // Files that were joined keep the header of each.
  const bool may_repeat = !header_.LooksLikeData();
  bool any = false;
  for (CsvRows rows(text_, name_, header_.separator);;) {
    LITHE_ASSIGN_OR_RETURN(const bool more, rows.Next());
    if (!more) break;
    if (rows.line() < header_.line) continue;
    LITHE_RETURN_IF_ERROR(CheckQuotes(rows));
    if (rows.line() == header_.line ||
        (may_repeat && rows.cells() == header_.names)) {
      continue;
    }
    LITHE_RETURN_IF_ERROR(CheckWidth(rows));
    LITHE_RETURN_IF_ERROR(visit(rows));
    any = true;
  }
  return any ? absl::OkStatus()
             : HeaderError("there are no rows below the header");
}

// A swallowed row would bring its label along.
bool CsvSheet::IsProse(const CsvRows& row) const {
  if (class_column_ == kNoColumn) return false;
  const std::string ends = {header_.separator, '\n'};
  for (size_t column = 0; column < row.cells().size(); ++column) {
    std::string_view rest = row.cell(column);
    if (rest.find('\n') == rest.npos) continue;
    if (column == class_column_) return false;
    while (!rest.empty()) {
      const std::string_view part = rest.substr(0, rest.find_first_of(ends));
      std::string bare(Trim(part));
      std::erase(bare, '"');
      if (classes_.contains(bare)) return false;
      rest.remove_prefix(std::min(rest.size(), part.size() + 1));
    }
  }
  return true;
}

// Two stray quotes make valid CSV, in which one cell swallows the rows between
// them. Its lines give it away: about a row's worth of separators on each.
absl::Status CsvSheet::CheckQuotes(const CsvRows& row) const {
  std::string_view rest = row.source();
  if (format_.multiline_cells || rest.find('\n') + 1 == rest.size()) {
    return absl::OkStatus();
  }
  // The last cell of a row, often its label, may be left off.
  const int64_t full = std::ssize(header_.names) - 1;
  const int64_t least = std::max(full - 1, std::min<int64_t>(full, 1));
  int64_t lines = 0;
  int64_t like_rows = 0;
  int64_t last_line = row.line() - 1;
  int64_t separators = 0;
  while (!rest.empty()) {
    const std::string_view line = TakeLine(rest);
    ++last_line;
    if (Trim(line).empty()) continue;
    const int64_t count = std::ranges::count(line, header_.separator);
    ++lines;
    like_rows += count >= least;
    separators += count;
  }
  if (4 * like_rows < 3 * lines || separators < full + least || IsProse(row)) {
    return absl::OkStatus();
  }
  return row.Error(absl::StrFormat(
      "a quote in this row runs on to line %d, and takes in what look like "
      "other rows; remove the stray quotes, or set `multiline_cells` if that "
      "is one cell",
      last_line));
}

absl::Status CsvSheet::CheckWidth(const CsvRows& row) const {
  if (row.cells().size() > header_.names.size() || row.width() < least_width_) {
    return WrongWidth(row);
  }
  for (size_t column : unnamed_) {
    if (row.cell(column).empty()) continue;
    return row.Error(
        absl::StrFormat("column %d holds %s, but has no name in the header",
                        column + 1, Quoted(row.cell(column))));
  }
  return absl::OkStatus();
}

absl::Status CsvSheet::WrongWidth(const CsvRows& row) const {
  const bool wide = row.cells().size() > header_.names.size();
  return row.Error(absl::StrFormat(
      "the row has %d cells, but the header names %d%s",
      wide ? row.cells().size() : row.width(), header_.names.size(),
      !wide ? "; leave a missing cell empty, and remove any row of notes"
      : header_.separator == ',' ? "; a cell with a comma in it needs quotes"
                                 : ""));
}

absl::StatusOr<std::optional<float>> CsvSheet::Number(
    const CsvRows& row, size_t column, const char* advice) const {
  const std::string_view cell = row.cell(column);
  const char mark = format_.decimal_mark;
  const std::optional<float> number = ParseNumber(cell, mark);
  if (number || IsMissing(cell)) return number;
  if (ParseNumber(cell, mark == '.' ? ',' : '.')) {
    return row.Error(absl::StrFormat(
        "the column %s has %s, but this file's decimal mark is '%c'",
        Name(column), Quoted(cell), mark));
  }
  return row.Error(absl::StrFormat(
      "the column %s has %s, which is not a finite float32 number; correct it, "
      "or %s",
      Name(column), Quoted(cell), advice));
}

absl::Status CsvSheet::Missing(const CsvRows& row, size_t column,
                               const std::string& advice) const {
  return row.Error(
      absl::StrFormat("the column %s has no value (%s); fill it in, or %s",
                      Name(column), Quoted(row.cell(column)), advice));
}

}  // namespace lithe::internal
