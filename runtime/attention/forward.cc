// Scores, and the running softmax that turns them into results.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "runtime/attention/pass.h"

namespace lithe::core::attention {

Pass::Pass(const Request& request, const Survey& survey, Arena& arena)
    : request_(request),
      loops_(request.loops),
      survey_(survey),
      tile_(request, arena),
      lookahead_(request, tile_),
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
  lookahead_.BeginBlock(visit.keys);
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
      sums_(tile_.NewVectors(arena, request.value_width)),
      exponentials_(request, arena, kBlockKeys),
      highest_(request, arena, 1),
      rounded_(request, arena) {}

void Forward::Run(const Task& task) {
  tile_.MoveTo(request_.ProblemOf(task.row, task.problem), task.tile);
  BeginTile(/*wanted=*/false);
  lookahead_.BeginTile(task);
  // Faint keys count only for a query that has no others.
  double floor = HUGE_VAL;
  const double rest = Accumulate(floor);
  if (rest >= survey_.Floor(tile_, statistics_)) {
    floor = std::numeric_limits<double>::lowest();
    Accumulate(floor);
  }
  const bool has_keys = tile_.problem().keys.count > 0;
  loops_.invert_sums(statistics_, tile_.vectors(),
                     request_.nan_if_blind != 0 && has_keys ? NAN : 0);
  char* factors = statistics_ + request_.panel_stride();
  if (request_.rounds()) {
    CombineHeld(floor);
    // Ones, but for the NaNs.
    tile_.Fill(weights_, 1);
    loops_.put_rows({factors}, 1, tile_.vectors() * loops_.lanes, 0,
                    /*adds=*/true, weights_, 0);
    factors = weights_;
  }
  tile_.Write(sums_, factors, request_.result);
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
  const int64_t first = survey_.FirstBlock(tile_),
                end = survey_.EndBlock(tile_);
  for (int64_t block = first; block < end; ++block) {
    const Visit visit = survey_.Plan(tile_, block, floor);
    rest = std::max(rest, visit.rest);
    if (visit.keys.count == 0) continue;
    if (request_.rounds()) {
      if (request_.rounds_key_blocks) {
        keys_ = rounded_.Of(tile_.KeyRows(request_.key), visit.keys,
                            request_.width);
      }
      char* const held = exponentials_[block - first];
      Score(visit, held, held);
      loops_.exponentiate(held, visit.keys.count, tile_.vectors(), statistics_);
      std::memcpy(highest_[block - first], statistics_, stride);
      continue;
    }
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

void Forward::CombineHeld(double floor) {
  bool adds = false;
  const int64_t first = survey_.FirstBlock(tile_),
                end = survey_.EndBlock(tile_);
  for (int64_t block = first; block < end; ++block) {
    const Span keys = survey_.Plan(tile_, block, floor).keys;
    if (keys.count == 0) continue;
    char* const weights = exponentials_[block - first];
    char* const factors = highest_[block - first];
    loops_.weigh(factors, 1, tile_.vectors(), statistics_);
    loops_.scale_lanes(weights, keys.count, tile_.vectors(), factors);
    if (BlockFunction* reweight = request_.functions.reweight) {
      reweight_.ReadBlock(keys);
      reweight_.Apply(reweight, weights, weights);
    }
    if (request_.rounding.values != 0) {
      RoundPanel(request_, weights, keys.count, weights);
    }
    tile_.Combine(weights,
                  request_.rounds_value_blocks
                      ? rounded_.Of(values_, keys, request_.value_width)
                      : values_,
                  keys, sums_, adds);
    adds = true;
  }
}

}  // namespace lithe::core::attention
