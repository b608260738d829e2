// A tile has the cotangents of its queries to itself. To those of keys and
// values it adds in its turn, and the first tile sets them.
//
// The tiles of a task, a *squad*, go through the blocks of keys together. So
// those cotangents pass from one core's cache to another's once for all of
// them.

#include <algorithm>
#include <cstring>
#include <span>

#include "runtime/attention/pass.h"

namespace lithe::core::attention {

Backward::Backward(const Request& request, const Survey& survey, Arena& arena)
    : Pass(request, survey, arena),
      cotangents_(tile_.NewVectors(arena, request.value_width)),
      results_(tile_.NewVectors(arena, request.value_width)),
      of_queries_(tile_.NewVectors(arena, request.width)),
      scales_(tile_.NewPanel(arena, 1)),
      means_(tile_.NewPanel(arena, 1)),
      products_(tile_.NewPanel(arena)),
      reweighted_(tile_.NewPanel(arena)),
      of_weights_(tile_.NewPanel(arena)),
      of_keys_(arena.Take(kBlockKeys * queries_.row_stride)),
      of_values_(arena.Take(kBlockKeys * cotangents_.row_stride)),
      held_products_(request, arena,
                     request.functions.change_grad != nullptr ? kBlockKeys : 0),
      held_weights_(request, arena, kBlockKeys),
      held_of_weights_(request, arena, kBlockKeys) {}

void Backward::Run(Backward* const* passes, Task& task) {
  const std::span squad(passes, task.tiles);
  for (int64_t i = 0; i < task.tiles; ++i) squad[i]->Begin(task, task.tile - i);
  Backward& latest = *squad.front();
  if (latest.tile_.count() == 0) {
    return latest.ClearKeys(0, latest.tile_.problem().keys.count);
  }
  const int64_t end = latest.survey_.EndBlock(latest.tile_);
  for (int64_t block = latest.survey_.FirstBlock(squad.back()->tile_);
       block < end; ++block) {
    bool waited = false;
    for (Backward* pass : squad) waited |= pass->Step(block, task.turn);
    if (waited) task.turn.Pass(block);
  }
  for (Backward* pass : squad) pass->End();
}

void Backward::Begin(const Task& task, int64_t index) {
  tile_.MoveTo(request_.ProblemOf(task.row, task.problem), index);
  if (tile_.count() == 0) return;
  sets_keys_ = task.turn.is_first() && index == task.tile;
  keys_set_ = 0;
  has_pulled_ = false;
  BeginTile(/*wanted=*/true);
  lookahead_.BeginTile(task);
  tile_.LoadStatistics(statistics_);
  tile_.Read(request_.cotangent, 1, cotangents_, /*wanted=*/true);
  floor_ = survey_.Floor(tile_, statistics_);
  if (NeedsMeans()) Holds() ? SumMeans() : FindMeans();
}

bool Backward::Step(int64_t block, Turn& turn) {
  Visit visit = {{block * kBlockKeys, 0}};
  if (block >= survey_.FirstBlock(tile_) && block < survey_.EndBlock(tile_)) {
    visit = survey_.Plan(tile_, block, floor_);
  }
  const Span& keys = visit.keys;
  if (sets_keys_) {
    ClearKeys(keys_set_, keys.first);
    keys_set_ = std::min(tile_.problem().keys.count, keys.first + kBlockKeys);
    // Another tile may go further into this block.
    ClearKeys(keys.first + keys.count, keys_set_);
  }
  if (keys.count == 0) return false;
  Pull(visit, turn);
  has_pulled_ = true;
  return true;
}

void Backward::End() {
  if (sets_keys_) ClearKeys(keys_set_, tile_.problem().keys.count);
  if (!has_pulled_) tile_.Clear(of_queries_);
  tile_.Fill(scales_, request_.scale);
  tile_.Write(of_queries_, scales_, request_.of_query);
}

// The means are summed as the cotangents of the weights are, so the two cancel
// exactly where one key has all the weight.
void Backward::FindMeans() {
  tile_.Read(request_.result, 1, results_);
  const int64_t length = results_.length;
  if (!tile_.is_narrow()) {
    return loops_.lane_dots(results_.panel, cotangents_.panel, length,
                            tile_.vectors(), means_);
  }
  for (int64_t lane = 0; lane < tile_.count(); ++lane) {
    const int64_t at = lane * results_.row_stride;
    loops_.dots({results_.rows + at}, 1, cotangents_.rows + at,
                request_.VectorsFor(length),
                means_ + lane * loops_.element_bytes);
  }
}

void Backward::SumMeans() {
  tile_.Fill(means_, 0);
  const int64_t end = survey_.EndBlock(tile_), vectors = tile_.vectors();
  for (int64_t block = survey_.FirstBlock(tile_); block < end; ++block) {
    const Visit visit = survey_.Plan(tile_, block, floor_);
    if (visit.keys.count == 0) continue;
    const Panels panels = PanelsOf(visit);
    Weigh(visit, panels);
    tile_.Scores(values_, visit.keys, cotangents_, panels.of_weights);
    loops_.lane_dots(Reweight(visit, panels.weights), panels.of_weights,
                     visit.keys.count, vectors, scales_);
    loops_.put_rows({scales_}, 1, vectors * loops_.lanes, 1, /*adds=*/true,
                    means_, 0);
  }
}

Backward::Panels Backward::PanelsOf(const Visit& visit) const {
  if (!Holds()) return {products_, weights_, of_weights_};
  const int64_t i = visit.keys.first / kBlockKeys - survey_.FirstBlock(tile_);
  return {held_products_[i], held_weights_[i], held_of_weights_[i]};
}

void Backward::Weigh(const Visit& visit, const Panels& panels) {
  Score(visit, PullsChange(visit) ? panels.products : panels.weights,
        panels.weights);
  loops_.weigh(panels.weights, visit.keys.count, tile_.vectors(), statistics_);
}

char* Backward::Reweight(const Visit& visit, char* weights) {
  if (request_.functions.reweight == nullptr) return weights;
  reweight_.ReadBlock(visit.keys);
  reweight_.Apply(request_.functions.reweight, weights, reweighted_);
  return reweighted_;
}

void Backward::Pull(const Visit& visit, Turn& turn) {
  const BlockFunctions& functions = request_.functions;
  const int64_t count = visit.keys.count, vectors = tile_.vectors();
  const bool pulls_change = PullsChange(visit);
  const Panels panels = PanelsOf(visit);
  char* const of_weights = panels.of_weights;
  if (!Holds()) {
    Weigh(visit, panels);
  } else if (pulls_change) {
    change_.ReadBlock(visit.keys);
  }
  char* used = Reweight(visit, panels.weights);
  if (request_.rounding.values != 0) {
    RoundPanel(request_, used, count, reweighted_);
    used = reweighted_;
  }
  const int64_t step = visit.keys.first / kBlockKeys;
  const bool is_early = !turn.IsAt(step);
  // These go straight to their place if they can. Else they wait in a part.
  auto spread = [&](const char* weights, const LaneVectors& x,
                    const Strided& to, char* part) {
    if (is_early || !request_.FillsVectors(x.length)) {
      tile_.Spread(weights, count, x, part, x.row_stride, /*adds=*/false);
      return true;
    }
    tile_.Spread(weights, count, x, KeyRow(to, visit.keys.first),
                 to.step_stride, !sets_keys_);
    return false;
  };
  const bool values_wait =
      spread(used, cotangents_, request_.of_value, of_values_);

  if (!Holds()) tile_.Scores(values_, visit.keys, cotangents_, of_weights);
  if (functions.reweight_grad != nullptr) {
    reweight_.Pull(functions.reweight_grad, panels.weights, of_weights);
  }
  loops_.pull_softmax(of_weights, panels.weights, count, vectors,
                      NeedsMeans() ? means_ : nullptr);
  if (pulls_change)
    change_.Pull(functions.change_grad, panels.products, of_weights);
  if (request_.rounding.scores != 0)
    RoundCotangents(request_, of_weights, count);
  tile_.Combine(of_weights, keys_, visit.keys, of_queries_, has_pulled_);
  const bool keys_wait =
      spread(of_weights, queries_, request_.of_key, of_keys_);

  turn.Await(step);
  auto put = [&](const char* part, const LaneVectors& like, const Strided& to) {
    loops_.put_rows({part, like.row_stride}, count, like.length, 1, !sets_keys_,
                    KeyRow(to, visit.keys.first), to.step_stride);
  };
  if (keys_wait) put(of_keys_, queries_, request_.of_key);
  if (values_wait) put(of_values_, cotangents_, request_.of_value);
  if (pulls_change) change_.AddSideCotangents();
  reweight_.AddSideCotangents();
}

char* Backward::KeyRow(const Strided& x, int64_t key) const {
  return const_cast<char*>(tile_.KeyRows(x).data) + key * x.step_stride;
}

void Backward::ClearKeys(int64_t begin, int64_t end) {
  if (begin == end) return;
  for (const Strided* x : {&request_.of_key, &request_.of_value}) {
    char* row = KeyRow(*x, begin);
    for (int64_t key = begin; key < end; ++key, row += x->step_stride) {
      std::memset(row, 0, x->head_stride);
    }
  }
}

}  // namespace lithe::core::attention
