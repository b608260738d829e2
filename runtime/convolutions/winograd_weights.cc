// The gradient of the weights by Winograd's algorithm.
//
// A thread takes a part of the tiles, a slab of channels and a panel. It sums
// the outer products of their transforms in its cache, a matrix for each point,
// and transforms those back at the end.

#include <algorithm>
#include <atomic>
#include <bit>

#include "runtime/convolutions/blocks.h"
#include "runtime/convolutions/lookahead.h"
#include "runtime/convolutions/winograd.h"

namespace lithe::core::convolutions {
namespace {

// The tiles whose terms a register tile adds from zero.
constexpr int64_t kBlockTiles = 48;
constexpr int64_t kMaxSlabDepth = 64;
// The channels whose weights are transformed back at a time.
constexpr int64_t kStoredDepth = 16;

// Each part has its own sum, so that small weights keep many threads busy.
// Shapes alone decide, since this orders the additions.
int64_t CountParts(int64_t tiles, int64_t weights) {
  constexpr int64_t kMinPartTiles = 128;
  constexpr int64_t kWantedWeights = 64 * 9 * 32 * 32;
  constexpr int64_t kMaxParts = 64;
  // The blocks of a part are added one by one, so a huge sum gets more parts.
  constexpr int64_t kLongPartTiles = 1 << 14;
  const int64_t wanted =
      std::max(std::min(DivideUp(kWantedWeights, weights), kMaxParts),
               tiles / kLongPartTiles);
  return std::bit_floor<uint64_t>(
      std::clamp<int64_t>(tiles / kMinPartTiles, 1, wanted));
}

class Winograd {
 public:
  Winograd(Context* context, const Convolution& convolution,
           const Transforms& transforms)
      : context_(context),
        convolution_(convolution),
        kernels_(*convolution.kernels),
        transforms_(transforms),
        grid_(convolution, transforms),
        team_(context, grid_.Cycles()),
        panels_(convolution),
        parts_(CountParts(grid_.count(), convolution.weights.taps *
                                             convolution.weights.depth *
                                             convolution.columns())) {}

  bool Run() {
    Plan();
    const int64_t bytes = panels_.packed_bytes();
    char* sums = parts_ == 1
                     ? nullptr
                     : static_cast<char*>(Allocate(context_, parts_ * bytes));
    const int64_t depth = convolution_.weights.depth;
    const int64_t slabs = DivideUp(depth, slab_depth_);
    std::atomic<bool> finite = true;
    team_.Run(parts_ * grid_.layers() * panels_.count() * slabs,
              [&](int64_t block, int worker) {
                const int64_t first = block % slabs * slab_depth_;
                block /= slabs;
                const Panel panel = panels_[block % panels_.count()];
                block /= panels_.count();
                const Task task = {
                    panel,
                    {first, std::min(first + slab_depth_, depth)},
                    block % grid_.layers(),
                    static_cast<char*>(Scratch(context_, worker))};
                const int64_t part = block / grid_.layers();
                AddTiles(task, Share(grid_.count(), parts_, part));
                if (parts_ > 1) {
                  StorePart(task, sums + part * bytes);
                } else if (!StoreWeights(task)) {
                  finite = false;
                }
              });
    if (parts_ == 1) return finite;
    finite = panels_.StoreSum(
        Team(context_, static_cast<double>(parts_ * bytes) / 8), sums, parts_);
    Release(context_, sums);
    return finite;
  }

 private:
  struct Task {
    Panel panel;
    Range depths;
    int64_t layer;
    char* scratch;
  };

  void Plan() {
    const int64_t depth = convolution_.weights.depth;
    const int64_t others = parts_ * grid_.layers() * panels_.count();
    const int64_t slabs = std::max(DivideUp(depth, kMaxSlabDepth),
                                   DivideUp(team_.workers(), others));
    slab_depth_ = RoundUp(DivideUp(depth, slabs), kernels_.lanes);
    const int64_t tiles = std::min(kBlockTiles, grid_.count());
    const int64_t row_bytes = panels_.vectors() * kernels_.vector_bytes;
    source_stride_ = PointStride(tiles * slab_depth_ * kernels_.element_bytes);
    target_stride_ = PointStride(tiles * row_bytes);
    sum_stride_ = PointStride(slab_depth_ * row_bytes);
    Pieces own;
    own.Add(kStoredDepth * grid_.layer_taps() * kernels_.vector_bytes);
    patches_at_ = own.Add(tiles * int64_t{sizeof(Patch)});
    table_at_ = own.Add(tiles * int64_t{sizeof(char*)});
    sources_at_ = own.Add(grid_.points() * source_stride_);
    targets_at_ = own.Add(grid_.points() * target_stride_);
    sums_at_ = own.Add(grid_.points() * sum_stride_);
    ReserveScratch(context_, own.bytes());
  }

  void AddTiles(const Task& task, Range part) const {
    auto* list = reinterpret_cast<Patch*>(task.scratch + patches_at_);
    auto** table = reinterpret_cast<char**>(task.scratch + table_at_);
    const Points sources = {task.scratch + sources_at_, source_stride_,
                            slab_depth_ * kernels_.element_bytes};
    const Points targets = {task.scratch + targets_at_, target_stride_,
                            task.panel.row_bytes};
    for (int64_t i = 0; i < std::min(kBlockTiles, part.size()); ++i) {
      table[i] = sources.data + i * sources.step;
    }
    const int64_t channel = task.panel.group * convolution_.weights.depth;
    const Tiling tiling(kernels_.column_tiles, task.depths.size(),
                        task.panel.vectors);
    const int64_t blocks = DivideUp(part.size(), kBlockTiles);
    for (int64_t block = 0; block < blocks; ++block) {
      const Range share = Share(part.size(), blocks, block);
      const Range tiles = {part.begin + share.begin, part.begin + share.end};
      transforms_.from_inputs(
          WithChannels(
              grid_.Sources(tiles, task.layer, list),
              {channel + task.depths.begin, channel + task.depths.end}),
          sources);
      transforms_.from_outputs(
          WithChannels(grid_.Targets(tiles, list), task.panel.columns),
          targets);
      Lookahead lookahead;
      if (panels_.count() == 1) {
        const Range next = {tiles.end,
                            std::min(tiles.end + tiles.size(), part.end)};
        lookahead.Add(grid_.Sources(next, task.layer, list), transforms_.side);
        lookahead.Add(grid_.Targets(next, list), transforms_.side);
      }
      if (parts_ == 1 && block + 1 == blocks) {
        lookahead.Add(panels_.WeightsOf(task.panel, grid_.TapsOf(task.layer),
                                        task.depths),
                      kernels_.element_bytes);
      }
      lookahead.Pace(grid_.points());
      ColumnProduct product = {.a = table,
                               .a_offset = 0,
                               .terms = tiles.size(),
                               .b = targets.data,
                               .c = task.scratch + sums_at_,
                               .adds = block > 0};
      for (int64_t point = grid_.points(); point > 0; --point) {
        lookahead.Step();
        tiling.Multiply(product);
        product.a_offset += source_stride_;
        product.b += target_stride_;
        product.c += sum_stride_;
      }
    }
  }

  void StorePart(const Task& task, char* sums) const {
    const PackedWeights to = panels_.PackedAt(
        sums, task.panel, grid_.TapsOf(task.layer).begin, task.depths.begin);
    transforms_.to_weights(
        {task.scratch + sums_at_, sum_stride_, task.panel.row_bytes},
        {to.data, transforms_.window * to.tap_stride, to.tap_stride,
         to.depth_stride},
        task.depths.size(), task.panel.vectors);
  }

  // Returns whether they are finite.
  bool StoreWeights(const Task& task) const {
    const int64_t vector = kernels_.vector_bytes;
    const int64_t row_bytes = task.panel.row_bytes;
    const WeightBlock all =
        panels_.WeightsOf(task.panel, grid_.TapsOf(task.layer), task.depths);
    char* room = task.scratch;
    bool finite = true;
    for (int64_t column = 0; column < all.columns; column += kernels_.lanes) {
      for (int64_t depth = 0; depth < all.depth; depth += kStoredDepth) {
        WeightBlock block = all;
        block.data += depth * all.depth_stride + column * all.column_stride;
        block.depth = std::min(kStoredDepth, all.depth - depth);
        block.columns = std::min(kernels_.lanes, all.columns - column);
        transforms_.to_weights(
            {task.scratch + sums_at_ + depth * row_bytes +
                 column * kernels_.element_bytes,
             sum_stride_, row_bytes},
            {room, transforms_.window * vector, vector, all.taps * vector},
            block.depth, 1);
        finite &= kernels_.all_finite(room, block.depth * all.taps);
        kernels_.unpack({room, vector, all.taps * vector}, block);
      }
    }
    return finite;
  }

  Context* context_;
  const Convolution& convolution_;
  const Kernels& kernels_;
  const Transforms& transforms_;
  TileGrid grid_;
  Team team_;
  Panels panels_;
  int64_t parts_;
  int64_t slab_depth_ = 0;
  // Between points.
  int64_t source_stride_ = 0;
  int64_t target_stride_ = 0;
  int64_t sum_stride_ = 0;
  // Offsets in a thread's scratch, which starts with room for packed weights.
  int64_t patches_at_ = 0;
  int64_t table_at_ = 0;
  int64_t sources_at_ = 0;
  int64_t targets_at_ = 0;
  int64_t sums_at_ = 0;
};

}  // namespace

bool WinogradWeights(Context* context, const Convolution& convolution,
                     const Transforms& transforms) {
  return Winograd(context, convolution, transforms).Run();
}

}  // namespace lithe::core::convolutions
