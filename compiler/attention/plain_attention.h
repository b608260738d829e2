// Recognises attention that is written from plain ops.

#ifndef LITHE_COMPILER_ATTENTION_PLAIN_ATTENTION_H_
#define LITHE_COMPILER_ATTENTION_PLAIN_ATTENTION_H_

#include "dialects/lithe/ops.h"
#include "llvm/ADT/SetVector.h"

namespace lithe::attention {

// If `matmul` applies the weights of an attention to its values, and nothing
// else uses those weights or their scores, gives its uses to an attention op.
// `checks` gains the size checks that the op reads past.
bool RaiseAttention(ir::MatmulOp matmul,
                    llvm::SetVector<mlir::Operation*>& checks);

}  // namespace lithe::attention

#endif  // LITHE_COMPILER_ATTENTION_PLAIN_ATTENTION_H_
