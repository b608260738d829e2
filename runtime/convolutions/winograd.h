// What the passes of Winograd's algorithm share.
//
// It applies to windows that end in 3x3, with no strides or dilations. The last
// two axes form *planes*, which are cut into square *tiles* of the target. A
// third axis is summed over as channels are: each of its taps is a *layer*.

#ifndef LITHE_RUNTIME_CONVOLUTIONS_WINOGRAD_H_
#define LITHE_RUNTIME_CONVOLUTIONS_WINOGRAD_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "runtime/convolutions/convolution.h"

namespace lithe::core::convolutions {

inline constexpr int64_t kLayerTaps = 9;

// The quickest size of tile, or null if the direct algorithm is about as quick.
const Transforms* ChooseWinograd(const Convolution& convolution);

class TileGrid {
 public:
  TileGrid(const Convolution& convolution, const Transforms& transforms);

  int64_t count() const { return planes_ * rows_ * columns_; }
  int64_t points() const { return (side_ + 2) * (side_ + 2); }
  int64_t layers() const { return convolution_.weights.taps / kLayerTaps; }
  // About what the whole pass takes.
  double Cycles() const;

  // These two fill `list`. The patches start at the first channel, and have
  // none.
  Patches Sources(Range tiles, int64_t layer, Patch* list) const;
  Patches Targets(Range tiles, Patch* list) const;

  // Visits the target pixels of the tiles, in as few ranges as it can.
  void ForEachRun(Range tiles, absl::FunctionRef<void(Range)> visit) const;

 private:
  template <typename Visit>
  void ForEachTile(Range tiles, Visit visit) const;

  const Convolution& convolution_;
  const Axis& vertical_;
  const Axis& horizontal_;
  int64_t side_;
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
