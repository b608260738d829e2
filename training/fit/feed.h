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
  // False if an earlier trace has given the warnings about this data.
  bool warns = true;
};

// One batch, inside a trace. Those without a field are empty.
struct Outcome {
  Expr labels;
  Expr predictions;
  Expr weights;
};

// `status`, with the part of the work that it came from: "batch 3: ...".
absl::Status During(const std::string& part, const absl::Status& status);

// The fields that the model takes, in order: those of `roles`, or else the
// others. `trained_on` are those that it took before, which bind by name.
absl::StatusOr<std::vector<std::string>> BindInputs(
    const ModelRef& model, const Dataset& batches, const Roles& roles,
    const std::vector<std::string>& trained_on);

// Whether a batching step made the elements, or their first dim is "batch".
bool IsBatched(const Dataset& data);

// `data` itself if `batch_size` is 0.
absl::StatusOr<Dataset> InBatches(const Dataset& data, int64_t batch_size);

// Traces the model on a batch, and then `finish`, which gives the results. The
// function takes an element of `batches`.
absl::StatusOr<Function> TraceModel(
    const ModelRef& model, const Dataset& batches, const Roles& roles,
    const std::function<std::vector<Expr>(const Outcome&)>& finish,
    const TraceOptions& options, Location loc);

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_FIT_FEED_H_
