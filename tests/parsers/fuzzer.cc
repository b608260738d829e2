// A libFuzzer target for the parser that LITHE_PARSER names. Any bytes must
// give an error, or a result that is consistent.

#include <cstdlib>
#include <string>
#include <string_view>

#include "lithe/npy.h"
#include "lithe/readers.h"
#include "lithe/safetensors.h"

namespace lithe {

void Require(bool holds) {
  if (!holds) std::abort();
}

void FuzzConll(std::string_view bytes) {
  const absl::StatusOr<ConllFile> file = ParseConll(bytes, "input");
  if (!file.ok()) return;
  Require(file->words.size() == file->tags.size());
  for (size_t i = 0; i < file->words.size(); ++i) {
    Require(file->words[i].size() == file->tags[i].size());
  }
}

void FuzzSeriesCsv(std::string_view bytes) {
  for (bool per_step : {false, true}) {
    const absl::StatusOr<SeriesCsvFile> file =
        ParseSeriesCsv(bytes, "input", {.label_per_step = per_step});
    if (!file.ok()) continue;
    Require(file->values.rows() == std::ssize(file->ids));
    Require(file->values.shape().back() == std::ssize(file->columns));
    Require(file->ids.size() ==
            (per_step ? file->step_labels.size() : file->labels.size()));
  }
}

void FuzzTableCsv(std::string_view bytes) {
  for (const TableCsvOptions& options :
       {TableCsvOptions(), TableCsvOptions{.require_labels = false},
        TableCsvOptions{.target_columns = {"y"},
                        .text_columns = {"name"},
                        .drop_incomplete_rows = true},
        TableCsvOptions{.column_names = {"x", "label"}}}) {
    const absl::StatusOr<TableCsvFile> file =
        ParseTableCsv(bytes, "input", options);
    if (!file.ok()) continue;
    const int64_t rows = std::ssize(file->lines);
    Require(file->features.dim(0) == rows);
    Require(file->features.dim(1) == std::ssize(file->columns));
    Require(file->labels.empty() || std::ssize(file->labels) == rows);
    Require(file->targets.size() == 0 || file->targets.dim(0) == rows);
    for (const auto& [name, cells] : file->text) {
      Require(std::ssize(cells) == rows);
    }
  }
}

void FuzzNpy(std::string_view bytes) {
  const absl::StatusOr<Tensor> tensor = ParseNpy(bytes);
  if (!tensor.ok()) return;
  const std::string written = SerializeNpy(*tensor);
  Require(SerializeNpy(ParseNpy(written).value()) == written);
}

void FuzzSafetensors(std::string_view bytes) {
  const absl::StatusOr<Safetensors> file = ParseSafetensors(bytes);
  if (!file.ok()) return;
  const std::string written = SerializeSafetensors(*file).value();
  Require(SerializeSafetensors(ParseSafetensors(written).value()).value() ==
          written);
}

}  // namespace lithe

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  lithe::LITHE_PARSER({data, size});
  return 0;
}
