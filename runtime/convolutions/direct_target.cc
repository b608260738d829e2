// The target of a convolution, as the product of its windows, which are read
// where they lie, and a packed copy of the weights.

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "runtime/convolutions/blocks.h"
#include "runtime/convolutions/windows.h"

namespace lithe::core::convolutions {
namespace {

constexpr int64_t kBlockRows = 144;
// A tile adds at most this many terms from zero, which bounds their error.
constexpr int64_t kMaxTerms = 288;

class Direct {
 public:
  Direct(Context* context, const Convolution& convolution)
      : context_(context),
        convolution_(convolution),
        kernels_(*convolution.kernels),
        team_(context, DirectCycles(convolution)),
        panels_(convolution),
        windows_(convolution, kBlockRows) {}

  void Run() {
    Pieces own;
    own.Add(windows_.table_bytes());
    spare_rows_at_ = own.Add(windows_.pixels() * int64_t{sizeof(char*)});
    spare_at_ =
        own.Add(windows_.pixels() * panels_.vectors() * kernels_.vector_bytes);
    ReserveScratch(context_, own.bytes());
    weights_ = static_cast<char*>(
        Allocate(context_, panels_.packed_bytes() + windows_.zero_bytes()));
    zeros_ = weights_ + panels_.packed_bytes();
    std::memset(zeros_, 0, windows_.zero_bytes());
    PackWeights();

    const int64_t pixels = convolution_.target.pixels;
    const int64_t least = DivideUp(pixels, windows_.pixels());
    const int64_t parts =
        std::min(panels_.count(), DivideUp(team_.blocks(), least));
    const int64_t blocks =
        team_.EvenBlocks(least * parts, pixels * parts) / parts;
    team_.Run(blocks * parts, [&](int64_t block, int worker) {
      // A thread keeps to its own weights, if there are parts.
      const Range panels = panels_.Part(parts, block / blocks);
      if (panels.size() == 0) return;
      ComputeBlock(Share(pixels, blocks, block % blocks), panels,
                   static_cast<char*>(Scratch(context_, worker)));
    });
    Release(context_, weights_);
  }

 private:
  void PackWeights() {
    const Range taps = {0, convolution_.weights.taps};
    const Team team(context_, static_cast<double>(panels_.packed_bytes()) / 8);
    panels_.ForEachPiece(team, [&](const Panel& panel, Range depths) {
      const PackedWeights to =
          panels_.PackedAt(weights_, panel, 0, depths.begin);
      kernels_.pack(panels_.WeightsOf(panel, taps, depths), to);
      // The definition multiplies weights by the padding of the input, but not
      // by outputs that do not exist.
      for (int64_t tap = 0; convolution_.transposed && tap < taps.end; ++tap) {
        if (!kernels_.all_finite(to.data + tap * to.tap_stride,
                                 depths.size() * panel.vectors)) {
          needs_repair_ = true;
        }
      }
    });
  }

  void ComputeBlock(Range pixels, Range panels, char* scratch) const {
    const Range columns = panels_.ColumnsOf(panels);
    if (windows_.has_gaps()) Clear(pixels, columns);
    Lookahead lookahead;
    bool is_first = true;
    for (int64_t phase = 0; phase < windows_.phases(); ++phase) {
      const WindowTable table = windows_.List(pixels, phase, scratch, zeros_);
      if (table.rows == 0) continue;
      if (std::exchange(is_first, false)) {
        windows_.LookAhead(table, pixels, lookahead);
        lookahead.Pace(
            panels.size() *
            DivideUp(pixels.size(),
                     kernels_.row_tiles.most_rows[panels_.vectors() - 1]));
      }
      for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
        ComputePanel(table, panels_[panel], scratch, lookahead);
      }
    }
    if (needs_repair_) RepairTarget(convolution_, pixels, columns);
    convolution_.Finish(pixels, columns);
  }

  void Clear(Range pixels, Range columns) const {
    const Image& target = convolution_.target;
    for (int64_t pixel = pixels.begin; pixel < pixels.end; ++pixel) {
      std::memset(target.data + pixel * target.pixel_bytes +
                      columns.begin * kernels_.element_bytes,
                  0, columns.size() * kernels_.element_bytes);
    }
  }

  void ComputePanel(const WindowTable& table, const Panel& panel, char* scratch,
                    Lookahead& lookahead) const {
    const int64_t offset = panel.columns.begin * kernels_.element_bytes;
    const int64_t bytes = panel.columns.size() * kernels_.element_bytes;
    if (bytes == panel.row_bytes) {
      return Multiply(table, panel, table.targets, offset, lookahead);
    }
    // Tiles store whole vectors.
    char** rows = reinterpret_cast<char**>(scratch + spare_rows_at_);
    for (int64_t i = 0; i < table.rows; ++i) {
      rows[i] = scratch + spare_at_ + i * panel.row_bytes;
    }
    Multiply(table, panel, rows, 0, lookahead);
    kernels_.unpack_rows(rows[0], table.rows, bytes, table.targets, offset);
  }

  void Multiply(const WindowTable& table, const Panel& panel, char* const* c,
                int64_t c_offset, Lookahead& lookahead) const {
    const int64_t terms = windows_.run_terms();
    const int64_t term_step = DivideUp(terms, DivideUp(terms, kMaxTerms));
    const int64_t run_step =
        DivideUp(table.runs,
                 DivideUp(table.runs, std::max<int64_t>(kMaxTerms / terms, 1)));
    const char* weights = panels_.PackedAt(weights_, panel, 0, 0).data;
    const Tiling tiling(kernels_.row_tiles, table.rows, panel.vectors);
    for (int64_t run = 0; run < table.runs; run += run_step) {
      for (int64_t term = 0; term < terms; term += term_step) {
        RowProduct product = {
            .a = table.sources + run * table.pitch,
            .a_pitch = table.pitch,
            .a_offset = (panel.group * terms + term) * kernels_.element_bytes,
            .runs = std::min(run_step, table.runs - run),
            .terms = std::min(term_step, terms - term),
            .b = weights + term * panel.row_bytes,
            .b_rows = table.weight_rows + run,
            .c = c,
            .c_offset = c_offset,
            .adds = run > 0 || term > 0,
            .ahead = nullptr};
        product.ahead =
            product.b + (product.b_rows[product.runs - 1] + product.terms) *
                            panel.row_bytes;
        tiling.Multiply(product, lookahead);
      }
    }
  }

  Context* context_;
  const Convolution& convolution_;
  const Kernels& kernels_;
  Team team_;
  Panels panels_;
  Windows windows_;
  char* weights_ = nullptr;
  char* zeros_ = nullptr;
  std::atomic<bool> needs_repair_ = false;
  // Offsets in a thread's scratch, which starts with the table.
  int64_t spare_rows_at_ = 0;
  int64_t spare_at_ = 0;
};

}  // namespace

void DirectTarget(Context* context, const Convolution& convolution) {
  Direct(context, convolution).Run();
}

}  // namespace lithe::core::convolutions
