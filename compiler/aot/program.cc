#include "compiler/aot/program.h"

#include "runtime/values/format.h"

namespace lithe::aot {

std::string Summarize(const Program& program) {
  std::string text = "Functions:\n";
  for (const internal::TracedFunction& function : program.functions) {
    const core::Interface& interface = function.interface;
    absl::StrAppend(&text, "  ", interface.name, ToString(interface.signature),
                    " -> ", ToString(interface.results), "\n");
  }
  if (!program.variables().empty()) text += "Variables:\n";
  for (const Variable& variable : program.variables()) {
    absl::StrAppend(&text, "  ", variable.name(), ": ",
                    internal::FormatType(variable.dtype(), variable.shape()),
                    variable.trainable() ? "\n" : ", not trainable\n");
  }
  if (!program.state().extras.empty()) text += "Extras:\n";
  for (const auto& [name, extra] : program.state().extras) {
    const Tensor* tensor = std::get_if<Tensor>(&extra);
    absl::StrAppend(
        &text, "  ", name, ": ",
        tensor ? tensor->TypeString()
               : absl::StrCat(std::get<std::string>(extra).size(), " bytes"),
        "\n");
  }
  return text;
}

absl::Status Diagnose(mlir::MLIRContext& context,
                      llvm::function_ref<bool()> verified) {
  std::string error;
  const mlir::ScopedDiagnosticHandler handler(
      &context, [&](mlir::Diagnostic& diagnostic) {
        if (!error.empty()) return;
        llvm::raw_string_ostream text(error);
        if (auto place = diagnostic.getLocation()
                             ->findInstanceOf<mlir::FileLineColLoc>()) {
          text << place.getFilename().getValue() << ":" << place.getLine()
               << ": ";
        }
        text << diagnostic;
      });
  return verified() ? absl::OkStatus() : absl::InvalidArgumentError(error);
}

}  // namespace lithe::aot
