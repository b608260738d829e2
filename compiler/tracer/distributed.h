// What makes a distributed trace compute, over all ranks, what one process
// would compute on the joined batch.

#ifndef LITHE_COMPILER_TRACER_DISTRIBUTED_H_
#define LITHE_COMPILER_TRACER_DISTRIBUTED_H_

#include "compiler/tracer/op_context.h"

namespace lithe::internal {

// Whether the trace is good, and is of a job.
bool IsDistributed(OpContext& op);

// Before the first op of the trace.
void BeginDistributed(Tracer& tracer);

// After the last: gives each rank random draws of its own, and refuses assigns
// that would leave the ranks with different state.
void EndDistributed(OpContext& op);

// The results of a gradient request that has just been traced, as gradients for
// the joined batch. In other traces, and after a failure, they are its own.
llvm::SmallVector<mlir::Value> JoinGradients(OpContext& op,
                                             ir::GradientOp request);

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_TRACER_DISTRIBUTED_H_
