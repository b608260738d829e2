// Prefixes are the nodes of a tree, so a frame costs the same however long they
// have grown.

#include <algorithm>
#include <cmath>

#include "runtime/call/call.h"
#include "runtime/routines/routines.h"

namespace lithe::core::routines {
namespace {

constexpr int64_t kNone = -1;

double LogAdd(double a, double b) {
  if (a < b) std::swap(a, b);
  return b == -HUGE_VAL ? a : a + std::log1p(std::exp(b - a));
}

struct Prefix {
  int64_t parent = kNone;
  int64_t label = kNone;
  int64_t sibling = kNone;
  int64_t first_child = kNone;
  // Its place among the beams, if it is one.
  int64_t beam = kNone;
};

struct Beam {
  // The prefix is `node`, and then `label` if there is one.
  int64_t node;
  int64_t label;
  // Of the alignments that end on a blank, on a label, and both.
  double on_blank;
  double on_label;
  double total;
  // Decides ties.
  int64_t order;
};

bool IsBetter(const Beam& a, const Beam& b) {
  return a.total != b.total ? a.total > b.total : a.order < b.order;
}

// The search of one row.
class Search {
 public:
  static int64_t Bytes(int64_t frames, int64_t width) {
    return 2 * width * int64_t{sizeof(Beam)} +
           (frames * width + 1) * int64_t{sizeof(Prefix)};
  }

  Search(void* memory, int64_t width, int64_t classes, int64_t blank)
      : width_(width),
        classes_(classes),
        blank_(blank),
        beams_(static_cast<Beam*>(memory)),
        kept_(beams_ + width),
        nodes_(reinterpret_cast<Prefix*>(kept_ + width)) {
    nodes_[0] = {.beam = 0};
    beams_[0] = {0, kNone, 0, -HUGE_VAL, 0, 0};
  }

  void Advance(const double* frame) {
    kept_count_ = 0;
    for (int64_t i = 0; i < count_; ++i) Offer(Stay(i, frame));
    for (int64_t i = 0; i < count_; ++i) {
      const Beam& beam = beams_[i];
      for (int64_t label = 0; label < classes_; ++label) {
        if (beam.total + frame[label] <= Threshold() || label == blank_)
          continue;
        // Stay() has counted the ways into a prefix that is a beam.
        const int64_t child = Child(beam.node, label);
        if (child != kNone && nodes_[child].beam != kNone) continue;
        const double score = Before(beam, label) + frame[label];
        Offer({beam.node, label, -HUGE_VAL, score, score,
               count_ + i * classes_ + label});
      }
    }
    for (int64_t i = 0; i < count_; ++i) nodes_[beams_[i].node].beam = kNone;
    std::sort_heap(kept_, kept_ + kept_count_, IsBetter);
    std::swap(beams_, kept_);
    count_ = kept_count_;
    for (int64_t i = 0; i < count_; ++i) {
      Beam& beam = beams_[i];
      if (beam.label != kNone) beam.node = Grow(beam.node, beam.label);
      nodes_[beam.node].beam = i;
    }
  }

  double Score(int64_t path) const {
    return path < count_ ? beams_[path].total : -HUGE_VAL;
  }

  // Returns the number of labels.
  int64_t Write(int64_t path, int64_t* labels) const {
    if (path >= count_) return 0;
    int64_t length = 0;
    for (int64_t at = beams_[path].node; at != 0; at = nodes_[at].parent) {
      labels[length++] = nodes_[at].label;
    }
    std::reverse(labels, labels + length);
    return length;
  }

 private:
  // The alignments of `beam` that `label` may follow as a new one.
  double Before(const Beam& beam, int64_t label) const {
    return nodes_[beam.node].label == label ? beam.on_blank : beam.total;
  }

  Beam Stay(int64_t index, const double* frame) const {
    const Beam& beam = beams_[index];
    const Prefix& prefix = nodes_[beam.node];
    const double on_blank = beam.total + frame[blank_];
    double on_label = -HUGE_VAL;
    if (prefix.parent != kNone) {
      on_label = beam.on_label + frame[prefix.label];
      if (const int64_t from = nodes_[prefix.parent].beam; from != kNone) {
        on_label = LogAdd(
            on_label, Before(beams_[from], prefix.label) + frame[prefix.label]);
      }
    }
    return {beam.node, kNone, on_blank, on_label, LogAdd(on_blank, on_label),
            index};
  }

  // Offers come in their order, so one must beat this to be kept.
  double Threshold() const {
    return kept_count_ == width_ ? kept_[0].total : -HUGE_VAL;
  }

  void Offer(const Beam& beam) {
    if (!(beam.total > Threshold())) return;
    if (kept_count_ == width_) {
      std::pop_heap(kept_, kept_ + kept_count_--, IsBetter);
    }
    kept_[kept_count_++] = beam;
    std::push_heap(kept_, kept_ + kept_count_, IsBetter);
  }

  int64_t Child(int64_t node, int64_t label) const {
    int64_t child = nodes_[node].first_child;
    while (child != kNone && nodes_[child].label != label) {
      child = nodes_[child].sibling;
    }
    return child;
  }

  int64_t Grow(int64_t node, int64_t label) {
    if (const int64_t child = Child(node, label); child != kNone) return child;
    nodes_[node_count_] = {node, label, nodes_[node].first_child};
    nodes_[node].first_child = node_count_;
    return node_count_++;
  }

  int64_t width_;
  int64_t classes_;
  int64_t blank_;
  // Best first.
  Beam* beams_;
  int64_t count_ = 1;
  // The next beams, as a heap with the worst on top.
  Beam* kept_;
  int64_t kept_count_ = 0;
  Prefix* nodes_;
  int64_t node_count_ = 1;
};

void SearchRow(const RoutineCall& call, int64_t row, void* memory) {
  const int64_t classes = call.operands[0].dims[1];
  const int64_t paths = call.results[1].dims[1];
  const int64_t blank = call.parameters[0];
  const auto* split = static_cast<const int64_t*>(call.operands[1].data) + row;
  const auto* frames = static_cast<const double*>(call.operands[0].data);
  auto* labels = static_cast<int64_t*>(call.results[0].data);
  auto* lengths = static_cast<int64_t*>(call.results[1].data) + row * paths;
  auto* scores = static_cast<double*>(call.results[2].data) + row * paths;

  std::fill(labels + split[0] * paths, labels + split[1] * paths, kNone);
  if (!std::all_of(frames + split[0] * classes, frames + split[1] * classes,
                   [](double x) { return x < HUGE_VAL; })) {
    std::fill_n(lengths, paths, 0);
    std::fill_n(scores, paths, NAN);
    return;
  }
  Search search(memory, call.parameters[1], classes,
                blank < 0 ? blank + classes : blank);
  for (int64_t t = split[0]; t < split[1]; ++t)
    search.Advance(frames + t * classes);
  labels += split[0] * paths;
  for (int64_t path = 0; path < paths; ++path) {
    scores[path] = search.Score(path);
    lengths[path] = search.Write(path, labels);
    labels += lengths[path];
  }
}

}  // namespace

void CtcBeamSearch(Context* context, const RoutineCall& call) {
  const int64_t rows = call.results[1].dims[0];
  if (rows == 0) return;
  const auto* splits = static_cast<const int64_t*>(call.operands[1].data);
  int64_t longest = 0;
  for (int64_t row = 0; row < rows; ++row) {
    longest = std::max(longest, splits[row + 1] - splits[row]);
  }
  const int64_t bytes = Search::Bytes(longest, call.parameters[1]);
  const int64_t workers = std::min<int64_t>(WorkerCount(context), rows);
  auto* memory = static_cast<char*>(Allocate(context, workers * bytes));
  ParallelFor(context, rows, [&](int64_t row, int worker) {
    SearchRow(call, row, memory + worker * bytes);
  });
  Release(context, memory);
}

}  // namespace lithe::core::routines
