// What in a region depends on its arguments, and whether linearly.

#ifndef LITHE_COMPILER_TRANSFORMS_DEPENDENCE_H_
#define LITHE_COMPILER_TRANSFORMS_DEPENDENCE_H_

#include "dialects/lithe/ops.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SetVector.h"

namespace lithe {

// The op's operands, and what its regions capture.
llvm::SetVector<mlir::Value> InputsOf(mlir::Operation* op);

// The block's arguments, and all that is computed from them.
llvm::DenseSet<mlir::Value> FromArguments(mlir::Block& block);

// Whether it is proved that what the rule yields is linear in the cotangents.
bool HasLinearRule(ir::CustomGradientOp custom);

// Whether it is proved that the rule yields zeros for cotangents of zero.
bool HasRuleThatKeepsZeros(ir::CustomGradientOp custom);

}  // namespace lithe

#endif  // LITHE_COMPILER_TRANSFORMS_DEPENDENCE_H_
