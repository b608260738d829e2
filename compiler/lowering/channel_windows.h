// Sliding windows in which each channel stays alone, as calls of the routines
// of runtime/channels.

#ifndef LITHE_COMPILER_LOWERING_CHANNEL_WINDOWS_H_
#define LITHE_COMPILER_LOWERING_CHANNEL_WINDOWS_H_

#include "mlir/IR/Operation.h"

namespace lithe::lowering {

// If `op` is a pool, a depthwise convolution or the gradient of either,
// replaces it and returns true. A pool must come before its gradient.
bool LowerChannelWindows(mlir::Operation* op);

// Whether the operands of an op with windows are dense lines of a few places.
// A routine would take as long to find the windows of those as to compute.
bool HasShortLines(mlir::Value input, mlir::Value output);

}  // namespace lithe::lowering

#endif  // LITHE_COMPILER_LOWERING_CHANNEL_WINDOWS_H_
