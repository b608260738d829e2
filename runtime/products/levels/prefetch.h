// Requests for memory that a product will need soon.

#ifndef LITHE_RUNTIME_PRODUCTS_LEVELS_PREFETCH_H_
#define LITHE_RUNTIME_PRODUCTS_LEVELS_PREFETCH_H_

#include <cstdint>

#include "runtime/products/levels/vector.h"
#include "runtime/products/routines.h"

namespace lithe::core::products {
namespace {

// A tile of AVX2 leaves few slots to issue anything else, and fewer when two
// threads share the core. So its turns are long, and the code of its loop
// short.
constexpr int kTurnTerms = kVectorBytes == 32 ? 32 : 8;
constexpr int kUnrolledTerms = kVectorBytes == 32 ? 4 : 8;

[[gnu::always_inline]] inline void PrefetchToL2(const char* address) {
  __builtin_prefetch(address, /*rw=*/0, /*locality=*/2);
}

// Returns whether there is one.
[[gnu::always_inline]] inline bool StartNextRow(Requests& from) {
  if (from.area_count == 0) {
    from.lines_per_turn = 0;
    return false;
  }
  Area& area = from.areas[from.area_count - 1];
  from.line = area.row - reinterpret_cast<uintptr_t>(area.row) % kCacheLine;
  from.row_end = area.row + area.row_bytes;
  area.row += area.row_stride;
  if (--area.rows == 0) --from.area_count;
  return true;
}

[[gnu::always_inline]] inline void RequestLines(Requests& from, int64_t count) {
  if (count == 0) return;
  const char* line = from.line;
  _Pragma("GCC unroll 1") do {
    if (__builtin_expect(line >= from.row_end, 0)) {
      if (!StartNextRow(from)) return;
      line = from.line;
    }
    PrefetchToL2(line);
    line += kCacheLine;
  }
  while (--count > 0);
  from.line = line;
}

// Out of line, so that the tiles share it.
[[gnu::noinline]] void RequestForTerms(Requests& from, int64_t terms) {
  RequestLines(from,
               from.lines_per_turn * ((terms + kTurnTerms - 1) / kTurnTerms));
}

}  // namespace
}  // namespace lithe::core::products

#endif  // LITHE_RUNTIME_PRODUCTS_LEVELS_PREFETCH_H_
