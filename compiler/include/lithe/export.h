// Saving traced functions with their variables, for `lithe compile` or for
// another process's JIT.
//
//   LITHE_RETURN_IF_ERROR(Export({{"step", step}, {"predict", predict}},
//                                "tagger.lithe",
//                                {.state = Checkpoint().Add("words", words)}));

#ifndef LITHE_EXPORT_H_
#define LITHE_EXPORT_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "lithe/checkpoint.h"
#include "lithe/function.h"
#include "lithe/library.h"

namespace lithe {

struct NamedFunction {
  std::string name;
  Function function;
};

struct ExportOptions {
  // More to keep than the variables that the functions use: a vocabulary, a
  // standardizer, a whole model. A variable that is listed here takes its name
  // from here, so that this checkpoint's files fit the export.
  Checkpoint state = {};
  // For the functions, and the parts of them, that state none.
  Precision precision = Precision::kFloat32;
};

// Replaces `path` atomically with the functions and the present values of their
// variables, which must have distinct names. A function with no declared
// signature gives its latest trace.
absl::Status Export(const std::vector<NamedFunction>& functions,
                    const std::string& path, const ExportOptions& options = {});

struct LoadOptions {
  Backend backend = Backend::kDefault;
};

// The functions of an export, which share new variables.
class LoadedExport : public ProgramState {
 public:
  // A damaged file gives DataLoss, and one of an unknown version
  // FailedPrecondition. An export is a program: load only what you trust.
  static absl::StatusOr<LoadedExport> Load(const std::string& path,
                                           const LoadOptions& options = {});

  const std::vector<NamedFunction>& functions() const { return functions_; }
  absl::StatusOr<Function> GetFunction(std::string_view name) const;

 private:
  explicit LoadedExport(const ProgramState& state) : ProgramState(state) {}

  std::vector<NamedFunction> functions_;
};

}  // namespace lithe

#endif  // LITHE_EXPORT_H_
