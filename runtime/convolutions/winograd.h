// What the passes of Winograd's algorithm share.
//
// It applies to windows that end in 3x3 or 5x5, with no strides. The last two
// axes form *planes*, which are cut into square *tiles* of the target. The
// pixels of a tile are a dilation apart. A third axis is summed over as
// channels are: each of its taps is a *layer*.

#ifndef LITHE_RUNTIME_CONVOLUTIONS_WINOGRAD_H_
#define LITHE_RUNTIME_CONVOLUTIONS_WINOGRAD_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "runtime/convolutions/convolution.h"

namespace lithe::core::convolutions {

// The quickest size of tile, or null if the direct algorithm is about as quick.
const Transforms* ChooseWinograd(const Convolution& convolution);

class TileGrid {
 public:
  TileGrid(const Convolution& convolution, const Transforms& transforms);

  int64_t count() const { return planes_ * rows_ * columns_; }
  int64_t points() const { return patch_side_ * patch_side_; }
  int64_t layer_taps() const { return vertical_.window * horizontal_.window; }
  int64_t layers() const { return convolution_.weights.taps / layer_taps(); }
  Range TapsOf(int64_t layer) const {
    return {layer * layer_taps(), (layer + 1) * layer_taps()};
  }
  // About what the whole pass takes.
  double Cycles() const;

  // These two fill `list`. The patches start at the first channel, and have
  // none.
  Patches Sources(Range tiles, int64_t layer, Patch* list) const;
  Patches Targets(Range tiles, Patch* list) const;

  // Visits the target pixels of the tiles, in ranges.
  void ForEachRun(Range tiles, absl::FunctionRef<void(Range)> visit) const;

 private:
  template <typename Visit>
  void ForEachTile(Range tiles, Visit visit) const;
  // Of tiles along an axis: how many there are, and where one starts.
  int64_t CountAlong(const Axis& axis) const;
  int64_t StartAlong(const Axis& axis, int64_t index) const;
  Patch PatchAt(bool in_source, int64_t plane, int64_t row,
                int64_t column) const;
  Patches PatchesOf(const Image& image, int64_t width, const Patch* list,
                    int64_t count) const;

  const Convolution& convolution_;
  const Axis& vertical_;
  const Axis& horizontal_;
  int64_t side_;
  // Of the sources that a tile meets.
  int64_t patch_side_;
  int64_t planes_;
  // Of tiles, in one plane.
  int64_t rows_;
  int64_t columns_;
};

// The channels of `patches` from `first` on.
inline Patches WithChannels(Patches patches, Range channels) {
  patches.image += channels.begin * sizeof(float);
  patches.channels = channels.size();
  return patches;
}

// The distance between the matrices of two points. A power of two would put all
// the points of a tile in one set of the cache.
inline int64_t PointStride(int64_t bytes) { return RoundUp(bytes, 128) + 64; }

}  // namespace lithe::core::convolutions

#endif  // LITHE_RUNTIME_CONVOLUTIONS_WINOGRAD_H_
