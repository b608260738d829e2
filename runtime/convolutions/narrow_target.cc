// A transposed convolution to a few channels, such as an image's three, which
// would leave most lanes empty.
//
// The taps of the last axis join the channels as columns. Each source position
// of a line then gives a *stroke* of target pixels, and the strokes are added
// where they overlap.

#include <algorithm>
#include <cstring>

#include "runtime/convolutions/blocks.h"

namespace lithe::core::convolutions {
namespace {

// Without its memory.
Convolution StrokesOf(const Convolution& convolution) {
  const Axis& axis = convolution.axes[convolution.rank - 1];
  const int64_t size = convolution.kernels->element_bytes;
  const int64_t columns = axis.window * convolution.weights.columns;
  const int64_t depth = convolution.weights.depth;
  Convolution strokes = convolution;
  strokes.axes[convolution.rank - 1] = {axis.source, axis.source, 1, 1, 1, 0};
  strokes.target = {nullptr,
                    convolution.target.pixels / axis.target * axis.source,
                    columns * size, nullptr};
  strokes.weights = {nullptr,
                     convolution.weights.taps / axis.window,
                     depth,
                     columns,
                     depth * columns * size,
                     columns * size,
                     size};
  strokes.epilogue = nullptr;
  return strokes;
}

template <typename T>
void AddStrokes(const Convolution& convolution, const Image& strokes,
                int64_t line, Range pixels) {
  const Axis axis = convolution.axes[convolution.rank - 1];
  const int64_t channels = convolution.weights.columns;
  T* to = reinterpret_cast<T*>(convolution.target.data) +
          line * axis.target * channels;
  std::fill(to + pixels.begin * channels, to + pixels.end * channels, T{0});
  const int64_t first = std::max<int64_t>(
      (pixels.begin + axis.before - axis.window) / axis.stride, 0);
  const int64_t end =
      std::min(DivideUp(pixels.end + axis.before, axis.stride), axis.source);
  for (int64_t position = first; position < end; ++position) {
    const T* from = reinterpret_cast<const T*>(
        strokes.data + (line * axis.source + position) * strokes.pixel_bytes);
    const int64_t start = position * axis.stride - axis.before;
    const int64_t last = std::min(start + axis.window, pixels.end) * channels;
    for (int64_t i = std::max(start, pixels.begin) * channels; i < last; ++i) {
      to[i] += from[i - start * channels];
    }
  }
}

}  // namespace

bool HasNarrowTarget(const Convolution& convolution) {
  const Axis& axis = convolution.axes[convolution.rank - 1];
  if (!convolution.transposed || convolution.groups != 1 ||
      convolution.source.splits != nullptr || axis.window == 1 ||
      axis.dilation != 1 ||
      2 * convolution.weights.columns > convolution.kernels->lanes) {
    return false;
  }
  // The strokes must take no more memory than the operands.
  auto bytes = [](const Image& image) {
    return static_cast<double>(image.pixels) *
           static_cast<double>(image.pixel_bytes);
  };
  return bytes(StrokesOf(convolution).target) <=
         bytes(convolution.source) + bytes(convolution.target);
}

void NarrowTarget(Context* context, const Convolution& convolution) {
  const Axis& axis = convolution.axes[convolution.rank - 1];
  const int64_t size = convolution.kernels->element_bytes;
  Convolution strokes = StrokesOf(convolution);
  const int64_t bytes = strokes.target.pixels * strokes.target.pixel_bytes;
  strokes.target.data = static_cast<char*>(Allocate(
      context, bytes + strokes.weights.taps * strokes.weights.tap_stride));
  strokes.weights.data = strokes.target.data + bytes;
  for (int64_t tap = 0; tap < strokes.weights.taps; ++tap) {
    WeightBlock from = convolution.weights, to = strokes.weights;
    from.data += tap * axis.window * from.tap_stride;
    from.taps = axis.window;
    to.data += tap * to.tap_stride;
    to.tap_stride = from.columns * size;
    CopyWeights(from, to, size);
  }
  DirectTarget(context, strokes);

  const int64_t pixels = convolution.target.pixels;
  const Team team(context, static_cast<double>(bytes) / 2);
  const int64_t blocks = team.EvenBlocks(DivideUp(pixels, 1024), pixels);
  team.Run(blocks, [&](int64_t block, int) {
    const Range share = Share(pixels, blocks, block);
    for (int64_t line = share.begin / axis.target;
         line * axis.target < share.end; ++line) {
      const int64_t start = line * axis.target;
      (size == sizeof(float)
           ? AddStrokes<float>
           : AddStrokes<double>)(convolution, strokes.target, line,
                                 {std::max<int64_t>(share.begin - start, 0),
                                  std::min(share.end - start, axis.target)});
    }
    convolution.Finish(share, {0, convolution.columns()});
  });
  Release(context, strokes.target.data);
}

}  // namespace lithe::core::convolutions
