// Interprets lithe.ctc_beam_search, with each prefix spelled out.

#include <algorithm>
#include <cmath>
#include <map>

#include "compiler/interpreter/rules.h"
#include "compiler/interpreter/tensor_ops.h"

namespace lithe::interpreter {
namespace {

double LogAdd(double a, double b) {
  const double high = std::max(a, b), low = std::min(a, b);
  return low == -HUGE_VAL ? high : high + std::log1p(std::exp(low - high));
}

struct Beam {
  double total() const { return LogAdd(on_blank, on_label); }

  std::vector<int64_t> labels;
  double on_blank = -HUGE_VAL;
  double on_label = -HUGE_VAL;
};

std::vector<Beam> Advance(const std::vector<Beam>& beams,
                          llvm::ArrayRef<Cell> frame, size_t blank,
                          size_t width) {
  std::vector<Beam> next;
  std::map<std::vector<int64_t>, size_t> places;
  for (const Beam& beam : beams) {
    places[beam.labels] = next.size();
    next.push_back({beam.labels, beam.total() + frame[blank].real});
    if (beam.labels.empty()) continue;
    next.back().on_label = beam.on_label + frame[beam.labels.back()].real;
  }
  for (const Beam& beam : beams) {
    for (int64_t label : llvm::seq<int64_t>(frame.size())) {
      if (label == static_cast<int64_t>(blank)) continue;
      const bool repeats = !beam.labels.empty() && beam.labels.back() == label;
      std::vector<int64_t> labels = beam.labels;
      labels.push_back(label);
      const auto [place, is_new] = places.try_emplace(labels, next.size());
      if (is_new) next.push_back({labels});
      double& on_label = next[place->second].on_label;
      on_label = LogAdd(on_label, (repeats ? beam.on_blank : beam.total()) +
                                      frame[label].real);
    }
  }
  std::vector<std::pair<double, size_t>> order;
  for (auto [place, beam] : llvm::enumerate(next)) {
    if (beam.total() > -HUGE_VAL) order.emplace_back(-beam.total(), place);
  }
  llvm::sort(order);
  order.resize(std::min(order.size(), width));
  std::vector<Beam> kept;
  kept.reserve(order.size());
  for (const auto& [cost, place] : order) kept.push_back(next[place]);
  return kept;
}

const char* CtcBeamSearch(ir::CtcBeamSearchOp op, const Step& step) {
  const Tensor &frames = step.operands[0], &splits = step.operands[1];
  const Tensor &labels = step.results[0], &lengths = step.results[1];
  const int64_t classes = frames.dims[1], paths = lengths.dims[1];
  const auto from_either_end = static_cast<int64_t>(op.getBlank());
  const int64_t blank = from_either_end + (from_either_end < 0 ? classes : 0);
  if (!Divides(splits, frames.dims[0]))
    return "the splits do not divide the frames";
  if (blank < 0 || blank >= classes) return "the blank is not a class";
  for (int64_t i : llvm::seq(labels.count())) labels.cells()[i].integer = -1;
  for (int64_t row : llvm::seq(lengths.dims[0])) {
    const int64_t first = splits.cells()[row].integer;
    std::vector<Beam> beams = {{.labels = {}, .on_blank = 0}};
    double missing = -HUGE_VAL;
    for (int64_t t = first; t < splits.cells()[row + 1].integer; ++t) {
      const llvm::ArrayRef<Cell> frame(&frames.cells()[t * classes], classes);
      if (llvm::any_of(frame, [](Cell x) { return !(x.real < HUGE_VAL); })) {
        beams.clear();
        missing = NAN;
      }
      beams = Advance(beams, frame, blank, op.getWidth());
    }
    beams.resize(paths,
                 {.labels = {}, .on_blank = missing, .on_label = missing});
    int64_t place = first * paths;
    for (int64_t path : llvm::seq(paths)) {
      const Beam& beam = beams[path];
      lengths.cells()[row * paths + path].integer = std::ssize(beam.labels);
      step.results[2].cells()[row * paths + path].real = beam.total();
      for (int64_t label : beam.labels) labels.cells()[place++].integer = label;
    }
  }
  return nullptr;
}

}  // namespace

void AddSequenceOps(RuleTable& rules) { rules.Add(CtcBeamSearch); }

}  // namespace lithe::interpreter
