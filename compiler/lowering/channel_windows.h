// Sliding windows in which each channel stays alone, as calls of the routines
// of runtime/channels.

#ifndef LITHE_COMPILER_LOWERING_CHANNEL_WINDOWS_H_
#define LITHE_COMPILER_LOWERING_CHANNEL_WINDOWS_H_

#include "mlir/IR/Operation.h"

namespace lithe::lowering {

// If `op` is a pool, a depthwise convolution or the gradient of either,
// replaces it and returns true. A pool must come before its gradient.
bool LowerChannelWindows(mlir::Operation* op);

}  // namespace lithe::lowering

#endif  // LITHE_COMPILER_LOWERING_CHANNEL_WINDOWS_H_
