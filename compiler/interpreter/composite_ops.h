// The ops of composite_ops.td, as plain loops in double precision.

#ifndef LITHE_COMPILER_INTERPRETER_COMPOSITE_OPS_H_
#define LITHE_COMPILER_INTERPRETER_COMPOSITE_OPS_H_

#include "compiler/interpreter/tensor.h"
#include "dialects/lithe/ops.h"

namespace lithe::interpreter {

// The tensors of one run of an op.
struct Frame {
  // Null for an operand that is absent.
  const Tensor* Find(mlir::Value operand) const {
    const auto found = llvm::find(op->getOperands(), operand);
    return operand ? &operands[found - op->operand_begin()] : nullptr;
  }
  const Tensor& operator[](mlir::Value operand) const { return *Find(operand); }

  mlir::Operation* op;
  llvm::ArrayRef<Tensor> operands;
  // They have their shapes, and start as zeros. The caller rounds them.
  llvm::ArrayRef<Tensor> results;
};

inline double& Real(const Tensor& tensor, int64_t position) {
  return tensor.cells()[position].real;
}

// Where `tensor` has the element that a broadcast to `dims` has at `position`.
inline int64_t StretchedFrom(const Tensor& tensor, llvm::ArrayRef<int64_t> dims,
                             int64_t position) {
  int64_t offset = 0;
  int64_t stride = 1;
  for (size_t axis = dims.size(); axis-- > 0; position /= dims[axis]) {
    if (tensor.dims[axis] != 1) offset += position % dims[axis] * stride;
    stride *= tensor.dims[axis];
  }
  return offset;
}

// Each returns null, or the promise of the op that its operands break.
const char* Compute(ir::ConvOp op, const Frame& frame);
const char* Compute(ir::ConvGradOp op, const Frame& frame);
const char* Compute(ir::PoolOp op, const Frame& frame);
const char* Compute(ir::PoolGradOp op, const Frame& frame);
const char* Compute(ir::AttentionOp op, const Frame& frame);
const char* Compute(ir::AttentionGradOp op, const Frame& frame);
const char* Compute(ir::NormOp op, const Frame& frame);
const char* Compute(ir::NormGradOp op, const Frame& frame);

}  // namespace lithe::interpreter

#endif  // LITHE_COMPILER_INTERPRETER_COMPOSITE_OPS_H_
