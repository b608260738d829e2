// The gradient of the weights: a sum over the pixels of the outer product of a
// window, which is read where it lies, and the target.

#include <algorithm>
#include <bit>
#include <cstring>

#include "runtime/convolutions/blocks.h"
#include "runtime/convolutions/windows.h"

namespace lithe::core::convolutions {
namespace {

// A tile adds this many terms from zero.
constexpr int64_t kBlockRows = 144;
// A window of so few terms reads the target too seldom to repay a copy.
constexpr int64_t kFewTerms = 32;

// The pixels are cut into parts with a sum each, so that small weights keep
// many threads busy. Shapes alone decide, since this orders the additions.
int64_t CountParts(int64_t pixels, int64_t units, int64_t bytes) {
  constexpr int64_t kMinPartPixels = 512;
  constexpr int64_t kWantedUnits = 128;
  constexpr int64_t kMaxSmallParts = 64;
  constexpr int64_t kCachedBytes = 2 << 20;
  // The blocks of a part are added one by one, so a huge sum gets more parts.
  constexpr int64_t kLongPartPixels = 1 << 16;
  const int64_t wanted =
      std::max({DivideUp(kWantedUnits, units),
                std::min(kCachedBytes / bytes, kMaxSmallParts),
                pixels / kLongPartPixels});
  return std::bit_floor<uint64_t>(
      std::clamp<int64_t>(pixels / kMinPartPixels, 1, wanted));
}

class Direct {
 public:
  Direct(Context* context, const Convolution& convolution)
      : context_(context),
        convolution_(convolution),
        kernels_(*convolution.kernels),
        panels_(convolution),
        windows_(convolution, kBlockRows) {}

  void Run() {
    // A *unit* is the weights of one run in one panel.
    const int64_t units = panels_.count() * windows_.most_runs();
    const int64_t pixels = convolution_.target.pixels;
    const int64_t bytes = panels_.packed_bytes();
    const int64_t parts = CountParts(pixels, units, bytes);
    ReserveScratch(context_, windows_.table_bytes() +
                                 windows_.pixels() * panels_.vectors() *
                                     kernels_.vector_bytes);
    char* sums = static_cast<char*>(
        Allocate(context_, parts * bytes + windows_.zero_bytes()));
    zeros_ = sums + parts * bytes;
    std::memset(zeros_, 0, windows_.zero_bytes());

    const Team team(context_, DirectCycles(convolution_));
    const int64_t shares = std::min(units, DivideUp(team.blocks(), parts));
    team.Run(parts * shares, [&](int64_t block, int worker) {
      const int64_t part = block / shares;
      AddPart(Share(pixels, parts, part), Share(units, shares, block % shares),
              sums + part * bytes,
              static_cast<char*>(Scratch(context_, worker)));
    });
    panels_.StoreSum(Team(context_, static_cast<double>(parts * bytes) / 8),
                     sums, parts);
    Release(context_, sums);
  }

 private:
  struct Rows {
    const char* first;
    int64_t step;
  };

  void AddPart(Range part, Range units, char* sums, char* scratch) const {
    const int64_t blocks = DivideUp(part.size(), windows_.pixels());
    const int64_t runs = windows_.most_runs();
    for (int64_t block = 0; block < blocks; ++block) {
      const Range share = Share(part.size(), blocks, block);
      const Range pixels = {part.begin + share.begin, part.begin + share.end};
      const WindowTable table = windows_.List(pixels, 0, scratch, zeros_);
      Lookahead lookahead;
      windows_.LookAhead(table, pixels, lookahead);
      lookahead.Pace(
          units.size() *
          DivideUp(windows_.run_terms(),
                   kernels_.column_tiles.most_rows[panels_.vectors() - 1]));
      for (int64_t index = units.begin / runs; index * runs < units.end;
           ++index) {
        const Panel panel = panels_[index];
        const Tiling tiling(kernels_.column_tiles, windows_.run_terms(),
                            panel.vectors);
        char* panel_sums = panels_.PackedAt(sums, panel, 0, 0).data;
        const Rows rows =
            TargetRows(pixels, panel, scratch + windows_.table_bytes());
        ColumnProduct product = {
            .a = nullptr,
            .a_offset =
                panel.group * windows_.run_terms() * kernels_.element_bytes,
            .terms = table.rows,
            .b = rows.first,
            .b_step = rows.step,
            .c = nullptr,
            .adds = block > 0};
        const int64_t end = std::min(units.end - index * runs, runs);
        for (int64_t run = std::max<int64_t>(units.begin - index * runs, 0);
             run < end; ++run) {
          product.a = table.sources + run * table.pitch;
          product.c = panel_sums + table.weight_rows[run] * panel.row_bytes;
          tiling.Multiply(product, lookahead);
        }
      }
    }
  }

  Rows TargetRows(Range pixels, const Panel& panel, char* room) const {
    const Image& target = convolution_.target;
    const int64_t bytes = panel.columns.size() * kernels_.element_bytes;
    const char* first = target.data + pixels.begin * target.pixel_bytes +
                        panel.columns.begin * kernels_.element_bytes;
    const WeightBlock& weights = convolution_.weights;
    if (bytes == panel.row_bytes &&
        (bytes == target.pixel_bytes ||
         weights.taps * weights.depth <= kFewTerms)) {
      return {first, target.pixel_bytes};
    }
    kernels_.pack_rows(first, target.pixel_bytes, pixels.size(), bytes, room);
    return {room, panel.row_bytes};
  }

  Context* context_;
  const Convolution& convolution_;
  const Kernels& kernels_;
  Panels panels_;
  Windows windows_;
  char* zeros_ = nullptr;
};

}  // namespace

void DirectWeights(Context* context, const Convolution& convolution) {
  Direct(context, convolution).Run();
}

}  // namespace lithe::core::convolutions
