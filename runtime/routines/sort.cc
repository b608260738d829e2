#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>

#include "runtime/call/call.h"
#include "runtime/call/views.h"
#include "runtime/routines/routines.h"

namespace lithe::core::routines {
namespace {

constexpr int64_t kCostPerElement = 50;
// From this length on, a pass for each byte costs less than comparing.
constexpr int64_t kMinRadixLength = 1024;
// Rows differ in length, so spare blocks even the threads out.
constexpr int64_t kBlocksPerWorker = 8;

// A *line* is the elements that are sorted together: one column of one row.
class Lines {
 public:
  explicit Lines(const RoutineCall& call) {
    const ShapeView shape = ShapeOf(call.operands[0]);
    const int64_t axis = call.parameters[0];
    step_ = internal::Count(shape.subspan(axis + 1));
    if (call.operand_count == 2) {
      rows_ = internal::Count(shape.first(axis));
      longest_ = shape[axis];
      return;
    }
    splits_ = static_cast<const int64_t*>(call.operands[2].data);
    rows_ = call.operands[2].dims[0] - 1;
    for (int64_t row = 0; row < rows_; ++row) {
      longest_ = std::max(longest_, Start(row + 1) - Start(row));
    }
  }

  int64_t count() const { return rows_ * step_; }
  int64_t longest() const { return longest_; }
  // From one element of a line to the next.
  int64_t step() const { return step_; }
  int64_t First(int64_t line) const {
    return Start(line / step_) * step_ + line % step_;
  }
  int64_t Length(int64_t line) const {
    return Start(line / step_ + 1) - Start(line / step_);
  }

 private:
  int64_t Start(int64_t row) const {
    return splits_ ? splits_[row] : row * longest_;
  }

  const int64_t* splits_ = nullptr;
  int64_t rows_ = 0;
  int64_t longest_ = 0;
  int64_t step_ = 0;
};

template <typename Key>
struct Keyed {
  Key key;
  int64_t place;
};

// An unsigned number that is ordered as the key is.
template <typename Key>
uint64_t RankOf(Key key) {
  if constexpr (std::is_floating_point_v<Key>) {
    using Bits = std::conditional_t<sizeof(Key) == 4, uint32_t, uint64_t>;
    constexpr Bits kSign = Bits{1} << (8 * sizeof(Key) - 1);
    const auto bits = std::bit_cast<Bits>(key + Key{0});  // -0 becomes 0.
    return bits & kSign ? ~bits : bits | kSign;
  } else {
    return static_cast<uint64_t>(key) -
           static_cast<uint64_t>(std::numeric_limits<Key>::min());
  }
}

// Stable. Bytes in which all keys agree take no pass.
template <typename Key>
void RadixSort(Keyed<Key>* entries, int64_t count, Keyed<Key>* spare,
               bool descending) {
  uint64_t varying = 0;
  for (int64_t i = 0; i < count; ++i) {
    varying |= RankOf(entries[i].key) ^ RankOf(entries[0].key);
  }
  Keyed<Key>* from = entries;
  for (int shift = 0; shift < 64; shift += 8) {
    if ((varying >> shift & 255) == 0) continue;
    auto digit = [&](int64_t i) {
      return (RankOf(from[i].key) >> shift & 255) ^ (descending ? 255 : 0);
    };
    int64_t starts[256] = {};
    for (int64_t i = 0; i < count; ++i) ++starts[digit(i)];
    std::exclusive_scan(starts, starts + 256, starts, int64_t{0});
    for (int64_t i = 0; i < count; ++i) spare[starts[digit(i)]++] = from[i];
    std::swap(from, spare);
  }
  if (from != entries) std::copy_n(from, count, entries);
}

// The entries that a line needs.
int64_t RoomFor(int64_t length) {
  return length < kMinRadixLength ? length : 2 * length;
}

// Fills `entries` with a line in order. Breaking ties by place is stable. NaNs
// are set apart, so that keys compare plainly.
template <typename Key, typename Before>
void Order(const Key* keys, int64_t first, int64_t length, int64_t step,
           Before before, Keyed<Key>* entries) {
  Keyed<Key>* const end = entries + length;
  Keyed<Key>* numbers_end = entries;
  Keyed<Key>* nans = end;
  for (int64_t i = 0, place = first; i < length; ++i, place += step) {
    *(std::isnan(keys[place]) ? --nans : numbers_end++) = {keys[place], place};
  }
  std::reverse(nans, end);
  const bool descending = before(Key{1}, Key{0});
  if (length >= kMinRadixLength) {
    RadixSort(entries, nans - entries, end, descending);
  } else {
    std::sort(entries, nans, [&](const Keyed<Key>& a, const Keyed<Key>& b) {
      return a.key == b.key ? a.place < b.place : before(a.key, b.key);
    });
  }
  if (descending) std::rotate(entries, nans, end);
}

template <typename Key>
void SortLine(const RoutineCall& call, const Lines& lines, int64_t line,
              Keyed<Key>* entries) {
  const auto* keys = static_cast<const Key*>(call.operands[0].data);
  const int64_t first = lines.First(line);
  const int64_t length = lines.Length(line);
  const int64_t step = lines.step();
  if (call.parameters[1] != 0) {
    Order(keys, first, length, step, std::greater<Key>(), entries);
  } else {
    Order(keys, first, length, step, std::less<Key>(), entries);
  }
  VisitComputed(call.operands[1].element, [&]<typename T>(T) {
    const T* from = static_cast<const T*>(call.operands[1].data);
    T* to = static_cast<T*>(call.results[0].data) + first;
    for (int64_t i = 0; i < length; ++i) to[i * step] = from[entries[i].place];
  });
}

}  // namespace

void Sort(Context* context, const RoutineCall& call) {
  const int64_t count = internal::Count(ShapeOf(call.operands[0]));
  if (count == 0) return;
  const Lines lines(call);
  // The bound by the longest line keeps all workers' lines within `count`.
  const int64_t blocks = std::max<int64_t>(
      1, std::min({count / lines.longest(),
                   count / (kMinParallelCost / kCostPerElement),
                   WorkerCount(context) * kBlocksPerWorker}));
  const int64_t workers = std::min<int64_t>(WorkerCount(context), blocks);
  const int64_t room = RoomFor(lines.longest());
  VisitComputed(call.operands[0].element, [&]<typename Key>(Key) {
    auto* entries = static_cast<Keyed<Key>*>(
        Allocate(context, workers * room * sizeof(Keyed<Key>)));
    ParallelFor(context, blocks, [&](int64_t block, int worker) {
      const int64_t end = lines.count() * (block + 1) / blocks;
      for (int64_t line = lines.count() * block / blocks; line < end; ++line) {
        SortLine(call, lines, line, entries + worker * room);
      }
    });
    Release(context, entries);
  });
}

}  // namespace lithe::core::routines
