// The text in which a module is kept outside any context.

#ifndef LITHE_DIALECTS_LITHE_MODULE_TEXT_H_
#define LITHE_DIALECTS_LITHE_MODULE_TEXT_H_

#include <string>

#include "mlir/IR/BuiltinOps.h"

namespace lithe::ir {

// With locations. `module` must be valid.
inline std::string ModuleText(mlir::ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream,
               mlir::OpPrintingFlags().enableDebugInfo().assumeVerified());
  return text;
}

}  // namespace lithe::ir

#endif  // LITHE_DIALECTS_LITHE_MODULE_TEXT_H_
