// How the work of a convolution is cut: into panels of columns, register tiles
// and blocks for threads. No such cut changes the order of a sum.

#ifndef LITHE_RUNTIME_CONVOLUTIONS_BLOCKS_H_
#define LITHE_RUNTIME_CONVOLUTIONS_BLOCKS_H_

#include <algorithm>
#include <cstdint>

#include "runtime/call/call.h"
#include "runtime/convolutions/convolution.h"
#include "runtime/convolutions/lookahead.h"

namespace lithe::core::convolutions {

// One of `parts` even parts of [0, count).
inline Range Share(int64_t count, int64_t parts, int64_t part) {
  const int64_t each = count / parts, extra = count % parts;
  return {part * each + std::min(part, extra),
          (part + 1) * each + std::min(part + 1, extra)};
}

// The threads that work of about `cycles` is worth.
class Team {
 public:
  Team(Context* context, double cycles)
      : context_(context),
        workers_(static_cast<int64_t>(std::clamp<double>(
            2 * cycles / kMinParallelCost, 1, WorkerCount(context)))) {}

  int64_t workers() const { return workers_; }
  // Enough blocks to even out the threads' speeds.
  int64_t blocks() const { return workers_ == 1 ? 1 : 4 * workers_; }
  // At least `least` blocks and at most `most`, which the threads share evenly.
  int64_t EvenBlocks(int64_t least, int64_t most) const {
    return std::min(RoundUp(least, workers_), most);
  }

  void Run(int64_t blocks,
           absl::FunctionRef<void(int64_t block, int worker)> body) const {
    if (workers_ > 1) return ParallelFor(context_, blocks, body);
    for (int64_t block = 0; block < blocks; ++block) body(block, 0);
  }

 private:
  Context* context_;
  int64_t workers_;
};

// About what the direct algorithm takes.
double DirectCycles(const Convolution& convolution);

// Hands out the pieces of one block of memory, each on lines of its own.
class Pieces {
 public:
  // Returns the offset of the piece.
  int64_t Add(int64_t bytes) {
    const int64_t offset = bytes_;
    bytes_ += RoundUp(bytes, kLineBytes);
    return offset;
  }
  int64_t bytes() const { return bytes_; }

 private:
  int64_t bytes_ = 0;
};

// The columns of one group that a register tile spans.
struct Panel {
  int64_t group;
  // Among those of all groups.
  Range columns;
  int64_t vectors;
  int64_t row_bytes;
  // The `row_bytes` of the panels before it.
  int64_t bytes_before;
};

class Panels {
 public:
  explicit Panels(const Convolution& convolution);

  int64_t count() const { return convolution_.groups * per_group_; }
  int64_t per_group() const { return per_group_; }
  // Of the widest.
  int64_t vectors() const { return vectors_; }
  // The `row_bytes` of all.
  int64_t bytes() const { return convolution_.groups * group_bytes_; }
  Panel operator[](int64_t index) const;

  // One of `parts` runs of panels, whose columns suit an epilogue. It may be
  // empty.
  Range Part(int64_t parts, int64_t part) const;
  Range ColumnsOf(Range panels) const;

  // The part of the weights for some taps and depths of a panel.
  WeightBlock WeightsOf(const Panel& panel, Range taps, Range depths) const;
  // Its place in a copy of all: `[taps, depth, columns]` for each panel.
  PackedWeights PackedAt(char* all, const Panel& panel, int64_t tap,
                         int64_t depth) const;
  int64_t packed_bytes() const {
    return convolution_.weights.taps * convolution_.weights.depth * bytes();
  }

  // Shares out a pass over such a copy.
  void ForEachPiece(
      const Team& team,
      absl::FunctionRef<void(const Panel&, Range depths)> body) const;

  // Adds `parts` adjacent copies, and stores the sum as the weights. Returns
  // whether it is finite.
  bool StoreSum(const Team& team, char* copies, int64_t parts) const;

 private:
  const Convolution& convolution_;
  int64_t per_group_;
  int64_t vectors_;
  int64_t group_bytes_;
};

// Covers `rows` with tiles whose heights differ by at most one.
template <typename Product>
class Tiling {
 public:
  Tiling(const Tiles<Product>& tiles, int64_t rows, int64_t vectors) {
    const int64_t count = DivideUp(rows, tiles.most_rows[vectors - 1]);
    height_ = DivideUp(rows, count);
    low_count_ = count * height_ - rows;
    high_count_ = count - low_count_;
    high_ = &tiles.functions[vectors - 1][height_ - 1];
  }

  int64_t count() const { return high_count_ + low_count_; }

  void Multiply(Product& product) const {
    high_[0](product, 0, high_count_);
    if (low_count_ > 0) high_[-1](product, high_count_ * height_, low_count_);
  }

  // The same, with a step of the lookahead before each tile.
  void Multiply(Product& product, Lookahead& lookahead) const {
    if (lookahead.empty()) return Multiply(product);
    for (int64_t tile = 0, row = 0; tile < count(); ++tile) {
      const int64_t lower = tile < high_count_ ? 0 : 1;
      lookahead.Step();
      high_[-lower](product, row, 1);
      row += height_ - lower;
    }
  }

 private:
  typename Tiles<Product>::Function* const* high_;
  int64_t high_count_;
  int64_t low_count_;
  int64_t height_;
};

}  // namespace lithe::core::convolutions

#endif  // LITHE_RUNTIME_CONVOLUTIONS_BLOCKS_H_
