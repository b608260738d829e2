// Ops that change the size of images, signals and volumes. They take floats as
// `[batch, space..., channels]`, follow the rules at the top of ops.h, and give
// PyTorch's numbers. Conv and the pools with a window are in nn_ops.h.
//
// With one space axis, that axis may be ragged. Each ragged or masked row is a
// sequence, or an image, of its own.

#ifndef LITHE_IMAGE_OPS_H_
#define LITHE_IMAGE_OPS_H_

#include <vector>

#include "lithe/any_int.h"
#include "lithe/expr.h"
#include "lithe/nn_ops.h"
#include "lithe/per_axis.h"

namespace lithe {

struct ConvTransposeOptions {
  // Empty for ones.
  PerAxis strides = {};
  PerAxis dilations = {};
  // With kValid, an axis of `n` becomes (n - 1) * stride + the window's span.
  // With the others, it becomes n * stride.
  Padding padding = Padding::kValid;
  // Is cut from the result, as PyTorch's `padding` is.
  ExplicitPadding explicit_padding = {};
  // Lengthens the end of each axis, by less than its stride or its dilation. It
  // goes with Padding::kValid.
  PerAxis output_padding = {};
  AnyInt groups = 1;
};

// The transpose of Conv: each element of `x` adds its multiple of `kernel`,
// `[window..., filters / groups, channels]`, to a window of the result.
Expr ConvTranspose(const Operand& x, const Operand& kernel,
                   const ConvTransposeOptions& options = {});

// Pools to `size`, which has a dim for each space axis or one for all, whatever
// the size of `x`. Output i of m covers the inputs from floor(i * n / m) up to
// ceil((i + 1) * n / m). The first maximum gets the gradient. An empty axis or
// row gives zeros.
Expr AdaptiveAveragePool(const Operand& x, const ShapeExpr& size);
Expr AdaptiveMaxPool(const Operand& x, const ShapeExpr& size);

// Where MaxPool and AdaptiveMaxPool take each element from: int64 positions in
// the space axes of a dense `x`, counted in row-major order.
Expr MaxPoolIndices(const Operand& x, const PoolOptions& options);
Expr AdaptiveMaxPoolIndices(const Operand& x, const ShapeExpr& size);

enum class Interpolation {
  // In Resize, output i of m is input floor(i * n / m), as in OpenCV.
  kNearest,
  // The input whose centre is nearest, as in Keras and Pillow.
  kNearestExact,
  // Linear along each space axis, however many there are.
  kBilinear,
  // Cubic along each space axis. It may overshoot.
  kBicubic,
};

struct ResizeOptions {
  Interpolation interpolation = Interpolation::kBilinear;
  // Whether the centres of the corner elements of input and result coincide.
  // Otherwise their outer edges do. Not for the nearest modes.
  bool align_corners = false;
  // Whether the filter widens when an axis shrinks, as in Pillow. Not for the
  // nearest modes.
  bool antialias = false;
  // The factor that maps positions, for each space axis or one for all. By
  // default it is the new size over the old in Resize, and `scale_factor` in
  // ResizeBy.
  std::vector<double> scales = {};
};

// Resamples the space axes to `size`, which has a dim for each or one for all.
// The dims may be unknown. An empty axis or row gives zeros.
Expr Resize(const Operand& x, const ShapeExpr& size,
            const ResizeOptions& options = {});
// The same, where an axis of `n` becomes floor(n * scale_factor). Ragged rows
// stay ragged.
Expr ResizeBy(const Operand& x, const std::vector<double>& scale_factor,
              const ResizeOptions& options = {});

struct GridSampleOptions {
  Interpolation interpolation = Interpolation::kBilinear;
  // What lies outside the input. kReflect mirrors it about -1 and 1, and
  // kCircular is an error.
  PadMode padding_mode = PadMode::kZeros;
  // Whether -1 and 1 are the centres of the corner elements, and not their
  // outer edges.
  bool align_corners = false;
};

// Samples `x` at the points of `grid`, `[batch, points..., space
// axes]`, to give `[batch, points..., channels]`. A point's coordinates run
// from -1 to 1, and start with that of the last space axis: (x, y) in an image.
// Both operands get gradients.
Expr GridSample(const Operand& x, const Operand& grid,
                const GridSampleOptions& options = {});

// Moves channels into space: `[batch, h, w, c * factor * factor]`
// becomes `[batch, h * factor, w * factor, c]`, and likewise with any number of
// space axes. It takes any type.
Expr PixelShuffle(const Operand& x, AnyInt factor);
// The inverse. `factor` must divide each space axis.
Expr PixelUnshuffle(const Operand& x, AnyInt factor);

}  // namespace lithe

#endif  // LITHE_IMAGE_OPS_H_
