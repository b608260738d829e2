// An export in memory, and the files that it comes from.

#ifndef LITHE_COMPILER_AOT_PROGRAM_H_
#define LITHE_COMPILER_AOT_PROGRAM_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/function/traced_function.h"
#include "lithe/export.h"
#include "runtime/abi/exported_state.h"

namespace lithe::aot {

class Program : public ProgramState {
 public:
  Program() : ProgramState(std::make_shared<internal::ExportedState>()) {}

  internal::ExportedState& state() const {
    return internal::ExportedState::Of(*this);
  }
  // The position of one of its variables.
  int64_t IndexOf(const Variable& variable) const {
    return std::ranges::find(variables(), variable) - variables().begin();
  }

  // Each has its exported name in its interface.
  std::vector<internal::TracedFunction> functions;
};

// Reads an export or, if the name ends in ".mlir", text in the lithe dialect.
absl::StatusOr<Program> ReadProgram(const std::string& path);

// Each function's types give its signature. Variable n is named "variable_n",
// is shared by all functions, and starts as zeros.
absl::StatusOr<Program> ParseTextProgram(std::string_view text,
                                         const std::string& path);

// The functions, the variables and the extras, a line for each.
std::string Summarize(const Program& program);

// Runs `verified`, and turns the first diagnostic of a failure into a status.
absl::Status Diagnose(mlir::MLIRContext& context,
                      llvm::function_ref<bool()> verified);

}  // namespace lithe::aot

#endif  // LITHE_COMPILER_AOT_PROGRAM_H_
