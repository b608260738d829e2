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
//
// Either factor of a float32 pass may be stored as bfloat16. The other then
// holds such numbers too.

#include <algorithm>
#include <bit>
#include <utility>

#include "runtime/call/call.h"
#include "runtime/convolutions/convolution.h"
#include "runtime/products/rounded.h"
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

// Calls `run` with the two factors, in the type of the result.
template <typename Run>
void WithWideFactors(Context* context, const RoutineCall& call, Run run) {
  View factors[2];
  std::copy_n(call.operands, 2, factors);
  for (View& it : factors) {
    if (it.element != Element::kBF16) continue;
    int64_t stride = 1;
    products::StridedAxis all = {1, &stride};
    for (int64_t i = 0; i < it.rank; ++i) all.dim *= it.dims[i];
    it.data = products::RoundedCopy(context, call.level, it.data,
                                    /*is_narrow=*/true, {&all, 1});
    it.element = Element::kF32;
  }
  run(factors[0], factors[1]);
  for (int i : {0, 1}) {
    if (call.operands[i].element == Element::kBF16) {
      Release(context, factors[i].data);
    }
  }
}

}  // namespace
}  // namespace lithe::core::convolutions

namespace convolutions = lithe::core::convolutions;

LITHE_OPTIONAL_ROUTINE(conv) {
  convolutions::WithWideFactors(context, call, [&](auto& input, auto& weights) {
    ComputeTarget(context,
                  convolutions::Parse(call, input, call.results[0], weights));
  });
}

LITHE_OPTIONAL_ROUTINE(conv_input_grad) {
  convolutions::WithWideFactors(
      context, call, [&](auto& output, auto& weights) {
        ComputeTarget(context, convolutions::Transposed(convolutions::Parse(
                                   call, call.results[0], output, weights)));
      });
}

LITHE_OPTIONAL_ROUTINE(conv_kernel_grad) {
  convolutions::WithWideFactors(context, call, [&](auto& input, auto& output) {
    ComputeWeights(context,
                   convolutions::Parse(call, input, output, call.results[0]));
  });
}

void lithe::core::routines::LinkConvolutions() {}
