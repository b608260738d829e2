// Scores, and the running softmax that turns them into results.

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/attention/pass.h"

namespace lithe::core::attention {

Pass::Pass(const Request& request, const Survey& survey, Arena& arena)
    : request_(request),
      loops_(request.loops),
      survey_(survey),
      tile_(request, arena),
      change_(Stage::Change(request, tile_, arena)),
      reweight_(Stage::Reweight(request, tile_, arena)),
      queries_(tile_.NewVectors(arena, request.width)),
      statistics_(tile_.NewPanel(arena, 3)),
      weights_(tile_.NewPanel(arena)) {}

void Pass::BeginTile(bool wanted) {
  keys_ = tile_.KeyRows(request_.key);
  values_ = tile_.KeyRows(request_.value);
  tile_.Read(request_.query, request_.scale, queries_, wanted);
  change_.BeginTile();
  reweight_.BeginTile();
}

char* Pass::Score(const Visit& visit, char* products, char* changed) {
  tile_.Scores(keys_, visit.keys, queries_, products);
  char* scores = products;
  if (Changes(visit)) {
    change_.ReadBlock(visit.keys);
    change_.Apply(request_.functions.change, products, scores = changed);
  }
  tile_.HideOutsideBand(scores, visit.keys);
  return scores;
}

Forward::Forward(const Request& request, const Survey& survey, Arena& arena)
    : Pass(request, survey, arena),
      sums_(tile_.NewVectors(arena, request.value_width)) {}

void Forward::Run(Task& task) {
  tile_.MoveTo(request_.ProblemOf(task.row, task.problem), task.tile);
  BeginTile(/*wanted=*/false);
  // Faint keys count only for a query that has no others.
  const double rest = Accumulate(HUGE_VAL);
  if (rest >= survey_.Floor(tile_, statistics_)) {
    Accumulate(std::numeric_limits<double>::lowest());
  }
  const bool has_keys = tile_.problem().keys.count > 0;
  loops_.invert_sums(statistics_, tile_.vectors(),
                     request_.nan_if_blind != 0 && has_keys ? NAN : 0);
  tile_.Write(sums_, statistics_ + request_.panel_stride(), request_.result);
  tile_.SaveStatistics(statistics_);
}

double Forward::Accumulate(double floor) {
  const int64_t stride = request_.panel_stride();
  tile_.Fill(statistics_, loops_.element_bytes == sizeof(float)
                              ? std::numeric_limits<float>::lowest()
                              : std::numeric_limits<double>::lowest());
  tile_.Fill(statistics_ + stride, 0);
  double rest = -HUGE_VAL;
  bool adds = false;
  const int64_t end = survey_.EndBlock(tile_);
  for (int64_t block = survey_.FirstBlock(tile_); block < end; ++block) {
    const Visit visit = survey_.Plan(tile_, block, floor);
    rest = std::max(rest, visit.rest);
    if (visit.keys.count == 0) continue;
    Score(visit, weights_, weights_);
    const bool shrinks = loops_.exponentiate(weights_, visit.keys.count,
                                             tile_.vectors(), statistics_);
    if (shrinks && adds) tile_.Scale(sums_, statistics_ + 2 * stride);
    if (BlockFunction* reweight = request_.functions.reweight) {
      reweight_.ReadBlock(visit.keys);
      reweight_.Apply(reweight, weights_, weights_);
    }
    tile_.Combine(weights_, values_, visit.keys, sums_, adds);
    adds = true;
  }
  if (!adds) tile_.Clear(sums_);
  return rest;
}

}  // namespace lithe::core::attention
