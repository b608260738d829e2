#include "runtime/products/packed.h"

#include <algorithm>
#include <cstdint>

#include "runtime/call/call.h"
#include "runtime/call/call_state.h"
#include "runtime/products/strips.h"
#include "runtime/values/kept_copies.h"
#include "runtime/values/variable_state.h"

namespace lithe::core::products {
namespace {

using internal::KeptCopies;

// More rows repay a copy of their own.
constexpr int64_t kMaxRowsForKeptCopy = 96;
// A kept copy needs new pages, which cost what dozens of products gain. So it
// is made only for a variable that has stayed the same for so many uses.
constexpr int64_t kUsesBeforeKeeping = 32;
// A loop copies b in any case.
constexpr int64_t kUsesOfALoop = kUsesBeforeKeeping / 2;

// The start of a block from PackForLoop. Its own strips, if any, follow.
struct alignas(kCacheLine) Header {
  const char* strips;
};

int64_t PackedBytes(const Problem& problem) {
  const Routines& routines = *problem.routines;
  if (problem.k == 0) return 0;
  return DivideUp(problem.n, int64_t{1} << routines.lanes_log2) *
         StripStride(routines, problem.k);
}

// A thread packs the columns that it will multiply by.
void PackWhole(Context* context, const Problem& problem, char* to) {
  constexpr int64_t kColumns = 64;
  if (problem.k == 0) return;
  const Routines& routines = *problem.routines;
  const Matrix& b = problem.b;
  const int64_t strip_stride = StripStride(routines, problem.k);
  const auto pack = [&](int64_t block, int) {
    const int64_t first = block * kColumns;
    PackB(problem, {b.At(0, first), b.row_stride, b.column_stride}, problem.k,
          std::min(kColumns, problem.n - first),
          {to + (first >> routines.lanes_log2) * strip_stride,
           routines.element_bytes << routines.lanes_log2, strip_stride});
  };
  const int64_t blocks = DivideUp(problem.n, kColumns);
  if (problem.n * problem.k / 2 >= kMinParallelCost) {
    ParallelFor(context, blocks, pack);
  } else {
    for (int64_t block = 0; block < blocks; ++block) pack(block, 0);
  }
}

// The variable that holds `data`, if the call lets it keep copies.
const SteadyVariable* VariableAt(Context* context, const char* data) {
  for (const SteadyVariable& each : CallState::Of(context).steady_variables) {
    const uintptr_t offset =
        reinterpret_cast<uintptr_t>(data) -
        reinterpret_cast<uintptr_t>(context->variables[each.index]);
    if (offset < static_cast<uintptr_t>(each.bytes)) return &each;
  }
  return nullptr;
}

const char* KeptCopy(Context* context, const Problem& problem, int64_t uses) {
  if (problem.n * problem.k < KeptCopies::kMinElements ||
      problem.n < kColumnAlignment) {
    return nullptr;
  }
  const Matrix& b = problem.b;
  const SteadyVariable* variable = VariableAt(context, b.data);
  if (variable == nullptr) return nullptr;
  KeptCopies& copies = variable->state->copies;
  const void* const layout =
      problem.round_b != nullptr
          ? reinterpret_cast<const void*>(problem.round_b)
          : problem.routines;
  const KeptCopies::Source source = {b.data,       problem.k,       problem.n,
                                     b.row_stride, b.column_stride, layout};
  if (const char* copy = copies.Find(source)) return copy;
  if (copies.CountUses(uses) < kUsesBeforeKeeping) return nullptr;
  return copies.Keep(source, variable->bytes / problem.routines->element_bytes,
                     PackedBytes(problem),
                     [&](char* to) { PackWhole(context, problem, to); });
}

void ReadStrips(const char* strips, Problem& problem) {
  const Routines& routines = *problem.routines;
  problem.b = {const_cast<char*>(strips),
               routines.element_bytes << routines.lanes_log2, 0};
  problem.b_strip_stride = StripStride(routines, problem.k);
  problem.round_b = nullptr;
}

}  // namespace

void* PackForLoop(Context* context, const Problem& problem) {
  const char* kept = KeptCopy(context, problem, kUsesOfALoop);
  auto* header = static_cast<Header*>(Allocate(
      context, sizeof(Header) + (kept != nullptr ? 0 : PackedBytes(problem))));
  char* const own = reinterpret_cast<char*>(header + 1);
  header->strips = kept != nullptr ? kept : own;
  if (kept == nullptr) PackWhole(context, problem, own);
  return header;
}

void ReadPacked(const void* block, Problem& problem) {
  ReadStrips(static_cast<const Header*>(block)->strips, problem);
}

void ReadKeptCopyIfAny(Context* context, Problem& problem) {
  if (problem.m > kMaxRowsForKeptCopy) return;
  if (const char* copy = KeptCopy(context, problem, 1)) {
    ReadStrips(copy, problem);
  }
}

}  // namespace lithe::core::products
