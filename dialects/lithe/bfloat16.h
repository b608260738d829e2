// Which ops work on bfloat16 as it is stored. Any other means: widen to f32,
// compute, and round the results. lithe-widen-bfloat16 spells that out.

#ifndef LITHE_DIALECTS_LITHE_BFLOAT16_H_
#define LITHE_DIALECTS_LITHE_BFLOAT16_H_

#include "dialects/lithe/emitter.h"

namespace lithe::ir {

// Whether it is a tensor of bf16.
bool IsBFloat16(mlir::Type type);

// With f32 in place of bf16. Anything else stays as it is.
mlir::Type Widened(mlir::Type type);
mlir::Value Widened(Emitter& emit, mlir::Value value);

// Whether the op needs no widening if it has operands or results of bf16.
bool TakesBFloat16(mlir::Operation* op);

// Whether it has some, and does need it.
bool ComputesInBFloat16(mlir::Operation* op);

}  // namespace lithe::ir

#endif  // LITHE_DIALECTS_LITHE_BFLOAT16_H_
