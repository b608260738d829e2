// kernel.sort_indices. A radix sort, so the size of the table matters only
// through the number of digits.

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "runtime/call/call.h"
#include "runtime/routines/routines.h"

namespace lithe::core::routines {
namespace {

// Fewer indices do not repay the counters of a digit.
constexpr int64_t kMinRadixCount = 48;
// The places that one pass writes to should all stay in L1 or L2.
constexpr int kMaxDigitBits = 11;

struct Entries {
  uint64_t* keys;
  int64_t* order;
};

void InsertionSort(Entries entries, int64_t count) {
  for (int64_t next = 1; next < count; ++next) {
    for (int64_t i = next; i > 0 && entries.keys[i - 1] > entries.keys[i];
         --i) {
      std::swap(entries.keys[i - 1], entries.keys[i]);
      std::swap(entries.order[i - 1], entries.order[i]);
    }
  }
}

// Moves the entries that `key_at` and `order_at` give to `to`, by one digit.
template <typename KeyAt, typename OrderAt>
void SortByDigit(KeyAt key_at, OrderAt order_at, int64_t count, int shift,
                 int bits, Entries to) {
  int64_t places[1 << kMaxDigitBits];
  const uint64_t mask = (uint64_t{1} << bits) - 1;
  std::fill_n(places, mask + 1, 0);
  for (int64_t i = 0; i < count; ++i) ++places[key_at(i) >> shift & mask];
  std::exclusive_scan(places, places + mask + 1, places, int64_t{0});
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t key = key_at(i);
    const int64_t place = places[key >> shift & mask]++;
    to.keys[place] = key;
    to.order[place] = order_at(i);
  }
}

template <typename Index>
void Sort(Context* context, const Index* indices, int64_t count,
          Entries result) {
  auto key_at = [indices](int64_t i) {
    return static_cast<uint64_t>(int64_t{indices[i]});
  };
  uint64_t differences = 0;
  bool falls = false;
  for (int64_t i = 1; i < count; ++i) {
    differences |= key_at(i - 1) ^ key_at(i);
    falls |= key_at(i - 1) > key_at(i);
  }
  if (!falls || count < kMinRadixCount) {
    for (int64_t i = 0; i < count; ++i) result.keys[i] = key_at(i);
    std::iota(result.order, result.order + count, int64_t{0});
    if (falls) InsertionSort(result, count);
    return;
  }

  const int key_bits = static_cast<int>(std::bit_width(differences));
  const int passes = (key_bits + kMaxDigitBits - 1) / kMaxDigitBits;
  const int bits = (key_bits + passes - 1) / passes;
  void* block = nullptr;
  Entries to = result;
  Entries from = {};
  if (passes > 1) {
    block = Allocate(context, 2 * count * int64_t{sizeof(int64_t)});
    from = {static_cast<uint64_t*>(block),
            static_cast<int64_t*>(block) + count};
    if (passes % 2 == 0) std::swap(from, to);
  }
  SortByDigit(key_at, [](int64_t i) { return i; }, count, 0, bits, to);
  for (int pass = 1; pass < passes; ++pass) {
    std::swap(from, to);
    SortByDigit([from](int64_t i) { return from.keys[i]; },
                [from](int64_t i) { return from.order[i]; }, count, pass * bits,
                bits, to);
  }
  Release(context, block);
}

}  // namespace

void SortIndices(Context* context, const RoutineCall& call) {
  const View* indices = call.operands;
  const Entries result = {static_cast<uint64_t*>(call.results[0].data),
                          static_cast<int64_t*>(call.results[1].data)};
  const int64_t count = indices->dims[0];
  if (indices->element == Element::kI32) {
    Sort(context, static_cast<const int32_t*>(indices->data), count, result);
  } else {
    Sort(context, static_cast<const int64_t*>(indices->data), count, result);
  }
}

}  // namespace lithe::core::routines
