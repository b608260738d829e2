// Single elements of a target, by the definition.

#include <algorithm>
#include <cmath>

#include "runtime/convolutions/convolution.h"

namespace lithe::core::convolutions {
namespace {

constexpr int64_t kOutside = -1;

template <typename T>
T& At(char* address) {
  return *reinterpret_cast<T*>(address);
}

// The window of one pixel of the target.
class Window {
 public:
  Window(const Convolution& convolution, int64_t pixel)
      : convolution_(convolution) {
    std::copy_n(convolution.axes, convolution.rank, axes_);
    if (const int64_t* splits = convolution.target.splits) {
      const int64_t row =
          std::upper_bound(splits, splits + convolution.images, pixel) -
          splits - 1;
      axes_[0] = convolution.LastAxis(row);
      positions_[0] = pixel - splits[row];
      first_ = convolution.source.splits[row];
      return;
    }
    for (int i = convolution.rank; i-- > 0;) {
      positions_[i] = pixel % axes_[i].target;
      pixel /= axes_[i].target;
      first_ *= axes_[i].source;
    }
    first_ *= pixel;
  }

  template <typename T>
  T Sum(int64_t column) const {
    const WeightBlock& weights = convolution_.weights;
    const Image& source = convolution_.source;
    const int64_t group = column / weights.columns;
    char* filter = weights.data + group * convolution_.group_stride +
                   column % weights.columns * weights.column_stride;
    double sum = 0;
    for (int64_t tap = 0; tap < weights.taps; ++tap) {
      const int64_t pixel = SourceOf(tap);
      if (pixel == kOutside && convolution_.transposed) continue;
      for (int64_t i = 0; i < weights.depth; ++i) {
        const double factor =
            pixel == kOutside ? 0
                              : At<T>(source.data + pixel * source.pixel_bytes +
                                      (group * weights.depth + i) * sizeof(T));
        sum += factor * At<T>(filter + tap * weights.tap_stride +
                              i * weights.depth_stride);
        // So a model that has diverged does not also become slow.
        if (std::isnan(sum)) return static_cast<T>(sum);
      }
    }
    return static_cast<T>(sum);
  }

 private:
  int64_t SourceOf(int64_t tap) const {
    int64_t pixel = first_, step = 1;
    for (int i = convolution_.rank; i-- > 0;) {
      const Axis& axis = axes_[i];
      const int64_t shift = tap % axis.window * axis.dilation - axis.before;
      tap /= axis.window;
      int64_t position = positions_[i] * axis.stride + shift;
      if (convolution_.transposed) {
        if ((positions_[i] - shift) % axis.stride != 0) return kOutside;
        position = (positions_[i] - shift) / axis.stride;
      }
      if (position < 0 || position >= axis.source) return kOutside;
      pixel += position * step;
      step *= axis.source;
    }
    return pixel;
  }

  const Convolution& convolution_;
  Axis axes_[kMaxInternalRank];
  int64_t positions_[kMaxInternalRank];
  // The first pixel of the same image in the source.
  int64_t first_ = 1;
};

template <typename T>
void Repair(const Convolution& convolution, Range pixels, Range columns) {
  const Image& target = convolution.target;
  for (int64_t pixel = pixels.begin; pixel < pixels.end; ++pixel) {
    const Window window(convolution, pixel);
    T* values = &At<T>(target.data + pixel * target.pixel_bytes);
    for (int64_t column = columns.begin; column < columns.end; ++column) {
      if (!std::isfinite(values[column]))
        values[column] = window.Sum<T>(column);
    }
  }
}

}  // namespace

void RepairTarget(const Convolution& convolution, Range pixels, Range columns) {
  convolution.kernels->element_bytes == sizeof(float)
      ? Repair<float>(convolution, pixels, columns)
      : Repair<double>(convolution, pixels, columns);
}

}  // namespace lithe::core::convolutions
