#include "runtime/convolutions/convolution.h"

#include <algorithm>
#include <cstring>

#include "runtime/convolutions/blocks.h"
#include "runtime/convolutions/bundles.h"
#include "runtime/convolutions/winograd.h"

namespace lithe::core::convolutions {
namespace {

void ClearTarget(Context* context, const Convolution& convolution) {
  const Image& target = convolution.target;
  const Team team(context, static_cast<double>(target.pixels) *
                               static_cast<double>(convolution.columns()));
  const int64_t blocks = std::min(target.pixels, team.blocks());
  team.Run(blocks, [&](int64_t block, int) {
    const Range pixels = Share(target.pixels, blocks, block);
    std::memset(target.data + pixels.begin * target.pixel_bytes, 0,
                pixels.size() * target.pixel_bytes);
    convolution.Finish(pixels, {0, convolution.columns()});
  });
}

}  // namespace

int64_t Convolution::SamePadding(const Axis& axis) const {
  const int64_t inputs = transposed ? axis.target : axis.source;
  const int64_t outputs = transposed ? axis.source : axis.target;
  const int64_t reach =
      (outputs - 1) * axis.stride + (axis.window - 1) * axis.dilation + 1;
  return std::max<int64_t>(reach - inputs, 0) / 2;
}

Axis Convolution::LastAxis(int64_t image) const {
  Axis axis = axes[rank - 1];
  if (source.splits == nullptr) return axis;
  axis.source = source.splits[image + 1] - source.splits[image];
  axis.target = target.splits[image + 1] - target.splits[image];
  if (same) axis.before = SamePadding(axis);
  return axis;
}

const Kernels& KernelsFor([[maybe_unused]] CpuLevel level, Element element) {
  const LevelKernels* kernels = &kBaselineKernels;
#if defined(__x86_64__)
  if (level == CpuLevel::kX86V3) kernels = &kX86V3Kernels;
  if (level == CpuLevel::kX86V4) kernels = &kX86V4Kernels;
#endif
  return element == Element::kF32 ? kernels->f32 : kernels->f64;
}

void CopyWeights(WeightBlock from, WeightBlock to, int64_t element_bytes) {
  for (int64_t tap = 0; tap < from.taps; ++tap) {
    for (int64_t i = 0; i < from.depth; ++i) {
      const char* source =
          from.data + tap * from.tap_stride + i * from.depth_stride;
      char* target = to.data + tap * to.tap_stride + i * to.depth_stride;
      for (int64_t j = 0; j < from.columns; ++j) {
        element_bytes == sizeof(float)
            ? std::memcpy(target, source, sizeof(float))
            : std::memcpy(target, source, sizeof(double));
        source += from.column_stride;
        target += to.column_stride;
      }
    }
  }
}

void ComputeTarget(Context* context, const Convolution& convolution) {
  if (convolution.target.pixels == 0 || convolution.columns() == 0) return;
  if (convolution.source.pixels == 0 && convolution.transposed) {
    return ClearTarget(context, convolution);
  }
  if (convolution.weights.depth == 0) return ClearTarget(context, convolution);
  if (HasNarrowTarget(convolution)) return NarrowTarget(context, convolution);
  Bundles bundles(convolution);
  const Transforms* transforms = ChooseWinograd(bundles.convolution());
  if (transforms == nullptr) return DirectTarget(context, convolution);
  bundles.Open(context, /*reads_weights=*/true);
  WinogradTarget(context, bundles.convolution(), *transforms, convolution);
  bundles.Close(context, /*writes_weights=*/false);
}

void ComputeWeights(Context* context, const Convolution& convolution) {
  const WeightBlock& weights = convolution.weights;
  const int64_t count = weights.taps * weights.depth * convolution.columns();
  if (count == 0) return;
  if (convolution.target.pixels == 0) {
    std::memset(weights.data, 0, count * convolution.kernels->element_bytes);
    return;
  }
  Bundles bundles(convolution);
  if (const Transforms* transforms = ChooseWinograd(bundles.convolution())) {
    bundles.Open(context, /*reads_weights=*/false);
    const bool finite =
        WinogradWeights(context, bundles.convolution(), *transforms);
    bundles.Close(context, /*writes_weights=*/finite);
    if (finite) return;
  }
  DirectWeights(context, convolution);
}

}  // namespace lithe::core::convolutions
