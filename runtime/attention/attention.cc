// The routine "attention". docs/internals/attention.md says how it works.

#include <algorithm>
#include <cstring>
#include <new>

#include "runtime/attention/pass.h"
#include "runtime/call/call.h"
#include "runtime/routines/optional.h"
#include "runtime/system/caches.h"

namespace lithe::core::attention {
namespace {

constexpr int64_t kLargestSquad = 4;

// The most tiles that go through the keys together. It changes no bit.
int64_t SquadFor(const Request& r, int64_t keys, int workers) {
  // The threads of a problem follow each other, at least a block apart.
  constexpr int64_t kBlocksForAThread = 4;
  const int64_t problems = std::max<int64_t>(r.batches * r.key_heads, 1);
  if (r.backward == 0 || r.rounds() || workers == 1 ||
      keys < kBlocksForAThread * kBlockKeys * DivideUp(workers, problems)) {
    return 1;
  }
  const int64_t tile_bytes =
      (3 * r.width + 2 * r.value_width + 2 * kBlockKeys) * r.panel_stride();
  return std::clamp<int64_t>(HostCacheSizes().level2 / 2 / tile_bytes, 1,
                             kLargestSquad);
}

Load LoadOf(const Request& r, int64_t row, int workers) {
  constexpr double kCyclesForATile = 300;
  const int64_t queries = r.QueriesOf(row).count;
  const auto keys = static_cast<double>(r.KeysOf(row).count);
  // Without queries, a tile still clears the cotangents of the keys.
  const int64_t tiles =
      std::max(Tile::CountIn(r, queries, r.group), r.backward);
  const double seen =
      std::min(keys, static_cast<double>(r.behind + r.ahead + 2 * kBlockKeys));
  const auto vectors =
      static_cast<double>(DivideUp(queries * r.group, r.loops.lanes));
  const double widths = static_cast<double>(r.width + r.value_width);
  const double cycles = vectors * (seen + 8) * (widths / 2 + 8) +
                        kCyclesForATile * static_cast<double>(tiles);
  return {tiles, r.backward != 0 ? 2.5 * cycles : cycles,
          SquadFor(r, r.KeysOf(row).count, workers)};
}

template <typename Direction>
void Run(Context* context, const Request& request) {
  Survey survey(context, request);
  Arena counted;
  [[maybe_unused]] const Direction for_its_size(request, survey, counted);
  counted.Take(sizeof(Direction));
  const int workers = WorkerCount(context);
  const int64_t squad = SquadFor(request, request.keys, workers);
  auto load = [&](int64_t row) { return LoadOf(request, row, workers); };
  RunTasks(context,
           {request.rows, request.batches * request.key_heads, load,
            squad * counted.used()},
           [&](void* scratch, TaskSource tasks) {
             Arena arena(scratch);
             Direction* passes[kLargestSquad] = {};
             for (int64_t i = 0; i < squad; ++i) {
               passes[i] = new (arena.Take(sizeof(Direction)))
                   Direction(request, survey, arena);
             }
             tasks([&](Task& task) { Direction::Run(passes, task); });
           });
  survey.Release(context);
}

void Clear(Context* context, const View& x, int64_t element_bytes) {
  constexpr int64_t kPart = 1 << 18;
  int64_t bytes = element_bytes;
  for (int64_t axis = 0; axis < x.rank; ++axis) bytes *= x.dims[axis];
  ParallelFor(context, DivideUp(bytes, kPart), [&](int64_t part, int) {
    std::memset(static_cast<char*>(x.data) + part * kPart, 0,
                std::min(kPart, bytes - part * kPart));
  });
}

void Attend(Context* context, const RoutineCall& call, const Request& request) {
  if (request.backward == 0) return Run<Forward>(context, request);
  const View* result = call.results + 3;
  for (const Side& side : std::span(request.side_list, request.sides)) {
    if (!side.has_cotangent()) continue;
    Clear(context, *result++, request.loops.element_bytes);
  }
  Run<Backward>(context, request);
}

void AttendRounded(Context* context, RoutineCall call) {
  const Rounding rounding = {call.parameters[0], call.parameters[1]};
  call.parameters += sizeof(Rounding) / sizeof(int64_t);
  Request request(call);
  RoundedOperands operands(context, call, rounding, request);
  Attend(context, call, request);
  operands.Release(context);
}

}  // namespace
}  // namespace lithe::core::attention

namespace attention = lithe::core::attention;

LITHE_OPTIONAL_ROUTINE(attention) {
  attention::Attend(context, call, attention::Request(call));
}

LITHE_OPTIONAL_ROUTINE(rounded_attention) {
  attention::AttendRounded(context, call);
}

void lithe::core::routines::LinkAttention() {}
