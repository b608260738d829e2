#include "runtime/convolutions/blocks.h"

#include <atomic>

namespace lithe::core::convolutions {

double DirectCycles(const Convolution& convolution) {
  const WeightBlock& weights = convolution.weights;
  const Image& output =
      convolution.transposed ? convolution.source : convolution.target;
  const int64_t vectors = DivideUp(weights.columns, convolution.kernels->lanes);
  // Two multiply-adds in a cycle.
  return 0.5 * static_cast<double>(output.pixels) *
         static_cast<double>(weights.taps * weights.depth * convolution.groups *
                             vectors);
}

Panels::Panels(const Convolution& convolution) : convolution_(convolution) {
  const Kernels& kernels = *convolution.kernels;
  const int64_t vectors = DivideUp(convolution.weights.columns, kernels.lanes);
  per_group_ = DivideUp(vectors, kernels.most_vectors);
  vectors_ = DivideUp(vectors, per_group_);
  group_bytes_ = vectors * kernels.vector_bytes;
}

Panel Panels::operator[](int64_t index) const {
  const Kernels& kernels = *convolution_.kernels;
  const int64_t width = convolution_.weights.columns;
  const int64_t group = index / per_group_;
  const int64_t first = index % per_group_ * vectors_ * kernels.lanes;
  const int64_t columns = std::min(vectors_ * kernels.lanes, width - first);
  const int64_t vectors = DivideUp(columns, kernels.lanes);
  return {.group = group,
          .columns = {group * width + first, group * width + first + columns},
          .vectors = vectors,
          .row_bytes = vectors * kernels.vector_bytes,
          .bytes_before = group * group_bytes_ + first * kernels.element_bytes};
}

Range Panels::Part(int64_t parts, int64_t part) const {
  auto align = [&](int64_t index) {
    while (index < count() &&
           (*this)[index].columns.begin % kColumnAlignment != 0) {
      ++index;
    }
    return index;
  };
  const Range share = Share(count(), parts, part);
  return {align(share.begin), align(share.end)};
}

Range Panels::ColumnsOf(Range panels) const {
  return {(*this)[panels.begin].columns.begin,
          (*this)[panels.end - 1].columns.end};
}

WeightBlock Panels::WeightsOf(const Panel& panel, Range taps,
                              Range depths) const {
  WeightBlock block = convolution_.weights;
  const int64_t first = panel.columns.begin - panel.group * block.columns;
  block.data += panel.group * convolution_.group_stride +
                taps.begin * block.tap_stride +
                depths.begin * block.depth_stride + first * block.column_stride;
  block.taps = taps.size();
  block.depth = depths.size();
  block.columns = panel.columns.size();
  return block;
}

PackedWeights Panels::PackedAt(char* all, const Panel& panel, int64_t tap,
                               int64_t depth) const {
  const WeightBlock& weights = convolution_.weights;
  return {all + panel.bytes_before * weights.taps * weights.depth +
              (tap * weights.depth + depth) * panel.row_bytes,
          weights.depth * panel.row_bytes, panel.row_bytes};
}

void Panels::ForEachPiece(
    const Team& team,
    absl::FunctionRef<void(const Panel&, Range depths)> body) const {
  const int64_t depth = convolution_.weights.depth;
  // A piece stays in cache, and is still long enough to transpose.
  const int64_t pieces =
      std::max(DivideUp(depth, 64),
               std::min(DivideUp(team.workers(), count()), depth / 4));
  team.Run(count() * pieces, [&](int64_t block, int) {
    body((*this)[block / pieces], Share(depth, pieces, block % pieces));
  });
}

bool Panels::StoreSum(const Team& team, char* copies, int64_t parts) const {
  const Kernels& kernels = *convolution_.kernels;
  const Range taps = {0, convolution_.weights.taps};
  std::atomic<bool> finite = true;
  ForEachPiece(team, [&](const Panel& panel, Range depths) {
    const PackedWeights packed = PackedAt(copies, panel, 0, depths.begin);
    const int64_t vectors = depths.size() * panel.vectors;
    const WeightBlock weights = WeightsOf(panel, taps, depths);
    Lookahead lookahead;
    lookahead.Add(weights, kernels.element_bytes);
    lookahead.Pace(taps.size());
    for (int64_t tap = 0; tap < taps.end; ++tap) {
      char* sums = packed.data + tap * packed.tap_stride;
      lookahead.Step();
      kernels.add_parts(sums, packed_bytes(), parts, vectors);
      if (!kernels.all_finite(sums, vectors)) finite = false;
    }
    kernels.unpack(packed, weights);
  });
  return finite;
}

}  // namespace lithe::core::convolutions
