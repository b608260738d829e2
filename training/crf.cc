#include "lithe/crf.h"

#include <cmath>

#include "absl/strings/str_format.h"
#include "lithe/ops.h"
#include "training/inputs.h"

namespace lithe::nn {
namespace {

using namespace lithe::internal;  // NOLINT: the shared checks.

bool RequireForEachTag(const char* option, int64_t size, int64_t tags) {
  return Require(
      size == tags,
      absl::StrFormat("the option `%s` must cover the %d tags of the "
                      "emissions, but covers %d",
                      option, tags, size));
}

// `scores`, with -inf for what is not `allowed`.
Expr Constrained(const Expr& scores, const std::vector<bool>& allowed) {
  if (allowed.empty()) return scores;
  return Select(Reshape(Tensor::Vector(allowed), scores.shape()), scores,
                -HUGE_VAL);
}

}  // namespace

Crf::Scores Crf::ScoresFor(const Expr& emissions) {
  if (!RequireBatchOf("Crf", emissions, 1)) return {};
  const int64_t tags = emissions.dim(-1).RequireStatic();
  const WeightOptions weight = {options().initializer,
                                internal::WeightType(emissions)};
  std::vector<bool> pairs;
  for (const std::vector<bool>& next : options().allowed_transitions) {
    if (!RequireForEachTag("allowed_transitions", std::ssize(next), tags) ||
        !RequireForEachTag("allowed_transitions",
                           std::ssize(options().allowed_transitions), tags)) {
      return {};
    }
    pairs.insert(pairs.end(), next.begin(), next.end());
  }
  auto boundary = [&](const char* name, const char* option,
                      const std::vector<bool>& allowed) -> Expr {
    if (allowed.empty()
            ? !options().use_boundary
            : !RequireForEachTag(option, std::ssize(allowed), tags)) {
      return {};
    }
    return Constrained(options().use_boundary
                           ? Weight(name, {tags}, weight)
                           : Zeros({tags}, internal::WeightType(emissions)),
                       allowed);
  };
  return {
      Constrained(Weight("transitions", {tags, tags}, weight), pairs),
      {boundary("start_transitions", "allowed_starts",
                options().allowed_starts),
       boundary("end_transitions", "allowed_ends", options().allowed_ends)}};
}

Expr Crf::LogLikelihood(const Expr& tags, const Expr& emissions, Location loc) {
  Call call(*this, loc);
  const Scores scores = ScoresFor(emissions);
  return call.Return(
      CrfLogLikelihood(tags, emissions, scores.transitions, scores.boundary));
}

Expr Crf::Marginals(const Expr& emissions, Location loc) {
  Call call(*this, loc);
  const Scores scores = ScoresFor(emissions);
  return call.Return(
      CrfMarginals(emissions, scores.transitions, scores.boundary));
}

CrfDecodeResult Crf::Decode(const Expr& emissions, Location loc) {
  Call call(*this, loc);
  const Scores scores = ScoresFor(emissions);
  CrfDecodeResult path =
      CrfDecode(emissions, scores.transitions, scores.boundary);
  call.Return(path.tags);
  return path;
}

Expr Crf::Forward(const Expr& emissions) {
  const Scores scores = ScoresFor(emissions);
  return CrfDecode(emissions, scores.transitions, scores.boundary).tags;
}

}  // namespace lithe::nn
