// Checks the options of convolutions and pools.

#ifndef LITHE_COMPILER_OPS_WINDOW_OPTIONS_H_
#define LITHE_COMPILER_OPS_WINDOW_OPTIONS_H_

#include "compiler/masks/windows.h"
#include "compiler/ops/operands.h"
#include "lithe/nn_ops.h"

namespace lithe::internal {

// What the user asked for. All lists but `sizes` may be empty.
struct WindowRequest {
  std::vector<int64_t> sizes;
  PerAxis strides;
  PerAxis dilations;
  Padding padding;
  ExplicitPadding explicit_padding;
  bool is_pool = false;
  bool ceil_mode = false;
};

// The windows over `x`, unless the trace fails.
masked::Sliding GetWindows(OpContext& op, const Named& x,
                           const WindowRequest& request);

// `given`, with an entry for each of `axes`. An empty list gives `least`.
std::vector<int64_t> GetSteps(OpContext& op, const std::string& what,
                              const PerAxis& given, size_t axes,
                              int64_t least = 1);

// The static window of a kernel. `layout` names its last two axes.
std::vector<int64_t> WindowOfKernel(OpContext& op, const Named& kernel,
                                    const std::string& layout);

// Checks that `x` has the kernel's `channels`, and that the
// kernel's last axis divides among the groups. Gives their flat values.
std::pair<mlir::Value, mlir::Value> MatchKernel(OpContext& op, mlir::Value x,
                                                llvm::ArrayRef<Named> operands,
                                                const ir::Size& channels,
                                                int64_t groups,
                                                const char* last_axis);

// Windows as the attributes of composite_ops.td.
struct WindowAttributes {
  explicit WindowAttributes(llvm::ArrayRef<formulas::Window> windows)
      : same(windows[0].same) {
    for (const formulas::Window& window : windows) {
      sizes.push_back(window.size);
      strides.push_back(window.stride);
      dilations.push_back(window.dilation);
      padding.append({window.before, window.after});
    }
  }

  llvm::SmallVector<int64_t> sizes, strides, dilations, padding;
  bool same;
};

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_OPS_WINDOW_OPTIONS_H_
