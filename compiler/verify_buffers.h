// The rules for memory that span a function, which no single op can check.

#ifndef LITHE_COMPILER_VERIFY_BUFFERS_H_
#define LITHE_COMPILER_VERIFY_BUFFERS_H_

#include "mlir/IR/Operation.h"

namespace lithe::planning {

// Checks each function at or under `root` that has a kernel.commit:
//
// - No value is read after its memory is overwritten, and nothing overwrites
//   memory that has another holder or belongs to an enclosing block.
// - What a kernel reads and what it writes overlap only element by element.
// - Before the commit, a variable changes only in the parts that `writable`
//   records. After the commit, nothing can fail.
// - Once buffers are released: on each path, each reference is released or
//   handed on exactly once, and is not used afterwards.
//
// Each op must have passed its own verifier.
mlir::LogicalResult VerifyBuffers(mlir::Operation* root);

}  // namespace lithe::planning

#endif  // LITHE_COMPILER_VERIFY_BUFFERS_H_
