// The routine "attention". docs/internals/attention.md says how it works.

#include <algorithm>
#include <cstring>

#include "runtime/attention/pass.h"
#include "runtime/call/call.h"
#include "runtime/routines/optional.h"

namespace lithe::core::attention {
namespace {

Load LoadOf(const Request& r, int64_t row) {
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
  return {tiles, r.backward != 0 ? 2.5 * cycles : cycles};
}

template <typename Direction>
void Run(Context* context, const Request& request) {
  Survey survey(context, request);
  Arena counted;
  [[maybe_unused]] const Direction for_its_size(request, survey, counted);
  auto load = [&](int64_t row) { return LoadOf(request, row); };
  RunTasks(
      context,
      {request.rows, request.batches * request.key_heads, load, counted.used()},
      [&](void* scratch, TaskSource tasks) {
        Arena arena(scratch);
        Direction pass(request, survey, arena);
        tasks([&](Task& task) { pass.Run(task); });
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
