// The reference-counted memory of one thread of one call.
//
// A two-level segregated fit over large mappings: allocation and release take
// constant time, and free neighbours merge at once, except that a few small
// blocks are set aside whole for the next request. The untouched end of a
// mapping is the largest free block and so the last choice, which keeps the
// resident size near the peak that is live. Mappings outlast the call, since
// the first touch of a page costs as much as a small kernel. The part of them
// that has been used is claimed in the ledger, and is on offer between calls.

#ifndef LITHE_RUNTIME_MEMORY_HEAP_H_
#define LITHE_RUNTIME_MEMORY_HEAP_H_

#include <chrono>
#include <cstdint>
#include <vector>

#include "runtime/system/ledger.h"

namespace lithe::core {

class Heap final : private SpareMemory {
 public:
  Heap() = default;
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  ~Heap();

  // Starts a call that may hold `budget` bytes. See guarded_memory.h.
  void Begin(int64_t budget, bool guarded) {
    budget_ = budget;
    guarded_ = guarded;
    other_memory_ = {};
  }
  // Frees every block, whatever its count.
  void End() {
    if (on_offer()) {
      // The call took nothing, and there is nothing to shrink.
      if (peak_bytes_ <= kKeptForEver) return;
      Withdraw();
    }
    if (live_bytes_ != 0) FreeEverything();
    if (aside_count_ != 0) MergeAside();
    if (peak_bytes_ > kKeptForEver) ShrinkIfOversized();
    if (claimed_bytes_ > kNeverOffered) Offer();
  }
  // Returns the free ends of the mappings to the system.
  void Trim();

  // A block with one reference, aligned to 64, or null. Its first `children`
  // words are blocks or null, and are released with it; the caller sets them.
  void* Allocate(int64_t bytes, int children = 0);
  static void Retain(void* block) {
    if (block != nullptr) ++HeaderOf(block)->references;
  }
  void Release(void* block) {
    if (block != nullptr && --HeaderOf(block)->references == 0) Free(block);
  }
  static bool IsUnique(void* block) { return HeaderOf(block)->references == 1; }

  // Counts memory that the call holds elsewhere, if the budget allows it.
  bool Charge(int64_t bytes) {
    if (bytes > available()) return false;
    budget_ -= bytes;
    return true;
  }
  // Whether the budget has room for a block of `bytes`.
  bool Affords(int64_t bytes) const { return SpanOf(bytes) <= available(); }
  int64_t available() const { return budget_ - live_bytes_; }
  int64_t live_bytes() const { return live_bytes_; }
  bool guarded() const { return guarded_; }
  OtherMemory& other_memory() { return other_memory_; }

 private:
  // Lies just before its block.
  struct Header {
    int64_t span;           // The distance to the next header.
    int64_t previous_span;  // 0 for the first of a mapping.
    int64_t references;     // 0 for a free block.
    int32_t children;
    bool is_last;
  };
  // Also chains the live blocks of a guarded heap, where `span` is exact.
  struct Links {
    Header* next;
    Header* previous;
  };
  struct Mapping {
    char* start;
    int64_t bytes;
    int64_t claimed = 0;  // From the start.
  };

  static constexpr int kClassBits = 4;  // 16 classes for each power of two.
  static constexpr int kGroups = 64;
  static constexpr int kAsideSpans = 64;  // In units of 64 bytes.
  static constexpr int kMaxAside = 32;
  static constexpr int64_t kKeptForEver = int64_t{64} << 20;
  static constexpr int64_t kNeverOffered = int64_t{16} << 20;

  static Header* HeaderOf(void* block) {
    return static_cast<Header*>(block) - 1;
  }
  static int64_t SpanOf(int64_t bytes) {
    return (bytes + int64_t{sizeof(Header)} + 63) & ~int64_t{63};
  }
  static Header* At(void* base, int64_t offset);
  static int ClassOf(int64_t span);
  static void Link(Header* header, Header*& list, int64_t links_offset);
  static void Unlink(Header* header, Header*& list, int64_t links_offset);

  Header* TakeFree(int64_t span);
  void AddFree(Header* header);
  void RemoveFree(Header* header);
  void AddWhole(const Mapping& mapping);
  bool Grow(int64_t span);
  bool Claim(const Header* header, int64_t span);
  void Unclaim(Mapping& mapping, int64_t kept);
  void GiveBack() override;
  Header* Carve(int64_t span);
  Header* AllocateGuarded(int64_t bytes);
  void FreeGuarded(Header* header);
  void Free(void* block);
  void Merge(Header* header);
  Header* TakeAside(int64_t lines);
  void MergeAside();
  void FreeEverything();
  void ShrinkIfOversized();
  void UnmapUnused();

  int64_t budget_ = 0;
  int64_t live_bytes_ = 0;
  bool guarded_ = false;
  // Bits for the groups of classes, and the classes, that have a free block.
  uint64_t free_groups_ = 0;
  int64_t recent_peak_bytes_ = 0;
  int64_t peak_bytes_ = 0;
  // Lists by span of the blocks set aside, and a bit for each that was used.
  int aside_count_ = 0;
  uint64_t aside_spans_ = 0;
  Header* aside_[kAsideSpans] = {};
  uint16_t free_classes_[kGroups] = {};
  Header* free_lists_[kGroups << kClassBits] = {};
  Header* guarded_blocks_ = nullptr;
  std::vector<Mapping> mappings_;
  int64_t claimed_bytes_ = 0;
  OtherMemory other_memory_;
  int small_calls_ = 0;
  std::chrono::steady_clock::time_point last_large_call_;
};

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_MEMORY_HEAP_H_
