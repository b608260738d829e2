// The target of a convolution by Winograd's algorithm.
//
// A thread takes a block of tiles and some panels of one group. For each slab
// of the source's channels it transforms the tiles, and adds one product for
// each point. So the transforms never leave its cache. Small weights are
// transformed once for all blocks, and large ones by each block.

#include <algorithm>

#include "runtime/convolutions/blocks.h"
#include "runtime/convolutions/lookahead.h"
#include "runtime/convolutions/winograd.h"
#include "runtime/system/caches.h"

namespace lithe::core::convolutions {
namespace {

// The channels whose terms a tile adds from zero.
constexpr int64_t kSlab = 64;
// Transformed weights are shared if they stay in the last cache.
constexpr int64_t kMaxSharedBytes = 4 << 20;
// A block that transforms its own needs this many tiles to pay for it.
constexpr int64_t kLargeBlockTiles = 80;
// Of a tile's sums for one point.
constexpr int64_t kMaxHeldBytes = 512;

class Winograd {
 public:
  Winograd(Context* context, const Convolution& convolution,
           const Transforms& transforms, const Convolution& definition)
      : context_(context),
        convolution_(convolution),
        definition_(definition),
        kernels_(*convolution.kernels),
        transforms_(transforms),
        grid_(convolution, transforms),
        team_(context, grid_.Cycles()),
        panels_(convolution),
        slabs_(DivideUp(convolution.weights.depth, kSlab)),
        slab_depth_(std::min(convolution.weights.depth, kSlab)),
        weight_stride_(PointStride(slab_depth_ * panels_.vectors() *
                                   kernels_.vector_bytes)) {}

  void Run() {
    const int64_t matrices = panels_.count() * grid_.layers() * slabs_;
    const int64_t bytes = matrices * grid_.points() * weight_stride_;
    const bool shares =
        bytes <= kMaxSharedBytes && grid_.count() > kLargeBlockTiles;
    Plan(shares);
    if (shares) {
      shared_ = static_cast<char*>(Allocate(context_, bytes));
      Team(context_, static_cast<double>(bytes) / 16)
          .Run(matrices, [&](int64_t index, int worker) {
            const int64_t layer = index / slabs_;
            TransformWeights(panels_[layer / grid_.layers()],
                             layer % grid_.layers(), index % slabs_,
                             SharedWeights(index), ScratchOf(worker));
          });
    }
    team_.Run(blocks_ * parts_, [&](int64_t block, int worker) {
      const Range panels = panels_.Part(parts_, block / blocks_);
      if (panels.size() == 0) return;
      ComputeBlock(Share(grid_.count(), blocks_, block % blocks_), panels,
                   ScratchOf(worker));
    });
    if (shares) Release(context_, shared_);
  }

 private:
  void Plan(bool shares) {
    const int64_t row_bytes = panels_.vectors() * kernels_.vector_bytes;
    held_panels_ = std::min(panels_.per_group(), kMaxHeldBytes / row_bytes);
    const int64_t cached = HostCacheSizes().level2 >= 1 << 20 ? 30 : 18;
    const int64_t wanted = shares ? cached : kLargeBlockTiles;
    const int64_t least = DivideUp(grid_.count(), wanted);
    parts_ = std::min(panels_.count(),
                      std::max(shares ? 1 : panels_.count() / held_panels_,
                               DivideUp(team_.workers(), least)));
    blocks_ = team_.EvenBlocks(least * parts_, grid_.count() * parts_) / parts_;
    const int64_t tiles = DivideUp(grid_.count(), blocks_);

    source_step_ =
        RoundUp(slab_depth_ * kernels_.element_bytes, kernels_.vector_bytes);
    source_stride_ = PointStride(tiles * source_step_);
    sum_step_ = held_panels_ * row_bytes;
    sum_stride_ = PointStride(tiles * sum_step_);
    Pieces own;
    own.Add(kSlab * grid_.layer_taps() * kernels_.vector_bytes);
    patches_at_ = own.Add(tiles * int64_t{sizeof(Patch)});
    tables_at_ = own.Add(2 * tiles * int64_t{sizeof(char*)});
    sources_at_ = own.Add(grid_.points() * source_stride_);
    sums_at_ = own.Add(grid_.points() * sum_stride_);
    weights_at_ = own.Add(shares ? 0 : grid_.points() * weight_stride_);
    ReserveScratch(context_, own.bytes());
  }

  char* ScratchOf(int worker) const {
    return static_cast<char*>(Scratch(context_, worker));
  }
  char* SharedWeights(int64_t index) const {
    return shared_ + index * grid_.points() * weight_stride_;
  }
  Range DepthsOf(int64_t slab) const {
    return {slab * kSlab,
            std::min((slab + 1) * kSlab, convolution_.weights.depth)};
  }

  void TransformWeights(const Panel& panel, int64_t layer, int64_t slab,
                        char* to, char* room) const {
    const int64_t vector = kernels_.vector_bytes;
    const WeightBlock all =
        panels_.WeightsOf(panel, grid_.TapsOf(layer), DepthsOf(slab));
    const int64_t row = transforms_.window * vector, square = all.taps * vector;
    // A transposed convolution meets the taps in reverse.
    const Squares squares =
        convolution_.transposed
            ? Squares{room + square - vector, -row, -vector, square}
            : Squares{room, row, vector, square};
    for (int64_t column = 0; column < all.columns; column += kernels_.lanes) {
      WeightBlock block = all;
      block.data += column * all.column_stride;
      block.columns = std::min(kernels_.lanes, all.columns - column);
      kernels_.pack(block, {room, vector, square});
      transforms_.from_weights(squares,
                               {to + column * kernels_.element_bytes,
                                weight_stride_, panel.row_bytes},
                               all.depth, 1);
    }
  }

  void ComputeBlock(Range tiles, Range panels, char* scratch) const {
    char** tables = reinterpret_cast<char**>(scratch + tables_at_);
    for (int64_t i = 0; i < tiles.size(); ++i) {
      tables[i] = scratch + sources_at_ + i * source_step_;
      tables[tiles.size() + i] = scratch + sums_at_ + i * sum_step_;
    }
    bool finite = true;
    for (int64_t first = panels.begin; first < panels.end;) {
      const int64_t end = std::min({first + held_panels_, panels.end,
                                    RoundUp(first + 1, panels_.per_group())});
      finite &= ComputePanels(tiles, {first, end}, scratch);
      first = end;
    }
    if (finite && convolution_.epilogue == nullptr) return;
    const Range columns = panels_.ColumnsOf(panels);
    grid_.ForEachRun(tiles, [&](Range pixels) {
      if (!finite) RepairTarget(definition_, pixels, columns);
      convolution_.Finish(pixels, columns);
    });
  }

  // Returns false if the target may not be finite.
  bool ComputePanels(Range tiles, Range panels, char* scratch) const {
    auto* list = reinterpret_cast<Patch*>(scratch + patches_at_);
    const int64_t channel =
        panels_[panels.begin].group * convolution_.weights.depth;
    Lookahead lookahead;
    if (shared_ != nullptr && convolution_.groups == 1) {
      lookahead.Add(grid_.Targets(tiles, list), transforms_.side);
      const Range next = {tiles.end,
                          std::min(tiles.end + tiles.size(), grid_.count())};
      lookahead.Add(grid_.Sources(next, 0, list), transforms_.side);
      lookahead.Pace(slabs_ * panels.size() * grid_.points());
    }
    for (int64_t layer = 0; layer < grid_.layers(); ++layer) {
      const Patches sources = grid_.Sources(tiles, layer, list);
      for (int64_t slab = 0; slab < slabs_; ++slab) {
        const Range depths = DepthsOf(slab);
        transforms_.from_inputs(
            WithChannels(sources,
                         {channel + depths.begin, channel + depths.end}),
            {scratch + sources_at_, source_stride_, source_step_});
        for (int64_t index = panels.begin; index < panels.end; ++index) {
          const bool is_last = index + 1 == panels.end;
          if (shared_ == nullptr && (!is_last || slab + 1 < slabs_)) {
            lookahead = {};
            lookahead.Add(panels_.WeightsOf(
                              panels_[is_last ? panels.begin : index + 1],
                              grid_.TapsOf(layer), DepthsOf(slab + is_last)),
                          kernels_.element_bytes);
            lookahead.Pace(grid_.points());
          }
          AddProducts(tiles.size(), index, index - panels.begin, layer, slab,
                      scratch, lookahead);
        }
      }
    }
    return transforms_.to_outputs(
        {scratch + sums_at_, sum_stride_, sum_step_},
        WithChannels(grid_.Targets(tiles, list), panels_.ColumnsOf(panels)));
  }

  // For the panel `index`, whose sums are at `place` among those held.
  void AddProducts(int64_t tiles, int64_t index, int64_t place, int64_t layer,
                   int64_t slab, char* scratch, Lookahead& lookahead) const {
    const Panel panel = panels_[index];
    char* weights = scratch + weights_at_;
    if (shared_ != nullptr) {
      weights = SharedWeights((index * grid_.layers() + layer) * slabs_ + slab);
    } else {
      TransformWeights(panel, layer, slab, weights, scratch);
    }
    static constexpr int64_t kFirstRow = 0;
    char* const* tables = reinterpret_cast<char**>(scratch + tables_at_);
    RowProduct product = {
        .a = tables,
        .a_pitch = 0,
        .a_offset = 0,
        .runs = 1,
        .terms = DepthsOf(slab).size(),
        .b = weights,
        .b_rows = &kFirstRow,
        .c = tables + tiles,
        .c_offset = place * panels_.vectors() * kernels_.vector_bytes,
        .adds = layer > 0 || slab > 0,
        .ahead = nullptr};
    const Tiling tiling(kernels_.row_tiles, tiles, panel.vectors);
    for (int64_t point = grid_.points(); point > 0; --point) {
      product.ahead = product.b + weight_stride_;
      lookahead.Step();
      tiling.Multiply(product);
      product.a_offset += source_stride_;
      product.b += weight_stride_;
      product.c_offset += sum_stride_;
    }
  }

  Context* context_;
  const Convolution& convolution_;
  const Convolution& definition_;
  const Kernels& kernels_;
  const Transforms& transforms_;
  TileGrid grid_;
  Team team_;
  Panels panels_;
  int64_t slabs_;
  int64_t slab_depth_;
  // Each `stride` is between points, and each `step` between tiles.
  int64_t weight_stride_;
  int64_t source_stride_ = 0;
  int64_t source_step_ = 0;
  int64_t sum_stride_ = 0;
  int64_t sum_step_ = 0;
  char* shared_ = nullptr;
  // Threads share `blocks_` of tiles times `parts_` of the panels.
  int64_t blocks_ = 0;
  int64_t parts_ = 0;
  // The panels that one transform of the source serves.
  int64_t held_panels_ = 0;
  // Offsets in a thread's scratch, which starts with room to pack weights.
  int64_t patches_at_ = 0;
  int64_t tables_at_ = 0;
  int64_t sources_at_ = 0;
  int64_t sums_at_ = 0;
  int64_t weights_at_ = 0;
};

}  // namespace

void WinogradTarget(Context* context, const Convolution& convolution,
                    const Transforms& transforms,
                    const Convolution& definition) {
  Winograd(context, convolution, transforms, definition).Run();
}

}  // namespace lithe::core::convolutions
