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
         convolution.axes[rank - 2].window ==
             convolution.axes[rank - 1].window &&
         std::all_of(convolution.axes, convolution.axes + rank,
                     [](const Axis& axis) { return axis.stride == 1; }) &&
         weights.depth >= kMinDepth &&
         static_cast<double>(convolution.target.pixels) *
                 static_cast<double>(weights.taps * weights.depth *
                                     convolution.columns()) >=
             kMinTerms;
}

// The first source that a target position meets is this much before it.
int64_t Reach(const Convolution& convolution, const Axis& axis) {
  return convolution.transposed
             ? (axis.window - 1) * axis.dilation - axis.before
             : axis.before;
}

// How many of `count` positions, from `first` on, come before `limit`.
int8_t CountBefore(int64_t limit, int64_t first, int64_t count,
                   const Axis& axis) {
  int64_t before = std::max<int64_t>(limit - first, 0);
  if (axis.dilation != 1) before = DivideUp(before, axis.dilation);
  return static_cast<int8_t>(std::min(before, count));
}

}  // namespace

const Transforms* ChooseWinograd(const Convolution& convolution) {
  if (!SuitsWinograd(convolution)) return nullptr;
  const WeightBlock& weights = convolution.weights;
  // The direct algorithm packs the weights too.
  const double packing =
      0.25 *
      static_cast<double>(weights.taps * weights.depth * convolution.columns());
  // Its error is smaller, so it also wins a near tie.
  double least = 0.9 * (DirectCycles(convolution) + packing);
  const Transforms* best = nullptr;
  for (int size = 0; size < kWinogradSizes; ++size) {
    const Transforms& transforms = convolution.kernels->winograd[size];
    if (transforms.window != convolution.axes[convolution.rank - 1].window)
      continue;
    const double cycles = TileGrid(convolution, transforms).Cycles() + packing;
    if (cycles < least) {
      least = cycles;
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
      patch_side_(side_ + transforms.window - 1),
      planes_(convolution.target.pixels /
              (vertical_.target * horizontal_.target)),
      rows_(CountAlong(vertical_)),
      columns_(CountAlong(horizontal_)) {}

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

// With a dilation, as many tiles take turns in each stretch of the axis.
int64_t TileGrid::CountAlong(const Axis& axis) const {
  const int64_t stretch = side_ * axis.dilation;
  return axis.target / stretch * axis.dilation +
         std::min(axis.target % stretch, axis.dilation);
}

int64_t TileGrid::StartAlong(const Axis& axis, int64_t index) const {
  if (axis.dilation == 1) return index * side_;
  return index / axis.dilation * axis.dilation * side_ + index % axis.dilation;
}

Patch TileGrid::PatchAt(bool in_source, int64_t plane, int64_t row,
                        int64_t column) const {
  const int64_t height = in_source ? vertical_.source : vertical_.target;
  const int64_t width = in_source ? horizontal_.source : horizontal_.target;
  const int64_t side = in_source ? patch_side_ : side_;
  const Image& image = in_source ? convolution_.source : convolution_.target;
  return {((plane * height + row) * width + column) * image.pixel_bytes,
          CountBefore(0, row, side, vertical_),
          CountBefore(height, row, side, vertical_),
          CountBefore(0, column, side, horizontal_),
          CountBefore(width, column, side, horizontal_)};
}

Patches TileGrid::PatchesOf(const Image& image, int64_t width,
                            const Patch* list, int64_t count) const {
  return {image.data,
          vertical_.dilation * width * image.pixel_bytes,
          horizontal_.dilation * image.pixel_bytes,
          0,
          list,
          count};
}

// Calls `visit(plane, row, column)` with the first pixel of each.
template <typename Visit>
void TileGrid::ForEachTile(Range tiles, Visit visit) const {
  int64_t column = tiles.begin % columns_;
  int64_t row = tiles.begin / columns_ % rows_;
  int64_t plane = tiles.begin / columns_ / rows_;
  for (int64_t left = tiles.size(); left > 0; --left) {
    visit(plane, StartAlong(vertical_, row), StartAlong(horizontal_, column));
    if (++column < columns_) continue;
    column = 0;
    if (++row < rows_) continue;
    row = 0;
    ++plane;
  }
}

Patches TileGrid::Sources(Range tiles, int64_t layer, Patch* list) const {
  const int64_t above = Reach(convolution_, vertical_);
  const int64_t left = Reach(convolution_, horizontal_);
  Patch* next = list;
  ForEachTile(tiles, [&](int64_t plane, int64_t row, int64_t column) {
    if (convolution_.rank == 3) {
      const Axis& axis = convolution_.axes[0];
      const int64_t shift = layer * axis.dilation - axis.before;
      const int64_t position =
          plane % axis.target + (convolution_.transposed ? -shift : shift);
      if (position < 0 || position >= axis.source) {
        *next++ = {};
        return;
      }
      plane = plane / axis.target * axis.source + position;
    }
    *next++ = PatchAt(/*in_source=*/true, plane, row - above, column - left);
  });
  return PatchesOf(convolution_.source, horizontal_.source, list, tiles.size());
}

Patches TileGrid::Targets(Range tiles, Patch* list) const {
  Patch* next = list;
  ForEachTile(tiles, [&](int64_t plane, int64_t row, int64_t column) {
    *next++ = PatchAt(/*in_source=*/false, plane, row, column);
  });
  return PatchesOf(convolution_.target, horizontal_.target, list, tiles.size());
}

void TileGrid::ForEachRun(Range tiles,
                          absl::FunctionRef<void(Range)> visit) const {
  const int64_t height = vertical_.target, width = horizontal_.target;
  Range run = {0, 0};
  auto add = [&](Range pixels) {
    if (pixels.begin != run.end) {
      if (run.size() > 0) visit(run);
      run.begin = pixels.begin;
    }
    run.end = pixels.end;
  };
  auto add_line = [&](int64_t start, Range columns) {
    if (horizontal_.dilation == 1 || columns.size() == columns_) {
      return add({start + columns.begin * side_,
                  start + std::min(columns.end * side_, width)});
    }
    for (int64_t column = columns.begin; column < columns.end; ++column) {
      int64_t at = StartAlong(horizontal_, column);
      for (int64_t i = 0; i < side_ && at < width;
           ++i, at += horizontal_.dilation) {
        add({start + at, start + at + 1});
      }
    }
  };
  for (int64_t band = tiles.begin / columns_; band * columns_ < tiles.end;
       ++band) {
    const int64_t first = band * columns_;
    int64_t row = StartAlong(vertical_, band % rows_);
    for (int64_t i = 0; i < side_ && row < height;
         ++i, row += vertical_.dilation) {
      add_line((band / rows_ * height + row) * width,
               {std::max<int64_t>(tiles.begin - first, 0),
                std::min(tiles.end - first, columns_)});
    }
  }
  visit(run);
}

}  // namespace lithe::core::convolutions
