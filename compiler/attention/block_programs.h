// The programs of runtime/attention/arguments.h, from that of a stage. Its
// first input is the scores or the weights, and it has one output.

#ifndef LITHE_COMPILER_ATTENTION_BLOCK_PROGRAMS_H_
#define LITHE_COMPILER_ATTENTION_BLOCK_PROGRAMS_H_

#include "dialects/lithe/ops.h"

namespace lithe::attention {

// Without the ops that steer gradients.
mlir::ArrayAttr ValueProgram(mlir::Location location, mlir::ArrayAttr stage);

// Takes a cotangent after the inputs. Gives that of the first input, and then
// those of the `wanted` ones, all in the type of the first. Null if it would
// only hand the cotangent on.
mlir::ArrayAttr GradientProgram(mlir::Location location, mlir::ArrayAttr stage,
                                llvm::ArrayRef<int> wanted);

struct Ceiling {
  mlir::ArrayAttr program;
  bool only_hides;
};

Ceiling CeilingOf(mlir::Location location, mlir::ArrayAttr stage);

}  // namespace lithe::attention

#endif  // LITHE_COMPILER_ATTENTION_BLOCK_PROGRAMS_H_
