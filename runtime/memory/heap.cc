#include "runtime/memory/heap.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "runtime/memory/guarded_memory.h"
#include "runtime/system/system.h"

namespace lithe::core {
namespace {

constexpr int64_t kSmallestMapping = int64_t{256} << 20;
constexpr int64_t kClaimStep = int64_t{1} << 20;
constexpr int64_t kLargeSpan = 64 << 10;
// Where the first header of a mapping goes, so that its block is aligned.
constexpr int64_t kFirstHeader = 32;
// Where the links of a header are: in a free block, or before a guarded one.
constexpr int64_t kFreeLinks = 32;
constexpr int64_t kGuardedLinks = -16;

}  // namespace

Heap::~Heap() {
  if (on_offer()) Withdraw();
  FreeEverything();
  UnmapUnused();
}

inline Heap::Header* Heap::At(void* base, int64_t offset) {
  static_assert(sizeof(Header) == kFreeLinks);
  return reinterpret_cast<Header*>(static_cast<char*>(base) + offset);
}

// Like a float: an exponent, then the leading bits of the span.
inline int Heap::ClassOf(int64_t span) {
  uint64_t lines = static_cast<uint64_t>(span) / 64;
  int shift = 63 - kClassBits - std::countl_zero(lines | (1 << kClassBits));
  return (shift << kClassBits) + static_cast<int>(lines >> shift);
}

inline void Heap::Link(Header* header, Header*& list, int64_t links_offset) {
  auto links = [=](Header* of) {
    return reinterpret_cast<Links*>(At(of, links_offset));
  };
  *links(header) = {list, nullptr};
  if (list != nullptr) links(list)->previous = header;
  list = header;
}

inline void Heap::Unlink(Header* header, Header*& list, int64_t links_offset) {
  auto links = [=](Header* of) {
    return reinterpret_cast<Links*>(At(of, links_offset));
  };
  auto [next, previous] = *links(header);
  if (next != nullptr) links(next)->previous = previous;
  (previous != nullptr ? links(previous)->next : list) = next;
}

inline void Heap::AddFree(Header* header) {
  int index = ClassOf(header->span);
  Link(header, free_lists_[index], kFreeLinks);
  free_classes_[index >> kClassBits] |= 1 << (index % (1 << kClassBits));
  free_groups_ |= uint64_t{1} << (index >> kClassBits);
}

inline void Heap::RemoveFree(Header* header) {
  int index = ClassOf(header->span);
  Unlink(header, free_lists_[index], kFreeLinks);
  if (free_lists_[index] != nullptr) return;
  uint16_t& classes = free_classes_[index >> kClassBits];
  classes &= ~(1 << (index % (1 << kClassBits)));
  if (classes == 0) free_groups_ &= ~(uint64_t{1} << (index >> kClassBits));
}

inline Heap::Header* Heap::TakeFree(int64_t span) {
  // The latest block of the span's own class often has just this size, and is
  // in cache. Any block of a higher class is large enough.
  int index = ClassOf(span);
  Header* header = free_lists_[index];
  if (header == nullptr || header->span < span) {
    int group = index >> kClassBits;
    unsigned classes =
        free_classes_[group] & (~1u << (index % (1 << kClassBits)));
    if (classes == 0) {
      uint64_t groups = free_groups_ & (~uint64_t{1} << group);
      if (groups == 0) return nullptr;
      group = std::countr_zero(groups);
      classes = free_classes_[group];
    }
    header = free_lists_[(group << kClassBits) + std::countr_zero(classes)];
  }
  RemoveFree(header);
  return header;
}

void Heap::AddWhole(const Mapping& mapping) {
  Header* header = At(mapping.start, kFirstHeader);
  *header = {.span = mapping.bytes - 64, .is_last = true};
  AddFree(header);
}

bool Heap::Grow(int64_t span) {
  int64_t mapped = 0;
  for (const Mapping& mapping : mappings_) mapped += mapping.bytes;
  UnmapUnused();
  int64_t needed = RoundUp(span + 64, kHugePageBytes);
  // The generous size fails only where address space is rationed.
  for (int64_t bytes :
       {std::max(kSmallestMapping, 2 * (mapped + needed)), needed}) {
    char* start = MapPages(bytes);
    if (start == nullptr) continue;
    // A function that needs little memory should not pay for a huge page.
    AdviseHugePages(start + kHugePageBytes / 2, bytes - kHugePageBytes / 2);
    AddWhole(mappings_.emplace_back(Mapping{start, bytes}));
    return true;
  }
  return false;
}

inline Heap::Header* Heap::TakeAside(int64_t lines) {
  if (lines >= kAsideSpans || aside_[lines] == nullptr) return nullptr;
  Header* header = aside_[lines];
  Unlink(header, aside_[lines], kFreeLinks);
  --aside_count_;
  return header;
}

void Heap::MergeAside() {
  for (; aside_spans_ != 0; aside_spans_ &= aside_spans_ - 1) {
    int lines = std::countr_zero(aside_spans_);
    while (Header* header = TakeAside(lines)) Merge(header);
  }
}

// Covers a block that is cut from the end of a mapping, and the header and
// links of the rest.
inline bool Heap::Claim(const Header* header, int64_t span) {
  const char* at = reinterpret_cast<const char*>(header);
  Mapping* mapping = mappings_.data();
  while (at < mapping->start || at >= mapping->start + mapping->bytes)
    ++mapping;
  int64_t end = at - mapping->start + span + 64;
  if (end <= mapping->claimed) return true;
  end = std::min(RoundUp(end, kClaimStep), mapping->bytes);
  if (!ClaimMemory(end - mapping->claimed, other_memory_)) return false;
  claimed_bytes_ += end - std::exchange(mapping->claimed, end);
  return true;
}

void Heap::Unclaim(Mapping& mapping, int64_t kept) {
  ReturnMemory(mapping.claimed - kept);
  claimed_bytes_ -= std::exchange(mapping.claimed, kept) - kept;
}

void Heap::GiveBack() {
  for (Mapping& mapping : mappings_) {
    Header* last = At(mapping.start, kFirstHeader);
    while (!last->is_last) last = At(last, last->span);
    int64_t kept =
        RoundUp(reinterpret_cast<char*>(last) - mapping.start + 64, kClaimStep);
    if (last->references != 0 || kept >= mapping.claimed) continue;
    DiscardPages(mapping.start + kept, mapping.claimed - kept);
    Unclaim(mapping, kept);
  }
}

void Heap::Trim() {
  if (on_offer()) Withdraw();
  MergeAside();
  GiveBack();
}

Heap::Header* Heap::Carve(int64_t span) {
  // A block that was set aside may divide the room that a large one needs.
  if (span >= kLargeSpan) MergeAside();
  Header* header;
  while ((header = TakeFree(span)) == nullptr) {
    if (!Grow(span)) return nullptr;
  }
  if (header->is_last && !Claim(header, span)) [[unlikely]] {
    // The other mappings may have some to spare.
    GiveBack();
    if (!Claim(header, span)) {
      AddFree(header);
      return nullptr;
    }
  }
  if (int64_t left = header->span - span; left > 0) {
    Header* rest = At(header, span);
    *rest = {.span = left, .previous_span = span, .is_last = header->is_last};
    if (!rest->is_last) At(rest, left)->previous_span = left;
    AddFree(rest);
    header->span = span;
    header->is_last = false;
  }
  return header;
}

Heap::Header* Heap::AllocateGuarded(int64_t bytes) {
  void* block = MapGuarded(bytes);
  if (block == nullptr) return nullptr;
  Header* header = HeaderOf(block);
  header->span = bytes;
  Link(header, guarded_blocks_, kGuardedLinks);
  return header;
}

void Heap::FreeGuarded(Header* header) {
  live_bytes_ -= SpanOf(header->span);
  Unlink(header, guarded_blocks_, kGuardedLinks);
  UnmapGuarded(header + 1, header->span);
}

void* Heap::Allocate(int64_t bytes, int children) {
  if (!Affords(bytes)) return nullptr;
  if (on_offer()) Withdraw();
  int64_t span = SpanOf(bytes);
  Header* header = guarded_ ? AllocateGuarded(bytes) : TakeAside(span / 64);
  if (header == nullptr && !guarded_) header = Carve(span);
  if (header == nullptr) return nullptr;
  header->references = 1;
  header->children = children;
  live_bytes_ += span;
  if (live_bytes_ > recent_peak_bytes_) {
    recent_peak_bytes_ = live_bytes_;
    peak_bytes_ = std::max(peak_bytes_, live_bytes_);
  }
  return header + 1;
}

void Heap::Free(void* block) {
  Header* header = HeaderOf(block);
  // Until it is merged, its neighbours must not take the block for a free one.
  header->references = 1;
  for (int i = 0; i < header->children; ++i) {
    Release(static_cast<void**>(block)[i]);
  }
  if (guarded_) return FreeGuarded(header);
  live_bytes_ -= header->span;
  int64_t lines = header->span / 64;
  if (lines >= kAsideSpans) return Merge(header);
  if (aside_count_ == kMaxAside) MergeAside();
  Link(header, aside_[lines], kFreeLinks);
  aside_spans_ |= uint64_t{1} << lines;
  ++aside_count_;
}

void Heap::Merge(Header* header) {
  header->references = 0;
  auto absorb = [](Header* first, const Header* second) {
    first->span += second->span;
    first->is_last = second->is_last;
  };
  Header* next = At(header, header->span);
  if (!header->is_last && next->references == 0) {
    RemoveFree(next);
    absorb(header, next);
  }
  Header* previous = At(header, -header->previous_span);
  if (previous != header && previous->references == 0) {
    RemoveFree(previous);
    absorb(previous, header);
    header = previous;
  }
  if (!header->is_last) At(header, header->span)->previous_span = header->span;
  AddFree(header);
}

void Heap::FreeEverything() {
  for (; aside_spans_ != 0; aside_spans_ &= aside_spans_ - 1) {
    aside_[std::countr_zero(aside_spans_)] = nullptr;
  }
  aside_count_ = 0;
  while (guarded_blocks_ != nullptr) FreeGuarded(guarded_blocks_);
  for (; free_groups_ != 0; free_groups_ &= free_groups_ - 1) {
    int group = std::countr_zero(free_groups_);
    free_classes_[group] = 0;
    std::fill_n(free_lists_ + (group << kClassBits), 1 << kClassBits, nullptr);
  }
  for (const Mapping& mapping : mappings_) AddWhole(mapping);
  live_bytes_ = 0;
}

// Gives the memory of an unusually large call back, once many calls over a
// long time have needed far less of it.
void Heap::ShrinkIfOversized() {
  constexpr int kCalls = 100;
  constexpr std::chrono::seconds kTime(10);
  if (std::exchange(recent_peak_bytes_, 0) > peak_bytes_ / 4) {
    small_calls_ = 0;
    last_large_call_ = std::chrono::steady_clock::now();
  } else if (++small_calls_ == kCalls) {
    small_calls_ = 0;
    if (std::chrono::steady_clock::now() - last_large_call_ < kTime) return;
    UnmapUnused();
    peak_bytes_ = 0;
  }
}

void Heap::UnmapUnused() {
  std::erase_if(mappings_, [&](Mapping mapping) {
    Header* first = At(mapping.start, kFirstHeader);
    if (first->references != 0 || !first->is_last) return false;
    RemoveFree(first);
    UnmapPages(mapping.start, mapping.bytes);
    Unclaim(mapping, 0);
    return true;
  });
}

}  // namespace lithe::core
