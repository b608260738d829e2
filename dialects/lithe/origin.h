// What an op's location says about the user's code.

#ifndef LITHE_DIALECTS_LITHE_ORIGIN_H_
#define LITHE_DIALECTS_LITHE_ORIGIN_H_

#include <string>

#include "mlir/IR/Location.h"

namespace lithe::ir {

inline constexpr char kRowByRow[] = "row by row";

// The tracer writes NameLoc("scope: Op", file and line), and autodiff wraps
// that in NameLoc("gradient"). Batching wraps it in NameLoc(kRowByRow) for an
// op that it leaves in a loop. Any part may be missing.
struct Origin {
  std::string line;   // "model.cc:41"
  std::string scope;  // "decoder/1"
  std::string op;     // "Add"
  bool is_gradient = false;
  bool is_row_by_row = false;
  // Without the marks of autodiff. The lithe ops of one public op share it.
  mlir::LocationAttr forward;
};

Origin OriginOf(mlir::Location location);

}  // namespace lithe::ir

#endif  // LITHE_DIALECTS_LITHE_ORIGIN_H_
