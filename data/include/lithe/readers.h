// Readers for text files. They take any line ends, and a byte-order mark for
// UTF-8 or UTF-16. Errors start with "file:line:".

#ifndef LITHE_READERS_H_
#define LITHE_READERS_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "lithe/ragged_tensor.h"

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

// Column names match whatever their letter case, spaces, '_' and '-'.
struct SeriesCsvOptions {
  std::string id_column = "series";
  // Empty if there is none.
  std::string label_column = "label";
  // If false, a file may lack the label column, or leave it empty.
  bool require_labels = true;
  // Whether each row has a label of its own, or a series has just one.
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

}  // namespace lithe

#endif  // LITHE_READERS_H_
