#include "runtime/attention/survey.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/attention/schedule.h"
#include "runtime/attention/stage.h"
#include "runtime/call/call.h"

namespace lithe::core::attention {
namespace {

// For fewer queries, reading every key would cost as much as attending to it.
// Their keys are taken to be finite, and their scaled products below a bound.
constexpr int64_t kFewQueries = 16;
constexpr double kTrustedBound = 0x1p20;
// Adding a faint number must still change a bound.
constexpr double kLargestBound = 1e9;
// Fewer keys leave too little to skip.
constexpr int64_t kFewKeys = 24;

struct Operand {
  const Strided* x;
  int64_t steps;
  int64_t heads;
  int64_t length;
  std::atomic<double> largest = 0;
};

// Steps from `begin` to `end`, which count through the batches.
void Measure(const Request& request, Operand& operand, int64_t begin,
             int64_t end) {
  const Strided& x = *operand.x;
  const bool joined = x.head_stride == operand.length * x.column_stride;
  double largest = 0;
  while (begin < end) {
    const int64_t step = begin % operand.steps;
    const int64_t count = std::min(end - begin, operand.steps - step);
    const char* const start =
        request.Start(x, begin / operand.steps) + step * x.step_stride;
    for (int64_t head = 0; head < (joined ? 1 : operand.heads); ++head) {
      largest = std::max(
          largest,
          request.loops.largest_magnitude(
              {start + head * x.head_stride, x.step_stride, x.column_stride},
              count, operand.length * (joined ? operand.heads : 1)));
    }
    begin += count;
  }
  double known = operand.largest;
  while (known < largest &&
         !operand.largest.compare_exchange_weak(known, largest)) {
  }
}

// Above the magnitude of any scaled product. Infinite if any operand is not
// finite.
double BoundOfProducts(Context* context, const Request& r) {
  Operand operands[] = {{&r.query, r.queries, r.heads, r.width},
                        {&r.key, r.keys, r.key_heads, r.width},
                        {&r.value, r.keys, r.key_heads, r.value_width},
                        {&r.cotangent, r.queries, r.heads, r.value_width},
                        {&r.statistics, r.queries, r.heads, 2}};
  const std::span used(operands, r.backward != 0 ? 5 : 3);
  int64_t elements = 0;
  for (const Operand& it : used) {
    elements += r.batches * it.steps * it.heads * it.length;
  }
  const int64_t parts = std::clamp<int64_t>(elements / (2 * kMinParallelCost),
                                            1, 4 * WorkerCount(context));
  ParallelFor(context, parts, [&](int64_t part, int) {
    for (Operand& it : used) {
      const int64_t steps = r.batches * it.steps;
      Measure(r, it, steps * part / parts, steps * (part + 1) / parts);
    }
  });
  for (const Operand& it : used) {
    if (std::isinf(it.largest)) return HUGE_VAL;
  }
  return 1 + 1.01 * std::abs(r.scale) * static_cast<double>(r.width) *
                 operands[0].largest * operands[1].largest;
}

// The state of a thread that looks at ceilings.
struct Lookout {
  Lookout(const Request& request, Arena& arena)
      : tile(request, arena),
        change(Stage::Change(request, tile, arena)),
        bounds(tile.NewPanel(arena, 1)),
        ceilings(tile.NewPanel(arena)) {}

  Tile tile;
  Stage change;
  char* bounds;
  char* ceilings;
};

}  // namespace

Survey::Survey(Context* context, const Request& request) : request_(request) {
  int64_t queries = 0, keys = 0;
  for (int64_t row = 0; row < request.rows; ++row) {
    queries = std::max(queries, request.QueriesOf(row).count);
    keys = std::max(keys, request.KeysOf(row).count);
  }
  const bool has_ceiling = request.functions.ceiling != nullptr;
  const bool band_skips =
      std::min(request.behind, request.ahead) < kUnbounded &&
      std::max(keys, queries * request.group) > request.tile_rows();
  if (keys <= kFewKeys || request.batches * request.heads * queries == 0 ||
      !(has_ceiling || band_skips)) {
    return;
  }
  const bool trusts =
      request.backward == 0 && queries < kFewQueries && keys > kBlockKeys;
  const double bound =
      trusts ? kTrustedBound : BoundOfProducts(context, request);
  skips_ = bound <= kLargestBound;
  if (skips_ && has_ceiling) Look(context, bound);
}

void Survey::Release(Context* context) {
  if (row_starts_ != nullptr) core::Release(context, row_starts_);
}

Sight* Survey::SightsOf(const Problem& problem, int64_t head,
                        int64_t vector) const {
  int64_t variant = by_batch_ ? problem.batch : 0;
  if (by_head_) variant = variant * request_.heads + head;
  return reinterpret_cast<Sight*>(row_starts_ + request_.rows + 1) +
         variant * row_starts_[request_.rows] + row_starts_[problem.row] +
         vector * DivideUp(problem.keys.count, kBlockKeys);
}

void Survey::Look(Context* context, double bound) {
  const Request& r = request_;
  for (const Side& side : std::span(r.side_list, r.change_sides)) {
    const bool is_random = side.kind == SideKind::kSeeds;
    by_head_ |= is_random || side.values.head_stride != 0;
    for (int64_t axis = 0; axis < r.batch_rank; ++axis) {
      by_batch_ |= is_random || side.values.batch_strides[axis] != 0;
    }
  }
  const int64_t heads = by_head_ ? r.heads : 1;
  const int64_t variants = (by_batch_ ? r.batches : 1) * heads;
  auto sights_in = [&](int64_t row) {
    return DivideUp(r.QueriesOf(row).count, r.loops.lanes) *
           DivideUp(r.KeysOf(row).count, kBlockKeys);
  };
  int64_t sights = 0;
  for (int64_t row = 0; row < r.rows; ++row) sights += sights_in(row);
  row_starts_ = static_cast<int64_t*>(
      Allocate(context, (r.rows + 1) * int64_t{sizeof(int64_t)} +
                            variants * sights * int64_t{sizeof(Sight)}));
  row_starts_[0] = 0;
  for (int64_t row = 0; row < r.rows; ++row) {
    row_starts_[row + 1] = row_starts_[row] + sights_in(row);
  }

  auto look = [&](Lookout& own, const Task& task) {
    const int64_t head = task.problem % heads;
    const Problem problem = {
        task.problem / heads,  task.row,          {head, 1}, /*key_head=*/0,
        r.QueriesOf(task.row), r.KeysOf(task.row)};
    Tile& tile = own.tile;
    tile.MoveTo(problem, task.tile);
    own.change.BeginTile();
    const int64_t blocks = DivideUp(problem.keys.count, kBlockKeys);
    Sight* const found = SightsOf(problem, head, task.tile * kTileVectors);
    std::fill_n(found, tile.vectors() * blocks, Sight{-HUGE_VALF, 0, 0});
    const int64_t begin = FirstBlock(tile), end = EndBlock(tile);
    for (int64_t b = begin; b < end; ++b) {
      const int64_t first = b * kBlockKeys;
      const int64_t count =
          std::min<int64_t>(kBlockKeys, problem.keys.count - first);
      // As in the unwritten part of a cache.
      const bool repeats = b > begin && count == kBlockKeys &&
                           own.change.RepeatsBlockBefore(first);
      if (!repeats) {
        own.change.ReadBlock({first, count});
        own.change.Apply(r.functions.ceiling, own.bounds, own.ceilings,
                         /*repeats=*/true);
      }
      for (int64_t v = 0; v < tile.vectors(); ++v) {
        Sight* const sight = found + v * blocks + b;
        *sight = repeats ? sight[-1]
                         : r.loops.look(own.ceilings + v * r.vector_bytes(),
                                        count, bound);
      }
    }
  };
  auto load = [&](int64_t row) -> Load {
    return {Tile::CountIn(r, r.QueriesOf(row).count, 1),
            6.0 * kBlockKeys * static_cast<double>(sights_in(row))};
  };
  Arena counted;
  [[maybe_unused]] const Lookout for_its_size(r, counted);
  RunTasks(context, {r.rows, variants, load, counted.used()},
           [&](void* scratch, TaskSource tasks) {
             Arena arena(scratch);
             Lookout own(r, arena);
             own.tile.Fill(own.bounds, bound);
             tasks([&](Task& task) { look(own, task); });
           });
}

int64_t Survey::FirstBlock(const Tile& tile) const {
  return skips_ ? tile.band_begin() / kBlockKeys : 0;
}

int64_t Survey::EndBlock(const Tile& tile) const {
  return DivideUp(skips_ ? tile.band_end() : tile.problem().keys.count,
                  kBlockKeys);
}

Visit Survey::Plan(const Tile& tile, int64_t block, double floor) const {
  const Problem& problem = tile.problem();
  const int64_t first = block * kBlockKeys;
  const int64_t end = skips_ ? tile.band_end() : problem.keys.count;
  Visit visit = {
      {first, std::min<int64_t>(kBlockKeys, end - first)}, false, -HUGE_VAL};
  if (row_starts_ == nullptr) return visit;
  Sight all = {-HUGE_VALF, 0, kBlockKeys};
  const int64_t shift = request_.loops.lanes_log2;
  const int64_t last = tile.query(tile.count() - 1) >> shift;
  for (int64_t head = 0; head < (by_head_ ? problem.heads.count : 1); ++head) {
    for (int64_t v = tile.query(0) >> shift; v <= last; ++v) {
      const Sight& one =
          SightsOf(problem, problem.heads.first + head, v)[block];
      all = {std::max(all.rest, one.rest), std::max(all.end, one.end),
             std::min(all.clear_end, one.clear_end)};
    }
  }
  if (all.end < visit.keys.count && all.rest < floor) {
    visit.keys.count = all.end;
    visit.rest = all.rest;
  }
  visit.is_clear =
      request_.only_hides != 0 && all.clear_end >= visit.keys.count;
  return visit;
}

double Survey::Floor(const Tile& tile, const char* highest) const {
  constexpr double kLowest = std::numeric_limits<double>::lowest();
  if (row_starts_ == nullptr) return kLowest;
  double least = HUGE_VAL;
  for (int64_t lane = 0; lane < tile.count(); ++lane) {
    least = std::min(least, tile.At(highest, lane));
  }
  // The exponential of less than this is subnormal.
  const double reach = request_.loops.element_bytes == 4 ? 90 : 712;
  return std::max(least - reach, kLowest);
}

}  // namespace lithe::core::attention
