// One pass of a convolution, and the algorithms that compute it. See
// docs/internals/convolutions.md.

#ifndef LITHE_RUNTIME_CONVOLUTIONS_CONVOLUTION_H_
#define LITHE_RUNTIME_CONVOLUTIONS_CONVOLUTION_H_

#include <cstdint>

#include "runtime/contract/context.h"
#include "runtime/convolutions/kernels.h"
#include "runtime/products/block.h"

namespace lithe::core::convolutions {

using products::DivideUp;
using products::Range;
using products::RoundUp;

// An axis of space. Output `i` and tap `t` meet input `i * stride + t *
// dilation - before`.
struct Axis {
  int64_t source;
  int64_t target;
  int64_t window;
  int64_t stride;
  int64_t dilation;
  int64_t before;
};

// Pixels, each with the channels of all groups.
struct Image {
  char* data;
  int64_t pixels;
  int64_t pixel_bytes;
  // For ragged rows, else null.
  const int64_t* splits;
};

// The *target* is a sum over the taps and the `weights.depth` channels of the
// *source*. They are the output and the input, or the other way round if
// `transposed`. The gradient of the weights reads both, and is not transposed.
struct Convolution {
  const Kernels* kernels;
  bool transposed;
  Image source;
  Image target;
  // Or ragged rows, whose one axis takes its lengths from the splits.
  int64_t images;
  int rank;
  Axis axes[kMaxInternalRank];
  // Whether `before` follows from the lengths.
  bool same;
  int64_t groups;
  // Those of the first group.
  WeightBlock weights;
  int64_t group_stride;
  Kernel* epilogue;
  const int64_t* epilogue_arguments;

  int64_t columns() const { return groups * weights.columns; }

  // The last axis, as it is in one of the `images`.
  Axis LastAxis(int64_t image) const;
  // The `before` of an axis that is padded as `same` asks.
  int64_t SamePadding(const Axis& axis) const;

  // For a block of the target that is complete.
  void Finish(Range pixels, Range columns) const {
    if (epilogue == nullptr) return;
    epilogue(epilogue_arguments, pixels.begin, pixels.end, columns.begin,
             columns.end, nullptr);
  }
};

const Kernels& KernelsFor(CpuLevel level, Element element);

// Element by element, for small blocks. The sizes are those of `from`.
void CopyWeights(WeightBlock from, WeightBlock to, int64_t element_bytes);

// These two choose an algorithm from the shapes. They may fail.
void ComputeTarget(Context* context, const Convolution& convolution);
void ComputeWeights(Context* context, const Convolution& convolution);

// The algorithms, for operands that are not empty.
void DirectTarget(Context* context, const Convolution& convolution);
void DirectWeights(Context* context, const Convolution& convolution);
bool HasNarrowTarget(const Convolution& convolution);
void NarrowTarget(Context* context, const Convolution& convolution);
// What is not finite is computed again from the `definition`.
void WinogradTarget(Context* context, const Convolution& convolution,
                    const Transforms& transforms,
                    const Convolution& definition);
// Returns false, with the weights undefined, if one is not finite.
bool WinogradWeights(Context* context, const Convolution& convolution,
                     const Transforms& transforms);

// Computes each element of the block that is not finite again, term by term.
// An algorithm that multiplies by more than the definition does may have spread
// a NaN or an infinity to it.
void RepairTarget(const Convolution& convolution, Range pixels, Range columns);

}  // namespace lithe::core::convolutions

#endif  // LITHE_RUNTIME_CONVOLUTIONS_CONVOLUTION_H_
