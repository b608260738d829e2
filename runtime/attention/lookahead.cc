#include "runtime/attention/lookahead.h"

#include <algorithm>
#include <span>

#include "runtime/system/caches.h"

namespace lithe::core::attention {
namespace {

// The products of so few keys, or of one vector, do not repay the list.
constexpr int64_t kShortRow = 24;

struct Columns {
  const Strided& x;
  int64_t length;
};

int64_t CachedKeys(const Request& r) {
  const int64_t bytes = (r.width + r.value_width) * r.loops.element_bytes;
  return HostCacheSizes().level2 / 2 / (1 + (r.backward != 0 ? 2 : 1) * bytes);
}

}  // namespace

Lookahead::Lookahead(const Request& request, Tile& tile)
    : request_(request),
      tile_(tile),
      requests_(tile.requests()),
      cached_keys_(CachedKeys(request)) {}

void Lookahead::BeginTile(const Task& task) {
  const Request& r = request_;
  const Problem& problem = tile_.problem();
  const int64_t keys = problem.keys.count;
  requests_.count = 0;
  lists_blocks_ = false;
  if (keys <= kShortRow || tile_.vectors() == 1) return;
  const int64_t last = Tile::CountIn(r, problem.queries.count, r.group) - 1;
  const int64_t next = task.problem + 1;
  if (tile_.index() >= task.tiles) {
    ListQueries(problem, tile_.index() - task.tiles);
  } else if (task.tiles == 1 && next < r.batches * r.key_heads) {
    const Problem after = r.ProblemOf(problem.row, next);
    if (keys <= cached_keys_) ListKeys(after, 0, keys);
    ListQueries(after, last);
  }
  of_tile_ = requests_.count;
  lists_blocks_ = tile_.index() == task.tile &&
                  (keys > cached_keys_ || task.tile == last || task.tiles > 1);
}

void Lookahead::BeginBlock(Span block) {
  if (!lists_blocks_) return;
  requests_.count = of_tile_ = std::min(of_tile_, requests_.count);
  const int64_t first = block.first + kBlockKeys;
  ListKeys(tile_.problem(), first,
           std::min(first + kBlockKeys, tile_.problem().keys.count));
}

void Lookahead::ListQueries(const Problem& problem, int64_t index) {
  const Request& r = request_;
  const int64_t first = index * r.tile_rows() / r.group;
  const int64_t end = std::min(problem.queries.count,
                               DivideUp((index + 1) * r.tile_rows(), r.group));
  const Columns all[] = {{r.of_query, r.width},
                         {r.cotangent, r.value_width},
                         {r.result, r.value_width},
                         {r.query, r.width}};
  for (const Columns& it : std::span(all).last(r.backward != 0 ? 4 : 2)) {
    const Strided& x = it.x;
    const int64_t bytes = it.length * r.loops.element_bytes;
    if (x.column_stride != r.loops.element_bytes ||
        (r.group > 1 && x.head_stride != bytes)) {
      continue;
    }
    List(r.Start(x, problem.batch) + problem.heads.first * x.head_stride +
             (problem.queries.first + first) * x.step_stride,
         x.step_stride, end - first, r.group * bytes);
  }
}

void Lookahead::ListKeys(const Problem& problem, int64_t first, int64_t end) {
  const Request& r = request_;
  const Columns all[] = {{r.of_key, r.width},
                         {r.of_value, r.value_width},
                         {r.value, r.value_width},
                         {r.key, r.width}};
  for (const Columns& it : std::span(all).last(r.backward != 0 ? 4 : 2)) {
    const Strided& x = it.x;
    if (x.column_stride != r.loops.element_bytes) continue;
    List(r.Start(x, problem.batch) + problem.key_head * x.head_stride +
             (problem.keys.first + first) * x.step_stride,
         x.step_stride, end - first, it.length * x.column_stride);
  }
}

void Lookahead::List(const char* row, int64_t row_stride, int64_t rows,
                     int64_t bytes) {
  if (rows <= 0 || bytes == 0 || row_stride <= 0) return;
  const int64_t lines = DivideUp(bytes, kCacheLine);
  // A product may go past the end of a run, so runs take the longer side.
  requests_.areas[requests_.count++] =
      rows >= lines
          ? Runs{row, row_stride, rows * row_stride, kCacheLine, lines}
          : Runs{row, kCacheLine, bytes, row_stride, rows};
}

}  // namespace lithe::core::attention
