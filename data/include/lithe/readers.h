// Readers for text files. They take any line ends, and a byte-order mark for
// UTF-8, UTF-16 or UTF-32. An error about a line starts with "file:line:".

#ifndef LITHE_READERS_H_
#define LITHE_READERS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "lithe/ragged_tensor.h"
#include "lithe/tensor.h"

namespace lithe {

struct ConllOptions {
  // Columns count from 1. 0 picks the word and UPOS in CoNLL-U, and otherwise
  // the first and the last.
  int word_column = 0;
  int tag_column = 0;
  // If false, tags are not read, and a file may have just a word on each line.
  bool read_tags = true;
  // An iconv name, for a file with no byte-order mark.
  std::string encoding = "UTF-8";
  // These two settle what the reader otherwise works out from the tags, or
  // refuses to guess: how many lines at the top are a title or a header, and
  // whether lines that start with '#' are comments or tokens.
  std::optional<int64_t> title_lines = {};
  std::optional<bool> comments = {};
  // Takes tags that differ only in letter case, such as "O" and "o", as
  // written.
  bool exact_tags = false;
};

// A list of tokens for each sentence. Vocabulary::Encode makes a tensor of one.
struct ConllFile {
  std::vector<std::vector<std::string>> words;
  std::vector<std::vector<std::string>> tags;
};

// Reads CoNLL-U, or CoNLL columns split by tabs or spaces: a token on each
// line, and an empty line after each sentence.
absl::StatusOr<ConllFile> ReadConll(const std::string& path,
                                    const ConllOptions& options = {});
// Errors call the text `name`.
absl::StatusOr<ConllFile> ParseConll(std::string_view bytes,
                                     std::string_view name,
                                     const ConllOptions& options = {});

// What stands for "no value" in a CSV cell, in any letter case.
inline std::vector<std::string> UsualMissingText() {
  return {"NA", "N/A", "#N/A", "<NA>", "NaN", "null", "?"};
}

// Column names match whatever their letter case, spaces, '_' and '-'.
struct SeriesCsvOptions {
  std::string id_column = "series";
  // Empty if there is none.
  std::string label_column = "label";
  // If false, a file may lack some labels or all, and then gives none.
  bool require_labels = true;
  // Whether each row has a label of its own, or a series has just one, on any
  // or all of its rows.
  bool label_per_step = false;
  // The channels, in order; by default, every other column. Pass a training
  // file's `columns` to read another file the same way.
  std::vector<std::string> value_columns = {};
  // What an empty, NA or NaN cell stands for; by default it is an error.
  std::optional<float> missing_value = {};
  // 0 picks whichever of ',', ';', tab and '|' gives the header.
  char separator = 0;
  // '.' or ','; 0 goes by the numbers, and fails if they could mean either.
  char decimal_mark = 0;
  // An iconv name, for a file with no byte-order mark.
  std::string encoding = "UTF-8";
  // An id or a label spelled so is missing, as an empty one is.
  std::vector<std::string> missing_text = UsualMissingText();
  // Takes labels that look like slips, such as "Up" beside "up", as written.
  bool exact_labels = false;
  // Takes a quoted cell over several lines even if they look like rows, which
  // is otherwise put down to stray quotes.
  bool multiline_cells = false;
};

// Series are in order of first appearance, and steps in the file's order.
struct SeriesCsvFile {
  RaggedTensor values;  // f32[series, ragged, channels].
  std::vector<std::string> columns;
  std::vector<std::string> ids;
  // At most one of these is filled, as `label_per_step` says.
  std::vector<std::string> labels;
  std::vector<std::vector<std::string>> step_labels;
};

// Reads long-format CSV: a row for each step, grouped by an id column.
absl::StatusOr<SeriesCsvFile> ReadSeriesCsv(
    const std::string& path, const SeriesCsvOptions& options = {});
absl::StatusOr<SeriesCsvFile> ParseSeriesCsv(
    std::string_view bytes, std::string_view name,
    const SeriesCsvOptions& options = {});

// Column names match as in SeriesCsvOptions.
struct TableCsvOptions {
  // The class of each row, as text. Empty if there is none. A file that has
  // `target_columns` can do without it.
  std::string label_column = "label";
  // Numbers to predict, for regression.
  std::vector<std::string> target_columns = {};
  // If false, a file may lack some labels or all, and then gives none. The same
  // goes for targets.
  bool require_labels = true;
  // In order; by default, every column that no other option names. Pass a
  // training file's `columns` to read another file the same way.
  std::vector<std::string> feature_columns = {};
  // Columns to keep as text, such as names and categories.
  std::vector<std::string> text_columns = {};
  // "*" stands for all that no other option names.
  std::vector<std::string> ignore_columns = {};
  // What an empty, NA or NaN feature stands for; by default it is an error.
  std::optional<float> missing_value = {};
  // Leaves out each row whose missing feature, label or target would otherwise
  // be an error.
  bool drop_incomplete_rows = false;
  // For a file with no header: the name of each of its columns.
  std::vector<std::string> column_names = {};
  // The rest are as in SeriesCsvOptions.
  char separator = 0;
  char decimal_mark = 0;
  std::string encoding = "UTF-8";
  std::vector<std::string> missing_text = UsualMissingText();
  bool exact_labels = false;
  bool multiline_cells = false;
};

// Rows are in the file's order.
struct TableCsvFile {
  Tensor features;  // f32[rows, columns].
  std::vector<std::string> columns;
  // Vocabulary::FromLabels numbers them.
  std::vector<std::string> labels;
  Tensor targets;  // f32[rows, target columns], or empty.
  // Each of `text_columns`, under the name given there. "NA" is kept as text.
  std::map<std::string, std::vector<std::string>> text;
  // Where each row is in the file, counted from 1.
  std::vector<int64_t> lines;
};

// Reads a plain table: a header, then a row for each example.
absl::StatusOr<TableCsvFile> ReadTableCsv(const std::string& path,
                                          const TableCsvOptions& options = {});
absl::StatusOr<TableCsvFile> ParseTableCsv(std::string_view bytes,
                                           std::string_view name,
                                           const TableCsvOptions& options = {});

}  // namespace lithe

#endif  // LITHE_READERS_H_
