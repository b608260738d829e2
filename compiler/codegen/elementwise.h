// Arithmetic for the elementwise ops, on vectors of any number of lanes.

#ifndef LITHE_COMPILER_CODEGEN_ELEMENTWISE_H_
#define LITHE_COMPILER_CODEGEN_ELEMENTWISE_H_

#include "dialects/lithe/ops.h"
#include "runtime/contract/context.h"

namespace lithe::codegen {

// Operands are scalars or 1-D vectors, all alike, of f32, f64, i32, i64 or i1.
// A lane's bits never depend on the lane count, and no input can trap. Only ops
// of the llvm dialect are emitted; a libm function is declared in the enclosing
// module.
class ElementwiseEmitter {
 public:
  ElementwiseEmitter(mlir::ImplicitLocOpBuilder& builder, core::CpuLevel level)
      : builder_(builder), level_(level) {}

  // `op` has the Elementwise trait.
  mlir::Value Emit(mlir::Operation* op, mlir::ValueRange operands);

  // One step of a reduction.
  mlir::Value Combine(ir::Reduction kind, mlir::Value lhs, mlir::Value rhs);

  // lithe.random_bits at the positions `first`, `first + 1`, ... of the lanes
  // of `type` (i32). `key` and `first` are i64 scalars.
  mlir::Value RandomBits(mlir::Value key, mlir::Value first, mlir::Type type);

 private:
  mlir::ImplicitLocOpBuilder& builder_;
  core::CpuLevel level_;
};

}  // namespace lithe::codegen

#endif  // LITHE_COMPILER_CODEGEN_ELEMENTWISE_H_
