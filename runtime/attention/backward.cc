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

void Backward::Run(Task& task) {
  tile_.MoveTo(request_.ProblemOf(task.row, task.problem), task.tile);
  const int64_t keys = tile_.problem().keys.count;
  if (tile_.count() == 0) return ClearKeys(0, keys);
  BeginTile(/*wanted=*/true);
  tile_.LoadStatistics(statistics_);
  tile_.Read(request_.cotangent, 1, cotangents_, /*wanted=*/true);
  const double floor = survey_.Floor(tile_, statistics_);
  if (NeedsMeans()) Holds() ? SumMeans(floor) : FindMeans();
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

void Backward::SumMeans(double floor) {
  tile_.Fill(means_, 0);
  const int64_t end = survey_.EndBlock(tile_), vectors = tile_.vectors();
  for (int64_t block = survey_.FirstBlock(tile_); block < end; ++block) {
    const Visit visit = survey_.Plan(tile_, block, floor);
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

void Backward::Pull(const Visit& visit, bool adds, Turn& turn) {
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
                 to.step_stride, !turn.is_first());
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
  tile_.Combine(of_weights, keys_, visit.keys, of_queries_, adds);
  const bool keys_wait =
      spread(of_weights, queries_, request_.of_key, of_keys_);

  turn.Await(step);
  auto put = [&](const char* part, const LaneVectors& like, const Strided& to) {
    loops_.put_rows({part, like.row_stride}, count, like.length, 1,
                    !turn.is_first(), KeyRow(to, visit.keys.first),
                    to.step_stride);
  };
  if (keys_wait) put(of_keys_, queries_, request_.of_key);
  if (values_wait) put(of_values_, cotangents_, request_.of_value);
  if (pulls_change) change_.AddSideCotangents();
  reweight_.AddSideCotangents();
  turn.Pass(step);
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
