// The precompiled header of the back end, which also emits llvm and scf ops.

#ifndef LITHE_COMPILER_CODEGEN_PRECOMPILED_H_
#define LITHE_COMPILER_CODEGEN_PRECOMPILED_H_

#include "dialects/kernel/ops.h"
#include "dialects/precompiled.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#endif  // LITHE_COMPILER_CODEGEN_PRECOMPILED_H_
