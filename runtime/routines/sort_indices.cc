// kernel.sort_indices. A radix sort, so the size of the table matters only
// through the number of digits. Threads deal many indices into buckets by their
// highest digit, and then sort each bucket within their cache.

#include <algorithm>
#include <atomic>
#include <bit>
#include <numeric>
#include <utility>

#include "runtime/call/call.h"
#include "runtime/call/ranges.h"
#include "runtime/routines/routines.h"

namespace lithe::core::routines {
namespace {

// Fewer indices do not repay the counters of a digit.
constexpr int64_t kMinRadixCount = 48;
// The places that one pass writes to should all stay in L1 or L2.
constexpr int kMaxDigitBits = 11;
// Fewer indices are one bucket.
constexpr int64_t kMinDealtCount = 16 << 10;
constexpr int kBucketSizeBits = 12;
constexpr int64_t kCyclesPerPass = 3;

uint64_t LowBits(int count) {
  return count == 0 ? 0 : ~uint64_t{0} >> (64 - count);
}

int BitWidth(uint64_t bits) { return static_cast<int>(std::bit_width(bits)); }

// While it is sorted, an index is one word, its *entry*: its position, and
// above that the bits of its key that are not common to all, if those fit.
struct Keys {
  uint64_t At(int64_t position) const {
    return static_cast<uint64_t>(
        is_wide ? static_cast<const int64_t*>(data)[position]
                : static_cast<const int32_t*>(data)[position]);
  }
  uint64_t EntryAt(int64_t position) const {
    return (fit ? At(position) << position_bits : 0) | position;
  }
  uint64_t PositionOf(uint64_t entry) const {
    return entry & ~(~uint64_t{0} << position_bits);
  }
  uint64_t Of(uint64_t entry) const {
    return fit ? common | entry >> position_bits
               : At(static_cast<int64_t>(entry));
  }

  const void* data;
  bool is_wide;
  int position_bits;
  bool fit = true;
  uint64_t common = 0;
};

// The results. Until the end they hold entries, by turns.
struct Arrays {
  uint64_t* keys;
  uint64_t* order;
};

void InsertionSort(const Keys keys, uint64_t* entries, int64_t count) {
  for (int64_t next = 1; next < count; ++next) {
    for (int64_t i = next;
         i > 0 && keys.Of(entries[i - 1]) > keys.Of(entries[i]); --i) {
      std::swap(entries[i - 1], entries[i]);
    }
  }
}

// The two halves of a pass, for items from `begin` to `end`. They take several
// items at a time: where loads may not pass stores to unknown places, as on
// many virtual machines, each would otherwise wait for the one before.
constexpr int kGroup = 8;

template <typename DigitAt>
void Count(DigitAt digit_at, int64_t begin, int64_t end, int64_t* counts) {
  for (; begin + kGroup <= end; begin += kGroup) {
    uint64_t digits[kGroup];
    for (int i = 0; i < kGroup; ++i) digits[i] = digit_at(begin + i);
    for (uint64_t digit : digits) ++counts[digit];
  }
  for (; begin < end; ++begin) ++counts[digit_at(begin)];
}

// If `to` is not in the cache, each place requests the line `kAhead` after it.
template <int kAhead = 0, typename DigitAt, typename EntryAt>
void Deal(DigitAt digit_at, EntryAt entry_at, int64_t begin, int64_t end,
          int64_t* places, uint64_t* to) {
  for (; begin + kGroup <= end; begin += kGroup) {
    uint64_t where[kGroup];
    uint64_t entries[kGroup];
    for (int i = 0; i < kGroup; ++i) {
      where[i] = digit_at(begin + i);
      entries[i] = entry_at(begin + i);
    }
    for (uint64_t& digit : where) digit = places[digit]++;
    for (int i = 0; i < kGroup; ++i) to[where[i]] = entries[i];
    if constexpr (kAhead > 0) {
      for (uint64_t place : where) __builtin_prefetch(to + place + kAhead, 1);
    }
  }
  for (; begin < end; ++begin) to[places[digit_at(begin)]++] = entry_at(begin);
}

void SortByDigit(const Keys keys, const uint64_t* from, int64_t count,
                 int shift, int bits, uint64_t* to) {
  int64_t places[1 << kMaxDigitBits];
  const uint64_t mask = LowBits(bits);
  const auto pass = [&](auto digit_at) {
    std::fill_n(places, mask + 1, 0);
    Count(digit_at, 0, count, places);
    std::exclusive_scan(places, places + mask + 1, places, int64_t{0});
    Deal(digit_at, [from](int64_t i) { return from[i]; }, 0, count, places, to);
  };
  if (keys.fit) {
    shift += keys.position_bits;
    pass([=](int64_t i) { return from[i] >> shift & mask; });
  } else {
    pass([=](int64_t i) { return keys.Of(from[i]) >> shift & mask; });
  }
}

// Takes entries in `order` whose keys differ only in the lowest `key_bits`.
void SortBucket(const Keys keys, int key_bits, Arrays bucket, int64_t count) {
  uint64_t* entries = bucket.order;
  if (count < kMinRadixCount) {
    InsertionSort(keys, entries, count);
  } else if (key_bits > 0) {
    const int most = std::min(kMaxDigitBits, BitWidth(count) + 1);
    const int passes = (key_bits + most - 1) / most;
    const int bits = (key_bits + passes - 1) / passes;
    uint64_t* spare = bucket.keys;
    // Its lines reach the cache much sooner in order than at random.
    std::fill_n(spare, count, 0);
    for (int shift = 0; shift < key_bits; shift += bits) {
      SortByDigit(keys, entries, count, shift, bits, spare);
      std::swap(entries, spare);
    }
  }
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t entry = entries[i];
    bucket.keys[i] = keys.Of(entry);
    bucket.order[i] = keys.PositionOf(entry);
  }
}

// For keys of which there are about as many kinds as indices: one pass.
void SortByCounting(Context* context, const Keys keys, int key_bits,
                    Arrays results, int64_t count) {
  const uint64_t mask = LowBits(key_bits);
  auto* places = static_cast<int64_t*>(
      Allocate(context, int64_t{sizeof(int64_t)} << key_bits));
  const auto digit_at = [=](int64_t i) { return keys.At(i) & mask; };
  std::fill_n(places, mask + 1, 0);
  Count(digit_at, 0, count, places);
  std::exclusive_scan(places, places + mask + 1, places, int64_t{0});
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t key = keys.At(i);
    const int64_t place = places[key & mask]++;
    results.keys[place] = key;
    results.order[place] = i;
  }
  Release(context, places);
}

void SortInBuckets(Context* context, const Keys& keys, int key_bits,
                   Arrays results, int64_t count) {
  const int bits =
      std::min(key_bits, std::clamp(BitWidth(count) - kBucketSizeBits, 5, 10));
  const int64_t buckets = int64_t{1} << bits;
  const int64_t parts = std::min<int64_t>(
      WorkerCount(context), count * kCyclesPerPass / (kMinParallelCost / 2));
  // For each part and bucket: its count, then where its next entry goes.
  auto* places = static_cast<int64_t*>(
      Allocate(context, parts * buckets * int64_t{sizeof(int64_t)}));
  const auto digit_at = [keys, shift = key_bits - bits, mask = LowBits(bits)](
                            int64_t i) { return keys.At(i) >> shift & mask; };
  const auto start = [&](int64_t part) { return count * part / parts; };
  ParallelFor(context, parts, [&](int64_t part, int) {
    std::fill_n(places + part * buckets, buckets, 0);
    Count(digit_at, start(part), start(part + 1), places + part * buckets);
  });
  for (int64_t bucket = 0, next = 0; bucket < buckets; ++bucket) {
    for (int64_t part = 0; part < parts; ++part) {
      next += std::exchange(places[part * buckets + bucket], next);
    }
  }
  ParallelFor(context, parts, [&](int64_t part, int) {
    Deal<24>(
        digit_at, [keys](int64_t i) { return keys.EntryAt(i); }, start(part),
        start(part + 1), places + part * buckets, results.order);
  });
  const int64_t* ends = places + (parts - 1) * buckets;
  ParallelFor(context, buckets, [&](int64_t bucket, int) {
    const int64_t begin = bucket == 0 ? 0 : ends[bucket - 1];
    SortBucket(keys, key_bits - bits,
               {results.keys + begin, results.order + begin},
               ends[bucket] - begin);
  });
  Release(context, places);
}

}  // namespace

void SortIndices(Context* context, const RoutineCall& call) {
  const int64_t count = call.operands->dims[0];
  if (count == 0) return;
  const Arrays results = {static_cast<uint64_t*>(call.results[0].data),
                          static_cast<uint64_t*>(call.results[1].data)};
  Keys keys = {call.operands->data, call.operands->element == Element::kI64,
               BitWidth(count)};
  std::atomic<uint64_t> all_differences = 0;
  std::atomic<bool> any_falls = false;
  ParallelRanges(context, count - 1, 1, [&, keys](int64_t begin, int64_t end) {
    uint64_t differences = 0;
    bool falls = false;
    for (int64_t i = begin; i < end; ++i) {
      differences |= keys.At(i) ^ keys.At(i + 1);
      falls |= keys.At(i) > keys.At(i + 1);
    }
    all_differences |= differences;
    if (falls) any_falls = true;
  });
  if (!any_falls) {
    return ParallelRanges(context, count, 1, [=](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) results.keys[i] = keys.At(i);
      std::iota(results.order + begin, results.order + end, begin);
    });
  }
  const int key_bits = BitWidth(all_differences);
  keys.fit = key_bits + keys.position_bits <= 64;
  keys.common = keys.At(0) & ~LowBits(key_bits);
  if (count >= kMinDealtCount) {
    return SortInBuckets(context, keys, key_bits, results, count);
  }
  if (key_bits <= keys.position_bits) {
    return SortByCounting(context, keys, key_bits, results, count);
  }
  for (int64_t i = 0; i < count; ++i) results.order[i] = keys.EntryAt(i);
  SortBucket(keys, key_bits, results, count);
}

}  // namespace lithe::core::routines
