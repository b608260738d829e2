// The gradient of the weights by Winograd's algorithm.
//
// A thread takes a part of the tiles, a slab of channels and a few panels. It
// sums the outer products of their transforms in its cache, a matrix for each
// point, and transforms those back at the end.

#include <algorithm>
#include <atomic>
#include <bit>
#include <utility>

#include "runtime/convolutions/blocks.h"
#include "runtime/convolutions/lookahead.h"
#include "runtime/convolutions/winograd.h"

namespace lithe::core::convolutions {
namespace {

// The tiles whose terms a register tile adds from zero.
constexpr int64_t kBlockTiles = 48;
constexpr int64_t kMaxSlabDepth = 64;
// The columns that one transform of the source serves.
constexpr int64_t kMaxHeldBytes = 256;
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
    if (parts_ > 1)
      sums_ = static_cast<char*>(Allocate(context_, parts_ * bytes));
    std::atomic<bool> finite = true;
    team_.Run(parts_ * grid_.layers() * convolution_.groups * strips_ * slabs_,
              [&](int64_t block, int worker) {
                if (!RunTask(TaskAt(block, worker))) finite = false;
              });
    if (parts_ == 1) return finite;
    finite = panels_.StoreSum(
        Team(context_, static_cast<double>(parts_ * bytes) / 8), sums_, parts_);
    Release(context_, sums_);
    return finite;
  }

 private:
  struct Task {
    Range depths;
    // Of one group.
    Range panels;
    int64_t layer;
    int64_t part;
    char* scratch;
  };

  void Plan() {
    const int64_t depth = convolution_.weights.depth;
    const int64_t row_bytes = panels_.vectors() * kernels_.vector_bytes;
    const int64_t others = parts_ * grid_.layers() * convolution_.groups;
    const int64_t slabs = DivideUp(depth, kMaxSlabDepth);
    strips_ =
        std::clamp(DivideUp(team_.workers(), others * slabs),
                   DivideUp(panels_.per_group(), kMaxHeldBytes / row_bytes),
                   panels_.per_group());
    slab_depth_ = RoundUp(
        DivideUp(depth,
                 std::max(slabs, DivideUp(team_.workers(), others * strips_))),
        kernels_.lanes);
    slabs_ = DivideUp(depth, slab_depth_);

    const int64_t tiles = std::min(kBlockTiles, grid_.count());
    source_stride_ = PointStride(tiles * slab_depth_ * kernels_.element_bytes);
    target_stride_ = PointStride(tiles * row_bytes);
    sum_stride_ = PointStride(slab_depth_ * row_bytes);
    Pieces own;
    own.Add(kStoredDepth * grid_.layer_taps() * kernels_.vector_bytes);
    patches_at_ = own.Add(tiles * int64_t{sizeof(Patch)});
    table_at_ = own.Add(tiles * int64_t{sizeof(char*)});
    sources_at_ = own.Add(grid_.points() * source_stride_);
    targets_at_ = own.Add(grid_.points() * target_stride_);
    sums_at_ = own.Add(DivideUp(panels_.per_group(), strips_) * grid_.points() *
                       sum_stride_);
    ReserveScratch(context_, own.bytes());
  }

  Task TaskAt(int64_t block, int worker) const {
    auto take = [&](int64_t count) {
      return std::exchange(block, block / count) % count;
    };
    const int64_t depth = take(slabs_) * slab_depth_;
    const Range strip = Share(panels_.per_group(), strips_, take(strips_));
    const int64_t first = take(convolution_.groups) * panels_.per_group();
    const int64_t layer = take(grid_.layers());
    return {{depth, std::min(depth + slab_depth_, convolution_.weights.depth)},
            {first + strip.begin, first + strip.end},
            layer,
            block,
            static_cast<char*>(Scratch(context_, worker))};
  }

  Points SumsOf(const Task& task, int64_t panel) const {
    return {task.scratch + sums_at_ +
                (panel - task.panels.begin) * grid_.points() * sum_stride_,
            sum_stride_, panels_[panel].row_bytes};
  }

  // Returns false if it stored a weight that is not finite.
  bool RunTask(const Task& task) const {
    const Range part = Share(grid_.count(), parts_, task.part);
    const int64_t blocks = DivideUp(part.size(), kBlockTiles);
    for (int64_t block = 0; block < blocks; ++block) {
      const Range share = Share(part.size(), blocks, block);
      AddTiles(task, {part.begin + share.begin, part.begin + share.end}, part);
    }
    bool finite = true;
    for (int64_t panel = task.panels.begin; panel < task.panels.end; ++panel) {
      if (parts_ > 1) {
        StorePart(task, panels_[panel], SumsOf(task, panel));
      } else {
        finite &= StoreWeights(task, panels_[panel], SumsOf(task, panel));
      }
    }
    return finite;
  }

  void AddTiles(const Task& task, Range tiles, Range part) const {
    auto* list = reinterpret_cast<Patch*>(task.scratch + patches_at_);
    auto** table = reinterpret_cast<char**>(task.scratch + table_at_);
    const Points sources = {task.scratch + sources_at_, source_stride_,
                            slab_depth_ * kernels_.element_bytes};
    for (int64_t i = 0; i < tiles.size(); ++i) {
      table[i] = sources.data + i * sources.step;
    }
    const int64_t channel =
        panels_[task.panels.begin].group * convolution_.weights.depth;
    transforms_.from_inputs(
        WithChannels(grid_.Sources(tiles, task.layer, list),
                     {channel + task.depths.begin, channel + task.depths.end}),
        sources);

    Lookahead lookahead;
    if (task.panels.size() == panels_.count()) {
      const Range next = {tiles.end,
                          std::min(tiles.end + tiles.size(), part.end)};
      lookahead.Add(grid_.Sources(next, task.layer, list), transforms_.side);
      lookahead.Add(grid_.Targets(next, list), transforms_.side);
    }
    if (parts_ == 1 && tiles.end == part.end) {
      WeightBlock weights = panels_.WeightsOf(
          panels_[task.panels.begin], grid_.TapsOf(task.layer), task.depths);
      weights.columns = panels_.ColumnsOf(task.panels).size();
      lookahead.Add(weights, kernels_.element_bytes);
    }
    lookahead.Pace(task.panels.size() * grid_.points());

    const Patches patches = grid_.Targets(tiles, list);
    for (int64_t index = task.panels.begin; index < task.panels.end; ++index) {
      const Panel panel = panels_[index];
      const Points targets = {task.scratch + targets_at_, target_stride_,
                              panel.row_bytes};
      transforms_.from_outputs(WithChannels(patches, panel.columns), targets);
      const Tiling tiling(kernels_.column_tiles, task.depths.size(),
                          panel.vectors);
      ColumnProduct product = {.a = table,
                               .a_offset = 0,
                               .terms = tiles.size(),
                               .b = targets.data,
                               .b_step = targets.step,
                               .c = SumsOf(task, index).data,
                               .adds = tiles.begin > part.begin};
      for (int64_t point = grid_.points(); point > 0; --point) {
        lookahead.Step();
        tiling.Multiply(product);
        product.a_offset += source_stride_;
        product.b += target_stride_;
        product.c += sum_stride_;
      }
    }
  }

  void StorePart(const Task& task, const Panel& panel,
                 const Points& sums) const {
    const PackedWeights to =
        panels_.PackedAt(sums_ + task.part * panels_.packed_bytes(), panel,
                         grid_.TapsOf(task.layer).begin, task.depths.begin);
    transforms_.to_weights(sums,
                           {to.data, transforms_.window * to.tap_stride,
                            to.tap_stride, to.depth_stride},
                           task.depths.size(), panel.vectors);
  }

  // Returns whether they are finite.
  bool StoreWeights(const Task& task, const Panel& panel,
                    const Points& sums) const {
    const int64_t vector = kernels_.vector_bytes;
    const WeightBlock all =
        panels_.WeightsOf(panel, grid_.TapsOf(task.layer), task.depths);
    char* room = task.scratch;
    bool finite = true;
    for (int64_t column = 0; column < all.columns; column += kernels_.lanes) {
      for (int64_t depth = 0; depth < all.depth; depth += kStoredDepth) {
        WeightBlock block = all;
        block.data += depth * all.depth_stride + column * all.column_stride;
        block.depth = std::min(kStoredDepth, all.depth - depth);
        block.columns = std::min(kernels_.lanes, all.columns - column);
        transforms_.to_weights(
            {sums.data + depth * sums.step + column * kernels_.element_bytes,
             sums.point_stride, sums.step},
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
  // Of all parts, if there are several.
  char* sums_ = nullptr;
  // The panels of a group are cut into strips, and its channels into slabs.
  int64_t strips_ = 0;
  int64_t slabs_ = 0;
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
