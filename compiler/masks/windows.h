// The mask rule of sliding windows.

#ifndef LITHE_COMPILER_MASKS_WINDOWS_H_
#define LITHE_COMPILER_MASKS_WINDOWS_H_

#include <functional>
#include <vector>

#include "compiler/formulas/windows.h"
#include "lithe/ops.h"

namespace lithe::masked {

// Checked options of a convolution or a pool.
struct Sliding {
  // One for each space axis.
  std::vector<formulas::Window> windows = {};
  // How much of each window's `after` only lets a last one run over the end.
  std::vector<int64_t> overhangs = {};
  // Whether every window must hold a real element.
  bool is_pool = false;
  PadMode mode = PadMode::kZeros;
};

// An op with no padding. It takes values that are laid out with their padding,
// where they are real, and where they are real or padding but no overhang.
using Slide = std::function<Expr(const Expr& values, const Expr& real,
                                 const Expr& padded)>;

// Slides over the real steps of `x`, with `fill` around them.
Expr SlideOver(const Expr& x, const Sliding& sliding, double fill,
               const Slide& slide);

// The padding before and after rows of int64 `lengths`.
std::pair<Expr, Expr> SidesOf(const formulas::Window& window,
                              const Expr& lengths);

// The element that `mode` puts at `place` of a row of `length`, in int64. For
// PadMode::kZeros it is `place`.
Expr PaddingSource(const Expr& place, const Expr& length, PadMode mode);

}  // namespace lithe::masked

#endif  // LITHE_COMPILER_MASKS_WINDOWS_H_
