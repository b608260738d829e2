#include "runtime/convolutions/bundles.h"

#include <algorithm>
#include <cstring>

#include "runtime/call/call.h"

namespace lithe::core::convolutions {

Bundles::Bundles(const Convolution& convolution)
    : original_(convolution), bundled_(convolution) {
  const WeightBlock& weights = convolution.weights;
  for (int64_t size = 2; size * weights.columns <= convolution.kernels->lanes;
       ++size) {
    if (convolution.groups % size == 0) size_ = size;
  }
  if (size_ == 1) return;
  const int64_t depth = size_ * weights.depth,
                columns = size_ * weights.columns;
  const int64_t bytes = convolution.kernels->element_bytes;
  bundled_.groups /= size_;
  bundled_.weights = {
      nullptr,         weights.taps, depth, columns, depth * columns * bytes,
      columns * bytes, bytes};
  bundled_.group_stride = weights.taps * bundled_.weights.tap_stride;
}

void Bundles::Open(Context* context, bool reads_weights) {
  if (size_ == 1) return;
  const int64_t bytes = bundled_.groups * bundled_.group_stride;
  bundled_.weights.data = static_cast<char*>(Allocate(context, bytes));
  if (!reads_weights) return;
  std::memset(bundled_.weights.data, 0, bytes);
  Copy(/*inwards=*/true);
}

void Bundles::Close(Context* context, bool writes_weights) {
  if (size_ == 1) return;
  if (writes_weights) Copy(/*inwards=*/false);
  Release(context, bundled_.weights.data);
}

void Bundles::Copy(bool inwards) const {
  for (int64_t group = 0; group < original_.groups; ++group) {
    WeightBlock own = original_.weights, block = bundled_.weights;
    own.data += group * original_.group_stride;
    block.data += group / size_ * bundled_.group_stride +
                  group % size_ *
                      (own.depth * block.depth_stride +
                       own.columns * block.column_stride);
    block.depth = own.depth;
    block.columns = own.columns;
    CopyWeights(inwards ? own : block, inwards ? block : own,
                original_.kernels->element_bytes);
  }
}

}  // namespace lithe::core::convolutions
