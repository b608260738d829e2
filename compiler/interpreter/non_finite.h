// Finds the op to blame for a NaN or an infinity.
//
// A public op is several lithe ops with one location. Inside it, an infinity
// may be a mask and a NaN may sit in a lane that is then dropped. So a tensor
// only remembers its culprit, and the call fails when another op gets it.

#ifndef LITHE_COMPILER_INTERPRETER_NON_FINITE_H_
#define LITHE_COMPILER_INTERPRETER_NON_FINITE_H_

#include "absl/status/status.h"
#include "compiler/interpreter/tensor.h"

namespace lithe::interpreter {

// The op to blame for the elements of `result`, which `op` computed; or null.
mlir::Operation* FindCulprit(mlir::Operation* op,
                             llvm::ArrayRef<Tensor> operands,
                             const Tensor& result);

// The same for an argument or a variable, whose infinities may be meant.
mlir::Operation* FindCulprit(mlir::Operation* source, const Tensor& given);

// Fails if `user` takes the mischief in `tensor` out of its public op.
absl::Status CheckUse(const Tensor& tensor, mlir::Operation* user);

// "file:line: path: Op", or as much of that as the op's location has.
std::string Describe(mlir::Operation* op);

}  // namespace lithe::interpreter

#endif  // LITHE_COMPILER_INTERPRETER_NON_FINITE_H_
