#include "runtime/attention/stage.h"

#include <algorithm>
#include <cstring>

namespace lithe::core::attention {
namespace {

// What an element of a side takes in a block.
int64_t LaneBytes(const Side& side) {
  return side.kind != SideKind::kSeeds && side.element_bytes == 8 ? 8 : 4;
}

bool VariesByKey(const Side& side) {
  return side.kind == SideKind::kSeeds || side.values.column_stride != 0;
}

// Adds each key's cotangents to `to`, where the lanes of a head have one row.
template <typename T>
void AddOverLanes(const Block& from, const Rows& to, int64_t heads) {
  for (int64_t head = 0; head < std::min(heads, to.count); ++head) {
    for (int64_t key = 0; key < to.length; ++key) {
      const auto* lanes =
          reinterpret_cast<const T*>(from.data + key * from.row_stride);
      T sum = 0;
      for (int64_t lane = head; lane < to.count; lane += heads) {
        sum += lanes[lane];
      }
      reinterpret_cast<T*>(to.starts[head])[key] += sum;
    }
  }
}

}  // namespace

Stage Stage::Change(const Request& request, Tile& tile, Arena& arena) {
  return {request, tile, arena,
          std::span(request.side_list, request.change_sides)};
}

Stage Stage::Reweight(const Request& request, Tile& tile, Arena& arena) {
  return {request, tile, arena,
          std::span(request.side_list, request.sides)
              .subspan(request.change_sides)};
}

Stage::Stage(const Request& request, Tile& tile, Arena& arena,
             std::span<const Side> sides)
    : request_(request), tile_(tile), sides_(sides) {
  Block* values = blocks_ + 1;
  Block* cotangents = values + sides.size() + 2;
  for (const Side& side : sides) {
    values++->data =
        arena.Take(kBlockKeys * request.tile_rows() * LaneBytes(side));
    if (!side.has_cotangent()) continue;
    *cotangents++ = PanelBlock(tile.NewPanel(arena));
    lanes_ = tile.NewPanel(arena, 1);
  }
}

Block Stage::PanelBlock(char* panel) const {
  return {panel, request_.panel_stride(), request_.vector_bytes()};
}

void Stage::BeginTile() {
  for (size_t i = 0; i < sides_.size(); ++i) {
    if (!VariesByKey(sides_[i])) Read(i);
  }
}

void Stage::ReadBlock(Span block) {
  block_ = block;
  for (size_t i = 0; i < sides_.size(); ++i) {
    if (VariesByKey(sides_[i])) Read(i);
  }
}

bool Stage::RepeatsBlockBefore(int64_t first_key) {
  const Problem& problem = tile_.problem();
  return std::ranges::all_of(sides_, [&](const Side& side) {
    const Strided& x = side.values;
    if (!VariesByKey(side)) return true;
    if (x.column_stride != side.element_bytes || !IsSameInAllLanes(x)) {
      return false;
    }
    const char* const block = tile_.StartOf(x, problem.keys.first + first_key);
    const int64_t bytes = kBlockKeys * side.element_bytes;
    return std::memcmp(block - bytes, block, bytes) == 0;
  });
}

bool Stage::IsSameInAllLanes(const Strided& x) const {
  const Problem& problem = tile_.problem();
  return (x.step_stride == 0 || problem.queries.count == 1) &&
         (x.head_stride == 0 || problem.heads.count == 1);
}

void Stage::Read(size_t index) {
  const Side& side = sides_[index];
  const LevelRoutines& level = request_.level;
  const Problem& problem = tile_.problem();
  Block& to = blocks_[1 + index];
  to.vector_stride = request_.loops.lanes * LaneBytes(side);
  to.row_stride = kTileVectors * to.vector_stride;
  if (side.kind == SideKind::kSeeds) return Draw(side, to);

  const Strided& x = side.values;
  const int64_t first = problem.keys.first + block_.first;
  const int64_t count = VariesByKey(side) ? block_.count : 1;
  if (IsSameInAllLanes(x)) {
    to.row_stride = std::max(to.vector_stride, request_.vector_bytes());
    to.vector_stride = 0;
    level.repeat(tile_.StartOf(x, first), x.column_stride, side.element_bytes,
                 count, to.row_stride, to.data);
  } else if (side.element_bytes == 1) {
    level.bools_to_lanes(tile_.RowsOf(x, count, first), to.data, to.row_stride);
  } else {
    (side.element_bytes == 4 ? level.f32 : level.f64)
        .to_lanes(tile_.RowsOf(x, count, first), 1, to.data, to.row_stride);
  }
  if (!VariesByKey(side)) to.row_stride = 0;
}

void Stage::Draw(const Side& side, const Block& to) {
  const Problem& problem = tile_.problem();
  const auto* seed = static_cast<const int64_t*>(side.view->data);
  // The weights that one seed serves, and where the problem is among them.
  int64_t batch = problem.batch;
  Span queries = {problem.queries.first, request_.queries};
  Span keys = {problem.keys.first, request_.keys};
  if (request_.ragged != 0 && side.view->rank == 1) {
    seed += problem.row;
    queries = {0, problem.queries.count};
    keys = {0, problem.keys.count};
  } else {
    int64_t batches = 1;
    for (int64_t axis = side.view->rank; axis < request_.batch_rank; ++axis) {
      batches *= request_.batch_dims[axis];
    }
    seed += batch / batches;
    batch %= batches;
  }
  const int64_t first_head = batch * request_.heads + problem.heads.first;
  int64_t positions[kMaxTileRows];
  for (int64_t lane = 0; lane < tile_.padded_count(); ++lane) {
    const int64_t row = (first_head + tile_.head(lane)) * queries.count +
                        queries.first + tile_.query(lane);
    positions[lane] = row * keys.count + keys.first + block_.first;
  }
  request_.level.draw_bits(*seed, positions, tile_.count(), block_.count,
                           to.data, to.row_stride);
}

void Stage::Apply(BlockFunction* function, char* from, char* to, bool repeats) {
  blocks_[0] = PanelBlock(from);
  if (repeats) blocks_[0].row_stride = 0;
  blocks_[1 + sides_.size()] = PanelBlock(to);
  function(blocks_, block_.count, tile_.vectors());
}

void Stage::Pull(BlockFunction* function, char* inputs, char* cotangents) {
  blocks_[2 + sides_.size()] = PanelBlock(cotangents);
  Apply(function, inputs, cotangents);
}

void Stage::AddSideCotangents() {
  const Routines& loops = request_.loops;
  const Problem& problem = tile_.problem();
  const int64_t first_key = problem.keys.first + block_.first;
  const auto add =
      loops.element_bytes == 4 ? AddOverLanes<float> : AddOverLanes<double>;
  const Block* from = blocks_ + sides_.size() + 3;
  for (const Side& side : sides_) {
    if (!side.has_cotangent()) continue;
    Strided to = side.cotangent;
    if (side.kind == SideKind::kWholeCotangent) {
      tile_.Fill(lanes_, 1);
      loops.from_lanes(from->data, lanes_,
                       tile_.RowsOf(to, block_.count, first_key));
    } else if (side.kind == SideKind::kCotangentSummedOverQueries) {
      to.step_stride = 0;
      add(*from, tile_.RowsOf(to, block_.count, first_key),
          problem.heads.count);
    } else {
      tile_.Fill(lanes_, 0);
      loops.put_rows({from->data, from->row_stride}, block_.count,
                     tile_.count(), 1, /*adds=*/true, lanes_, 0);
      add(PanelBlock(lanes_), tile_.RowsOf(to, 1), tile_.count());
    }
    ++from;
  }
}

}  // namespace lithe::core::attention
