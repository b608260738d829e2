// The change of the scores, or the reweighting: generated functions, and blocks
// of the sides that they read.

#ifndef LITHE_RUNTIME_ATTENTION_STAGE_H_
#define LITHE_RUNTIME_ATTENTION_STAGE_H_

#include <span>

#include "runtime/attention/tile.h"

namespace lithe::core::attention {

class Stage {
 public:
  static Stage Change(const Request& request, Tile& tile, Arena& arena);
  static Stage Reweight(const Request& request, Tile& tile, Arena& arena);

  // These follow the tile, and the block of keys within it.
  void BeginTile();
  void ReadBlock(Span block);
  // Whether it is plain that a whole block has the sides of the one before.
  bool RepeatsBlockBefore(int64_t first_key);

  // `from` is a panel, or with `repeats` one row for every key.
  void Apply(BlockFunction* function, char* from, char* to,
             bool repeats = false);
  // Takes `cotangents` back through the function that was applied to `inputs`.
  void Pull(BlockFunction* function, char* inputs, char* cotangents);
  // After Pull, in the order of the tiles.
  void AddSideCotangents();

 private:
  Stage(const Request& request, Tile& tile, Arena& arena,
        std::span<const Side> sides);

  Block PanelBlock(char* panel) const;
  bool IsSameInAllLanes(const Strided& x) const;
  void Read(size_t index);
  void Draw(const Side& side, const Block& to);

  const Request& request_;
  Tile& tile_;
  const std::span<const Side> sides_;
  Span block_ = {};
  // The input, the sides, two cotangents, and those of the sides.
  Block blocks_[2 * kMaxSides + 3];
  // Room for a number in each lane.
  char* lanes_ = nullptr;
};

}  // namespace lithe::core::attention

#endif  // LITHE_RUNTIME_ATTENTION_STAGE_H_
