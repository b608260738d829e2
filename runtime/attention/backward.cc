// A tile has the cotangents of its queries to itself. To those of keys and
// values it adds in its turn, and the first tile sets them.

#include <algorithm>
#include <cstring>

#include "runtime/attention/pass.h"

namespace lithe::core::attention {

Backward::Backward(const Request& request, const Survey& survey, Arena& arena)
    : Pass(request, survey, arena),
      cotangents_(tile_.NewVectors(arena, request.value_width)),
      results_(tile_.NewVectors(arena, request.value_width)),
      of_queries_(tile_.NewVectors(arena, request.width)),
      means_(tile_.NewPanel(arena, 1)),
      products_(tile_.NewPanel(arena)),
      reweighted_(tile_.NewPanel(arena)),
      of_weights_(tile_.NewPanel(arena)),
      of_keys_(arena.Take(kBlockKeys * queries_.row_stride)),
      of_values_(arena.Take(kBlockKeys * cotangents_.row_stride)) {}

void Backward::Run(Task& task) {
  tile_.MoveTo(request_.ProblemOf(task.row, task.problem), task.tile);
  const int64_t keys = tile_.problem().keys.count;
  if (tile_.count() == 0) return ClearKeys(0, keys);
  BeginTile(/*wanted=*/true);
  ReadCotangents();
  const double floor = survey_.Floor(tile_, statistics_);
  const int64_t end = survey_.EndBlock(tile_);
  int64_t written = 0;
  for (int64_t block = survey_.FirstBlock(tile_); block < end; ++block) {
    const Visit visit = survey_.Plan(tile_, block, floor);
    if (visit.keys.count == 0) continue;
    const int64_t next = std::min(keys, visit.keys.first + kBlockKeys);
    if (task.turn.is_first()) {
      ClearKeys(written, visit.keys.first);
      // A later tile may go further into this block.
      ClearKeys(visit.keys.first + visit.keys.count, next);
    }
    Pull(visit, /*adds=*/written > 0, task.turn);
    written = next;
  }
  if (task.turn.is_first()) ClearKeys(written, keys);
  if (written == 0) tile_.Clear(of_queries_);
  tile_.Write(of_queries_, scales_, request_.of_query);
}

// The means are summed as the cotangents of the weights are, so the two cancel
// exactly where one key has all the weight.
void Backward::ReadCotangents() {
  loops_.to_lanes(tile_.RowsOf(request_.statistics, 2), statistics_,
                  request_.panel_stride());
  tile_.Read(request_.cotangent, cotangents_, /*wanted=*/true);
  tile_.Read(request_.result, results_);
  const int64_t length = results_.length;
  if (!tile_.is_narrow()) {
    return loops_.lane_dots(results_.panel, cotangents_.panel, length,
                            tile_.vectors(), means_);
  }
  for (int64_t lane = 0; lane < tile_.count(); ++lane) {
    const int64_t at = lane * results_.row_stride;
    loops_.dots({results_.rows + at}, 1, cotangents_.rows + at,
                DivideUp(length, loops_.lanes), 1,
                means_ + lane * loops_.element_bytes);
  }
}

void Backward::Pull(const Visit& visit, bool adds, Turn& turn) {
  const BlockFunctions& functions = request_.functions;
  const int64_t count = visit.keys.count, vectors = tile_.vectors();
  const bool pulls_change = Changes(visit) && functions.change_grad != nullptr;
  Score(visit, pulls_change ? products_ : weights_, weights_);
  loops_.weigh(weights_, count, vectors, statistics_);
  char* used = weights_;
  if (functions.reweight != nullptr) {
    reweight_.ReadBlock(visit.keys);
    reweight_.Apply(functions.reweight, weights_, used = reweighted_);
  }
  tile_.Spread(used, count, cotangents_, of_values_);

  tile_.Scores(values_, visit.keys, cotangents_, 1, of_weights_);
  if (functions.reweight != nullptr) {
    reweight_.Pull(functions.reweight_grad, weights_, of_weights_);
  }
  loops_.pull_softmax(of_weights_, weights_, count, vectors, means_);
  if (pulls_change) change_.Pull(functions.change_grad, products_, of_weights_);
  tile_.Combine(of_weights_, keys_, visit.keys, of_queries_, adds);
  tile_.Spread(of_weights_, count, queries_, of_keys_);

  const int64_t step = visit.keys.first / kBlockKeys;
  turn.Await(step);
  auto put = [&](const char* part, const LaneVectors& like, double factor,
                 const Strided& x) {
    const Matrix to = tile_.KeyRows(x);
    loops_.put_rows(
        {part, like.row_stride}, count, like.length, factor, !turn.is_first(),
        const_cast<char*>(to.data) + visit.keys.first * to.row_stride,
        to.row_stride);
  };
  put(of_keys_, queries_, request_.scale, request_.of_key);
  put(of_values_, cotangents_, 1, request_.of_value);
  if (pulls_change) change_.AddSideCotangents();
  reweight_.AddSideCotangents();
  turn.Pass(step);
}

void Backward::ClearKeys(int64_t begin, int64_t end) {
  if (begin == end) return;
  for (const Strided* x : {&request_.of_key, &request_.of_value}) {
    const Matrix rows = tile_.KeyRows(*x);
    for (int64_t key = begin; key < end; ++key) {
      std::memset(const_cast<char*>(rows.data) + key * rows.row_stride, 0,
                  x->head_stride);
    }
  }
}

}  // namespace lithe::core::attention
