#include "dialects/lithe/origin.h"

#include "llvm/Support/Path.h"

namespace lithe::ir {

Origin OriginOf(mlir::Location location) {
  Origin origin = {.forward = location};
  while (auto named = mlir::dyn_cast<mlir::NameLoc>(location)) {
    llvm::StringRef name = named.getName();
    auto [scope, op] = name.rsplit(": ");
    if (name == "gradient") {
      origin.is_gradient = true;
      origin.forward = named.getChildLoc();
    } else if (name == kRowByRow) {
      origin.is_row_by_row = true;
    } else if (op.empty()) {
      origin.op = name;
    } else {
      origin.scope = scope;
      origin.op = op;
    }
    location = named.getChildLoc();
  }
  if (auto file = mlir::dyn_cast<mlir::FileLineColLoc>(location)) {
    origin.line = llvm::sys::path::filename(file.getFilename()).str() + ":" +
                  std::to_string(file.getLine());
  }
  return origin;
}

}  // namespace lithe::ir
