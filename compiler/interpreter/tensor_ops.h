// The ops of tensor_ops.td, as plain loops.

#ifndef LITHE_COMPILER_INTERPRETER_TENSOR_OPS_H_
#define LITHE_COMPILER_INTERPRETER_TENSOR_OPS_H_

#include <vector>

#include "compiler/interpreter/tensor.h"

namespace lithe::interpreter {

// Whether `splits` rise from 0 to `total`.
bool Divides(const Tensor& splits, int64_t total);

// Computes the one result of `op` into `result`, which has its shape and is all
// zeros. `size` is the value of the op's size attribute, if it has one. Returns
// null, or the promise of the op that its operands break.
const char* Compute(mlir::Operation* op, llvm::ArrayRef<Tensor> operands,
                    int64_t size, const Tensor& result);

// The results of lithe.pack_rows.
llvm::SmallVector<std::vector<int64_t>, 5> PackRows(const Tensor& splits);

}  // namespace lithe::interpreter

#endif  // LITHE_COMPILER_INTERPRETER_TENSOR_OPS_H_
