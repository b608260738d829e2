// The three passes of a convolution, as implicit products.
//
// Each takes the two of input, output and weights that it does not compute, in
// that order, and then any splits: the input's and the output's. The parameters
// are:
//
// - the epilogue and its arguments, which the gradient of the weights lacks;
// - the layout of the weights as `[taps, channels, filters]`: an offset and
//   three strides;
// - the groups, the channels and the filters of one, and whether the padding is
//   "same";
// - the number of axes, and for each the window, stride, dilation and the
//   padding before it.

#include <bit>
#include <utility>

#include "runtime/convolutions/convolution.h"
#include "runtime/routines/optional.h"

namespace lithe::core::convolutions {
namespace {

Image ImageOf(const View& view, int64_t element_bytes, const View* splits) {
  int64_t pixels = 1;
  for (int64_t i = 0; i + 1 < view.rank; ++i) pixels *= view.dims[i];
  return {static_cast<char*>(view.data), pixels,
          view.dims[view.rank - 1] * element_bytes,
          splits ? static_cast<const int64_t*>(splits->data) : nullptr};
}

Convolution Parse(const RoutineCall& call, const View& input,
                  const View& output, const View& weights) {
  const int64_t* parameters = call.parameters;
  auto next = [&] { return *parameters++; };
  Convolution it = {};
  it.kernels = &KernelsFor(call.level, input.element);
  const int64_t size = it.kernels->element_bytes;
  const View* splits = call.operand_count > 2 ? call.operands + 2 : nullptr;
  it.source = ImageOf(input, size, splits);
  it.target = ImageOf(output, size, splits ? splits + 1 : nullptr);
  it.images = splits ? splits->dims[0] - 1 : input.dims[0];
  it.epilogue = std::bit_cast<Kernel*>(next());
  it.epilogue_arguments = std::bit_cast<const int64_t*>(next());
  it.weights.data = static_cast<char*>(weights.data) + next() * size;
  it.weights.tap_stride = next() * size;
  it.weights.depth_stride = next() * size;
  it.weights.column_stride = next() * size;
  it.groups = next();
  it.weights.depth = next();
  it.weights.columns = next();
  it.group_stride = it.weights.columns * it.weights.column_stride;
  it.same = next() != 0;
  it.rank = static_cast<int>(next());
  it.weights.taps = 1;
  for (int i = 0; i < it.rank; ++i) {
    Axis& axis = it.axes[i];
    axis.window = next();
    axis.stride = next();
    axis.dilation = next();
    axis.before = next();
    it.weights.taps *= axis.window;
    if (splits) continue;
    axis.source = input.dims[i + 1];
    axis.target = output.dims[i + 1];
    if (it.same) axis.before = it.SamePadding(axis);
  }
  return it;
}

Convolution Transposed(Convolution it) {
  it.transposed = true;
  std::swap(it.source, it.target);
  std::swap(it.weights.depth, it.weights.columns);
  std::swap(it.weights.depth_stride, it.weights.column_stride);
  for (int i = 0; i < it.rank; ++i) {
    Axis& axis = it.axes[i];
    std::swap(axis.source, axis.target);
    // For a single window any stride will do. This one gives each pixel only
    // the tap that reaches it.
    if (axis.source == 1 && axis.dilation == 1) axis.stride = axis.window;
  }
  return it;
}

}  // namespace
}  // namespace lithe::core::convolutions

namespace convolutions = lithe::core::convolutions;

LITHE_OPTIONAL_ROUTINE(conv) {
  ComputeTarget(context,
                convolutions::Parse(call, call.operands[0], call.results[0],
                                    call.operands[1]));
}

LITHE_OPTIONAL_ROUTINE(conv_input_grad) {
  ComputeTarget(
      context, convolutions::Transposed(convolutions::Parse(
                   call, call.results[0], call.operands[0], call.operands[1])));
}

LITHE_OPTIONAL_ROUTINE(conv_kernel_grad) {
  ComputeWeights(context,
                 convolutions::Parse(call, call.operands[0], call.operands[1],
                                     call.results[0]));
}

void lithe::core::routines::LinkConvolutions() {}
