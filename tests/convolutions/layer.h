// A convolution as the runtime's routines take it, and by plain loops.

#ifndef LITHE_TESTS_CONVOLUTIONS_LAYER_H_
#define LITHE_TESTS_CONVOLUTIONS_LAYER_H_

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "runtime/contract/context.h"
#include "runtime/routines/optional.h"

LITHE_OPTIONAL_ROUTINE(conv);
LITHE_OPTIONAL_ROUTINE(conv_input_grad);
LITHE_OPTIONAL_ROUTINE(conv_kernel_grad);

namespace lithe::core {

// A pass is named after what it computes.
enum Pass { kOutput, kInput, kWeights };

// The order of the weights' axes in memory: taps, channels and filters.
enum class Layout { kTcf, kFct, kTfc, kCft };

struct Layer {
  struct Axis {
    int64_t length;
    int64_t window = 3;
    int64_t stride = 1;
    int64_t dilation = 1;
    int64_t before = 1;
    int64_t after = 1;
  };

  int64_t images;
  std::vector<Axis> axes;
  // Of one group.
  int64_t channels;
  int64_t filters;
  int64_t groups = 1;
  Layout layout = Layout::kFct;
  bool same = false;
  // If not empty, the images are ragged rows of these lengths.
  std::vector<int64_t> lengths = {};

  // With its length and padding in that image.
  Axis AxisOf(int64_t image, size_t index) const {
    Axis axis = axes[index];
    if (!lengths.empty()) axis.length = lengths[image];
    if (same) {
      const int64_t windows = (axis.length + axis.stride - 1) / axis.stride;
      const int64_t padding = std::max<int64_t>(
          (windows - 1) * axis.stride + Span(axis) - axis.length, 0);
      axis.before = padding / 2;
      axis.after = padding - axis.before;
    }
    return axis;
  }
  static int64_t Span(const Axis& axis) {
    return (axis.window - 1) * axis.dilation + 1;
  }
  static int64_t Length(const Axis& axis, Pass of) {
    if (of == kInput) return axis.length;
    return std::max<int64_t>(axis.length + axis.before + axis.after -
                                 Span(axis) + axis.stride,
                             0) /
           axis.stride;
  }

  // Where each image starts among the pixels.
  std::vector<int64_t> Splits(Pass of) const {
    std::vector<int64_t> splits = {0};
    for (int64_t image = 0; image < images; ++image) {
      int64_t pixels = 1;
      for (size_t i = 0; i < axes.size(); ++i) {
        pixels *= Length(AxisOf(image, i), of);
      }
      splits.push_back(splits.back() + pixels);
    }
    return splits;
  }
  int64_t Taps() const {
    int64_t taps = 1;
    for (const Axis& axis : axes) taps *= axis.window;
    return taps;
  }
  int64_t Width(Pass of) const {
    return groups * (of == kInput ? channels : filters);
  }
  int64_t Count(Pass of) const {
    return (of == kWeights ? Taps() * channels : Splits(of).back()) * Width(of);
  }
  std::vector<int64_t> WeightStrides() const {
    const int64_t t = Taps(), c = channels, f = groups * filters;
    const std::vector<int64_t> all[] = {
        {c * f, f, 1}, {1, t, t * c}, {f * c, 1, c}, {1, f * t, t}};
    return all[static_cast<int>(layout)];
  }

  // Calls `visit(y, x, w)` for each term. For padding, `x` is negative.
  template <typename Visit>
  void ForEachTerm(Visit visit) const {
    const std::vector<int64_t> from = Splits(kInput), to = Splits(kOutput);
    const std::vector<int64_t> strides = WeightStrides();
    for (int64_t image = 0; image < images; ++image) {
      for (int64_t pixel = to[image]; pixel < to[image + 1]; ++pixel) {
        for (int64_t tap = 0; tap < Taps(); ++tap) {
          const int64_t source = SourceOf(image, pixel - to[image], tap);
          for (int64_t f = 0; f < groups * filters; ++f) {
            const int64_t first =
                ((from[image] + source) * groups + f / filters) * channels;
            for (int64_t c = 0; c < channels; ++c) {
              visit(pixel * groups * filters + f, source < 0 ? -1 : first + c,
                    tap * strides[0] + c * strides[1] + f * strides[2]);
            }
          }
        }
      }
    }
  }
  int64_t SourceOf(int64_t image, int64_t pixel, int64_t tap) const {
    int64_t source = 0, step = 1;
    for (size_t i = axes.size(); i-- > 0;) {
      const Axis axis = AxisOf(image, i);
      const int64_t at = pixel % Length(axis, kOutput) * axis.stride +
                         tap % axis.window * axis.dilation - axis.before;
      if (at < 0 || at >= axis.length) return -1;
      source += at * step;
      step *= axis.length;
      pixel /= Length(axis, kOutput);
      tap /= axis.window;
    }
    return source;
  }

  // Computes `data[pass]` from the other two.
  void Run(Context* context, Pass pass, CpuLevel level, Element element,
           void* const* data, Kernel* epilogue = nullptr,
           const int64_t* arguments = nullptr) const {
    std::vector<View> operands;
    View result = {};
    std::vector<int64_t> splits[] = {Splits(kOutput), Splits(kInput)};
    for (Pass of : {kInput, kOutput, kWeights}) {
      View view = {data[of], nullptr, element, 1, {Count(of)}};
      if (of != kWeights) {
        view.dims[0] = lengths.empty() ? images : splits[of].back();
        for (size_t i = 0; lengths.empty() && i < axes.size(); ++i) {
          view.dims[view.rank++] = Length(AxisOf(0, i), of);
        }
        view.dims[view.rank++] = Width(of);
      }
      (of == pass ? result : operands.emplace_back()) = view;
    }
    for (Pass of : {kInput, kOutput}) {
      if (lengths.empty()) break;
      operands.push_back(
          {splits[of].data(), nullptr, Element::kI64, 1, {images + 1}});
    }
    const std::vector<int64_t> strides = WeightStrides();
    std::vector<int64_t> parameters = {std::bit_cast<int64_t>(epilogue),
                                       std::bit_cast<int64_t>(arguments), 0};
    parameters.insert(parameters.end(), strides.begin(), strides.end());
    parameters.insert(parameters.end(),
                      {groups, channels, filters, same, std::ssize(axes)});
    for (const Axis& axis : axes) {
      parameters.insert(parameters.end(),
                        {axis.window, axis.stride, axis.dilation, axis.before});
    }
    constexpr decltype(&lithe_routine_conv) kRoutines[] = {
        lithe_routine_conv, lithe_routine_conv_input_grad,
        lithe_routine_conv_kernel_grad};
    kRoutines[pass](context, {std::ssize(operands), operands.data(), &result,
                              parameters.data(), level});
  }
};

}  // namespace lithe::core

#endif  // LITHE_TESTS_CONVOLUTIONS_LAYER_H_
