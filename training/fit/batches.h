// How the data of a fit is split, shuffled, batched and shared among ranks.

#ifndef LITHE_TRAINING_FIT_BATCHES_H_
#define LITHE_TRAINING_FIT_BATCHES_H_

#include <cstdint>
#include <optional>
#include <string>

#include "lithe/fit.h"

namespace lithe::internal {

// The options that decide which examples are in which batch.
struct Order {
  static Order Of(const FitOptions& options);

  int64_t batch_size = 0;
  // 1 or 0. Without a shuffle, the rest are 0.
  int64_t shuffles = 0;
  int64_t seed = 0;
  int64_t buffer = 0;
};

struct Batches {
  // This rank's rows.
  Dataset training;
  std::optional<Dataset> validation;
  // The rows of all ranks.
  Dataset whole_training;
  std::optional<Dataset> whole_validation;
  // The options that chose the examples of a validation_fraction, in words, and
  // the size and the start of the data. Both are empty if there is none.
  std::string split;
  std::string split_data;
};

absl::StatusOr<Batches> Prepare(Dataset data, const FitOptions& options,
                                const Order& order);

// Refuses to hold out examples that an earlier fit of the model trained on.
absl::Status CheckSplit(const Batches& batches, const FitMemory& memory);
void RememberSplit(const Batches& batches, FitMemory& memory);

// This rank's rows of each batch. All ranks call these, with the same data.
absl::StatusOr<Dataset> ShareOfThisRank(const Dataset& batches);
absl::Status ShareAmongRanks(Batches& batches);

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_FIT_BATCHES_H_
