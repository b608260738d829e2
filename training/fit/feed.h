// How a dataset's fields reach a model.

#ifndef LITHE_TRAINING_FIT_FEED_H_
#define LITHE_TRAINING_FIT_FEED_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "lithe/fit.h"

namespace lithe::internal {

// What the fields are for.
struct Roles {
  std::vector<std::string> inputs;  // Empty for all the others.
  std::string label;
  std::string weights;
  bool needs_label = true;
};

// One batch, inside a trace. Those without a field are empty.
struct Outcome {
  Expr labels;
  Expr predictions;
  Expr weights;
};

// `status`, with the part of the work that it came from: "batch 3: ...".
absl::Status During(const std::string& part, const absl::Status& status);

// Whether a batching step made the elements, or their first dim is "batch".
bool IsBatched(const Dataset& data);

// `data` itself if `batch_size` is 0.
absl::StatusOr<Dataset> InBatches(const Dataset& data, int64_t batch_size);

// This rank's rows of each batch. All ranks call it, with the same `batches`.
absl::StatusOr<Dataset> ShareOfThisRank(const Dataset& batches);

// Traces the model on a batch, and then `finish`, which gives the results. The
// function takes an element of `batches`.
absl::StatusOr<Function> TraceModel(
    const ModelRef& model, const Dataset& batches, const Roles& roles,
    const std::function<std::vector<Expr>(const Outcome&)>& finish,
    const TraceOptions& options, Location loc);

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_FIT_FEED_H_
