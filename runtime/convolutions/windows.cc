#include "runtime/convolutions/windows.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <numeric>

#include "runtime/convolutions/blocks.h"

namespace lithe::core::convolutions {
namespace {

constexpr int64_t kOutside = -1;
// From this many channels, one tap is a run long enough.
constexpr int64_t kManyChannels = 32;
constexpr int64_t kMaxTableBytes = 512 << 10;
// A table grows with the phases, up to so many, so that each has enough rows.
constexpr int64_t kMaxSharingPhases = 16;
// With more lines than a cache holds, and less work for each, tiles wait.
constexpr double kCachedLines = 1 << 14;
constexpr double kCyclesPerLine = 48;
constexpr int64_t kLeastRepeatedImages = 3;
constexpr size_t kMaxEdges = 32;

// The part of a run that is not padding, and where it was copied.
struct Edge {
  char* to;
  const char* from;
  int64_t bytes;
};

// The taps of one phase on one axis.
struct Taps {
  int64_t first;
  int64_t count;
  // From the source of one to that of the next.
  int64_t source_step;
};

// The pixels of a phase on one axis, from some position on.
struct Walk {
  int64_t target;
  int64_t target_step;
  // Of the first tap.
  int64_t source;
  int64_t source_step;
};

// Replaces each of the first `count` values by `times` values, in place.
template <typename Child>
void Expand(int64_t* values, int64_t count, int64_t times, Child child) {
  for (int64_t i = count; i-- > 0;) {
    const int64_t parent = values[i];
    for (int64_t j = 0; j < times; ++j)
      values[i * times + j] = child(parent, j);
  }
}

}  // namespace

class Windows::Lister {
 public:
  Lister(const Windows& windows, int64_t phase, char* memory, const char* zeros)
      : windows_(windows),
        convolution_(windows.convolution_),
        last_(convolution_.rank - 1),
        zeros_(zeros),
        lines_(reinterpret_cast<int64_t*>(memory + windows.lines_at_)),
        copies_(memory + windows.copies_at_),
        table_{
            .rows = 0,
            .runs = 1,
            .sources = reinterpret_cast<const char**>(memory),
            .pitch = windows.pixels_,
            .targets = reinterpret_cast<char**>(memory + windows.targets_at_),
            .weight_rows =
                reinterpret_cast<int64_t*>(memory + windows.weight_rows_at_)} {
    table_.weight_rows[0] = 0;
    for (int i = 0; i <= last_; ++i) {
      const Axis& axis = convolution_.axes[i];
      const int64_t step = windows.tap_steps_[i];
      const int64_t phases = std::min(step, axis.window);
      Taps& taps = taps_[i];
      taps.first = phase % phases;
      phase /= phases;
      taps.count = i == last_ && windows.joins_taps_
                       ? 1
                       : DivideUp(axis.window - taps.first, step);
      taps.source_step = convolution_.transposed
                             ? -(axis.dilation / (axis.stride / step))
                             : axis.dilation;
      Expand(table_.weight_rows, table_.runs, taps.count,
             [&](int64_t row, int64_t j) {
               return row * axis.window +
                      (taps.first + j * step) * convolution_.weights.depth;
             });
      table_.runs *= taps.count;
    }
  }

  WindowTable List(Range pixels) {
    convolution_.target.splits ? ListRagged(pixels) : ListDense(pixels);
    return table_;
  }

 private:
  Walk WalkFrom(int64_t target, const Axis& axis, const Taps& taps) const {
    if (!convolution_.transposed) {
      return {target, 1, target * axis.stride - axis.before, axis.stride};
    }
    const int64_t reach = target + axis.before - taps.first * axis.dilation;
    const int64_t source =
        reach > 0 ? DivideUp(reach, axis.stride) : reach / axis.stride;
    return {target + source * axis.stride - reach, axis.stride, source, 1};
  }

  void ListRagged(Range pixels) {
    const int64_t* splits = convolution_.target.splits;
    int64_t row =
        std::upper_bound(splits, splits + convolution_.images, pixels.begin) -
        splits - 1;
    for (; row < convolution_.images && splits[row] < pixels.end; ++row) {
      lines_[0] = convolution_.source.splits[row];
      ListLine(convolution_.LastAxis(row), splits[row], pixels, 1);
    }
  }

  // Short lines take longer to list than to multiply. So of several whole
  // images only the first is listed, and the others repeat it.
  void ListDense(Range pixels) {
    int64_t area = 1;
    for (int i = 0; i <= last_; ++i) area *= convolution_.axes[i].target;
    if (pixels.size() < kLeastRepeatedImages * area) return ListLines(pixels);
    const int64_t first = RoundUp(pixels.begin, area);
    ListLines({pixels.begin, first});
    const int64_t row = table_.rows;
    char* const copies = copies_;
    edge_count_ = 0;
    ListLines({first, first + area});
    const int64_t repeats =
        edge_count_ <= kMaxEdges ? (pixels.end - first) / area - 1 : 0;
    Repeat({row, table_.rows}, copies, area, repeats);
    ListLines({first + (1 + repeats) * area, pixels.end});
  }

  // `rows` are the latest, and their edges were copied from `copies` on.
  void Repeat(Range rows, char* copies, int64_t area, int64_t repeats) {
    int64_t source_bytes = convolution_.source.pixel_bytes;
    for (int i = 0; i <= last_; ++i)
      source_bytes *= convolution_.axes[i].source;
    const int64_t copy_bytes = copies_ - copies, height = rows.size();
    const auto repeat = [&](auto* entry, int64_t step) {
      auto pointer = *entry;
      for (int64_t i = 0; i < repeats; ++i)
        *(entry += height) = pointer += step;
    };
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      repeat(table_.targets + row, area * convolution_.target.pixel_bytes);
      for (int64_t run = 0; run < table_.runs; ++run) {
        const char** entry = table_.sources + run * table_.pitch + row;
        const bool is_copy = std::greater_equal<>()(*entry, copies) &&
                             std::less<>()(*entry, copies_);
        repeat(entry, *entry == zeros_ ? 0
                      : is_copy        ? copy_bytes
                                       : source_bytes);
      }
    }
    std::memset(copies_, 0, repeats * copy_bytes);
    for (size_t i = 0; repeats > 0 && i < edge_count_; ++i) {
      auto [to, from, bytes] = edges_[i];
      for (int64_t left = repeats; left > 0; --left) {
        std::memcpy(to += copy_bytes, from += source_bytes, bytes);
      }
    }
    copies_ += repeats * copy_bytes;
    table_.rows += repeats * height;
  }

  void ListLines(Range pixels) {
    const Axis& axis = convolution_.axes[last_];
    for (int64_t line = pixels.begin / axis.target;
         line * axis.target < pixels.end; ++line) {
      const int64_t count = FindSourceLines(line);
      if (count > 0) ListLine(axis, line * axis.target, pixels, count);
    }
  }

  // Notes the first pixel of each line that the windows of a target line meet,
  // and returns how many there are: none if the line is of another phase.
  int64_t FindSourceLines(int64_t line) {
    int64_t positions[kMaxInternalRank];
    for (int i = last_; i-- > 0;) {
      positions[i] = line % convolution_.axes[i].target;
      line /= convolution_.axes[i].target;
    }
    int64_t count = 1;
    const int64_t width = convolution_.axes[last_].source;
    lines_[0] = line * width;
    for (int i = 0; i < last_; ++i) {
      const Axis& axis = convolution_.axes[i];
      const Walk walk = WalkFrom(positions[i], axis, taps_[i]);
      if (walk.target != positions[i]) return 0;
      Expand(lines_, count, taps_[i].count, [&](int64_t outer, int64_t j) {
        const int64_t source = walk.source + j * taps_[i].source_step;
        return outer == kOutside || source < 0 || source >= axis.source
                   ? kOutside
                   : outer * axis.source + source * width;
      });
      count *= taps_[i].count;
    }
    return count;
  }

  // Adds those `pixels` that are in the target line from pixel `start`.
  void ListLine(const Axis& axis, int64_t start, Range pixels, int64_t lines) {
    const Taps& taps = taps_[last_];
    const Walk walk =
        WalkFrom(std::max<int64_t>(pixels.begin - start, 0), axis, taps);
    const int64_t end = std::min(pixels.end - start, axis.target);
    if (walk.target >= end) return;
    const int64_t count = DivideUp(end - walk.target, walk.target_step);
    const Image target = convolution_.target;
    char** targets = table_.targets + table_.rows;
    for (int64_t i = 0; i < count; ++i) {
      targets[i] = target.data + (start + walk.target + i * walk.target_step) *
                                     target.pixel_bytes;
    }
    const char** sources = table_.sources + table_.rows;
    for (int64_t line = 0; line < lines; ++line) {
      for (int64_t tap = 0; tap < taps.count; ++tap, sources += table_.pitch) {
        if (lines_[line] == kOutside) {
          std::fill_n(sources, count, zeros_);
        } else {
          ListRuns(axis, lines_[line], walk.source + tap * taps.source_step,
                   walk.source_step, count, sources);
        }
      }
    }
    table_.rows += count;
  }

  // Lists runs that start at every `step`-th position of one source line.
  void ListRuns(const Axis& axis, int64_t start, int64_t position, int64_t step,
                int64_t count, const char** sources) {
    const int64_t pixel_bytes = convolution_.source.pixel_bytes;
    const char* line = convolution_.source.data + start * pixel_bytes;
    const int64_t length = windows_.joins_taps_ ? axis.window : 1;
    auto at_edge = [&](int64_t i) {
      const int64_t first = position + i * step;
      const int64_t from = std::max<int64_t>(first, 0);
      const int64_t to = std::min(first + length, axis.source);
      if (to - from == length) return false;
      sources[i] = zeros_;
      if (from >= to) return true;
      std::memset(copies_, 0, length * pixel_bytes);
      const Edge edge = {copies_ + (from - first) * pixel_bytes,
                         line + from * pixel_bytes, (to - from) * pixel_bytes};
      std::memcpy(edge.to, edge.from, edge.bytes);
      edges_[edge_count_++ % kMaxEdges] = edge;
      sources[i] = copies_;
      copies_ += length * pixel_bytes;
      return true;
    };
    int64_t begin = 0;
    while (begin < count && at_edge(begin)) ++begin;
    while (begin < count && at_edge(count - 1)) --count;
    for (int64_t i = begin; i < count; ++i) {
      sources[i] = line + (position + i * step) * pixel_bytes;
    }
  }

  const Windows& windows_;
  const Convolution& convolution_;
  int last_;
  const char* zeros_;
  int64_t* lines_;
  // Room for the runs that are partly padding.
  char* copies_;
  WindowTable table_;
  Taps taps_[kMaxInternalRank];
  // The latest copies, if they are no more than fit.
  Edge edges_[kMaxEdges];
  size_t edge_count_ = 0;
};

Windows::Windows(const Convolution& convolution, int64_t rows)
    : convolution_(convolution) {
  const Axis& last = convolution.axes[convolution.rank - 1];
  const int64_t depth = convolution.weights.depth;
  joins_taps_ = !convolution.transposed && convolution.groups == 1 &&
                last.dilation == 1 && depth < kManyChannels;
  run_terms_ = joins_taps_ ? last.window * depth : depth;
  for (int i = 0; i < convolution.rank; ++i) {
    const Axis& axis = convolution.axes[i];
    const int64_t stride = convolution.transposed ? axis.stride : 1;
    tap_steps_[i] = stride / std::gcd(stride, axis.dilation);
    const int64_t phases = std::min(tap_steps_[i], axis.window);
    phases_ *= phases;
    has_gaps_ |= phases < stride;
    most_runs_ *= DivideUp(axis.window, tap_steps_[i]);
  }
  if (joins_taps_) most_runs_ /= last.window;

  auto lines = [](const Image& image) {
    return static_cast<double>(image.pixels * image.pixel_bytes) / kLineBytes;
  };
  const double all_lines =
      lines(convolution.source) + lines(convolution.target);
  waits_for_memory_ = all_lines > kCachedLines &&
                      DirectCycles(convolution) < kCyclesPerLine * all_lines;

  constexpr int64_t kEntry = sizeof(char*);
  const int64_t copy_bytes =
      joins_taps_ ? run_terms_ * convolution.kernels->element_bytes : 0;
  const int64_t fitting = kMaxTableBytes / (most_runs_ * (kEntry + copy_bytes));
  pixels_ = std::min(rows * std::min(phases_, kMaxSharingPhases),
                     std::max<int64_t>(fitting, kMaxTileRows));
  pixels_ = std::min(pixels_, convolution.target.pixels);
  Pieces pieces;
  pieces.Add(most_runs_ * pixels_ * kEntry);
  targets_at_ = pieces.Add(pixels_ * kEntry);
  weight_rows_at_ = pieces.Add(most_runs_ * kEntry);
  lines_at_ = pieces.Add(most_runs_ * kEntry);
  copies_at_ = pieces.Add(most_runs_ * pixels_ * copy_bytes);
  table_bytes_ = pieces.bytes();
}

int64_t Windows::zero_bytes() const {
  return convolution_.groups * run_terms_ * convolution_.kernels->element_bytes;
}

void Windows::LookAhead(const WindowTable& table, Range pixels,
                        Lookahead& lookahead) const {
  if (!waits_for_memory_) return;
  const Image& source = convolution_.source;
  const Image& target = convolution_.target;
  lookahead.Add(
      target.data + pixels.end * target.pixel_bytes,
      std::min(pixels.size(), target.pixels - pixels.end) * target.pixel_bytes);
  const int64_t step = convolution_.transposed
                           ? 1
                           : convolution_.axes[convolution_.rank - 1].stride;
  const int64_t all = source.pixels * source.pixel_bytes;
  const int64_t bytes =
      std::min(table.rows * step, source.pixels) * source.pixel_bytes;
  int64_t latest = -bytes;
  for (int64_t run = 0; run < table.runs; ++run) {
    const int64_t offset =
        std::bit_cast<int64_t>(
            table.sources[run * table.pitch + table.rows - 1]) -
        std::bit_cast<int64_t>(source.data);
    // Padding is elsewhere, and the runs of one line are close together.
    if (offset < 0 || offset >= all || std::abs(offset - latest) < bytes)
      continue;
    lookahead.Add(source.data + offset, std::min(bytes, all - offset));
    latest = offset;
  }
}

WindowTable Windows::List(Range pixels, int64_t phase, char* memory,
                          const char* zeros) const {
  return Lister(*this, phase, memory, zeros).List(pixels);
}

}  // namespace lithe::core::convolutions
