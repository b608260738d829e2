#include "runtime/convolutions/winograd.h"

#include <algorithm>

#include "runtime/convolutions/blocks.h"

namespace lithe::core::convolutions {
namespace {

bool SuitsWinograd(const Convolution& convolution) {
  constexpr int64_t kMinDepth = 8;
  // Less work than this gains nothing that is worth the larger error.
  constexpr double kMinTerms = 1 << 19;
  const int rank = convolution.rank;
  const WeightBlock& weights = convolution.weights;
  return convolution.kernels->winograd != nullptr && (rank == 2 || rank == 3) &&
         convolution.axes[rank - 2].window == 3 &&
         convolution.axes[rank - 1].window == 3 &&
         std::all_of(convolution.axes, convolution.axes + rank,
                     [](const Axis& axis) {
                       return axis.stride == 1 && axis.dilation == 1;
                     }) &&
         weights.depth >= kMinDepth &&
         static_cast<double>(convolution.target.pixels) *
                 static_cast<double>(weights.taps * weights.depth *
                                     convolution.columns()) >=
             kMinTerms;
}

// The first source that a target position meets is this much before it.
int64_t Reach(const Convolution& convolution, const Axis& axis) {
  return convolution.transposed ? axis.window - 1 - axis.before : axis.before;
}

Patch PatchAt(int64_t plane, int64_t row, int64_t column, int64_t side,
              int64_t height, int64_t width, int64_t pixel_bytes) {
  auto within = [&](int64_t position) {
    return static_cast<int8_t>(std::clamp<int64_t>(position, 0, side));
  };
  return {((plane * height + row) * width + column) * pixel_bytes, within(-row),
          within(height - row), within(-column), within(width - column)};
}

}  // namespace

const Transforms* ChooseWinograd(const Convolution& convolution) {
  if (!SuitsWinograd(convolution)) return nullptr;
  const WeightBlock& weights = convolution.weights;
  // The direct algorithm packs the weights too.
  const double packing =
      0.25 *
      static_cast<double>(weights.taps * weights.depth * convolution.columns());
  double least = 0.9 * (DirectCycles(convolution) + packing);
  const Transforms* best = nullptr;
  for (int size = 0; size < kWinogradSizes; ++size) {
    const Transforms& transforms = convolution.kernels->winograd[size];
    const double cycles = TileGrid(convolution, transforms).Cycles() + packing;
    if (cycles < least) {
      // A larger tile has a larger error, so it must be clearly quicker.
      least = 0.9 * cycles;
      best = &transforms;
    }
  }
  return best;
}

TileGrid::TileGrid(const Convolution& convolution, const Transforms& transforms)
    : convolution_(convolution),
      vertical_(convolution.axes[convolution.rank - 2]),
      horizontal_(convolution.axes[convolution.rank - 1]),
      side_(transforms.side),
      planes_(convolution.target.pixels /
              (vertical_.target * horizontal_.target)),
      rows_(DivideUp(vertical_.target, side_)),
      columns_(DivideUp(horizontal_.target, side_)) {}

double TileGrid::Cycles() const {
  // To transform one vector, for each point.
  constexpr double kTransformCycles = 3;
  const WeightBlock& weights = convolution_.weights;
  auto vectors = [&](int64_t channels) {
    return static_cast<double>(DivideUp(channels, convolution_.kernels->lanes));
  };
  const auto tiles = static_cast<double>(count());
  const double weight_vectors =
      static_cast<double>(weights.depth) * vectors(weights.columns);
  const double transformed =
      weight_vectors +
      tiles * (vectors(weights.depth) + vectors(weights.columns));
  return static_cast<double>(convolution_.groups * layers() * points()) *
         (0.5 * tiles * weight_vectors + kTransformCycles * transformed);
}

// Calls `visit(plane, row, column)` with the first pixel of each.
template <typename Visit>
void TileGrid::ForEachTile(Range tiles, Visit visit) const {
  int64_t column = tiles.begin % columns_;
  int64_t row = tiles.begin / columns_ % rows_;
  int64_t plane = tiles.begin / columns_ / rows_;
  for (int64_t left = tiles.size(); left > 0; --left) {
    visit(plane, row * side_, column * side_);
    if (++column < columns_) continue;
    column = 0;
    if (++row < rows_) continue;
    row = 0;
    ++plane;
  }
}

Patches TileGrid::Sources(Range tiles, int64_t layer, Patch* list) const {
  const Image& source = convolution_.source;
  const int64_t above = Reach(convolution_, vertical_);
  const int64_t left = Reach(convolution_, horizontal_);
  Patch* next = list;
  ForEachTile(tiles, [&](int64_t plane, int64_t row, int64_t column) {
    if (convolution_.rank == 3) {
      const Axis& axis = convolution_.axes[0];
      const int64_t shift = layer - axis.before;
      const int64_t position =
          plane % axis.target + (convolution_.transposed ? -shift : shift);
      if (position < 0 || position >= axis.source) {
        *next++ = {};
        return;
      }
      plane = plane / axis.target * axis.source + position;
    }
    *next++ = PatchAt(plane, row - above, column - left, side_ + 2,
                      vertical_.source, horizontal_.source, source.pixel_bytes);
  });
  return {source.data,
          horizontal_.source * source.pixel_bytes,
          source.pixel_bytes,
          0,
          list,
          tiles.size()};
}

Patches TileGrid::Targets(Range tiles, Patch* list) const {
  const Image& target = convolution_.target;
  Patch* next = list;
  ForEachTile(tiles, [&](int64_t plane, int64_t row, int64_t column) {
    *next++ = PatchAt(plane, row, column, side_, vertical_.target,
                      horizontal_.target, target.pixel_bytes);
  });
  return {target.data,
          horizontal_.target * target.pixel_bytes,
          target.pixel_bytes,
          0,
          list,
          tiles.size()};
}

void TileGrid::ForEachRun(Range tiles,
                          absl::FunctionRef<void(Range)> visit) const {
  const int64_t height = vertical_.target, width = horizontal_.target;
  Range run = {0, 0};
  for (int64_t band = tiles.begin / columns_; band * columns_ < tiles.end;
       ++band) {
    const int64_t first = band * columns_;
    const int64_t left = std::max<int64_t>(tiles.begin - first, 0) * side_;
    const int64_t right = std::min((tiles.end - first) * side_, width);
    const int64_t top = band % rows_ * side_;
    for (int64_t row = top; row < std::min(top + side_, height); ++row) {
      const int64_t start = (band / rows_ * height + row) * width;
      if (start + left != run.end) {
        if (run.size() > 0) visit(run);
        run.begin = start + left;
      }
      run.end = start + right;
    }
  }
  visit(run);
}

}  // namespace lithe::core::convolutions
