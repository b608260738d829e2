#include "training/fit/batches.h"

#include <tuple>

#include "absl/strings/str_format.h"
#include "lithe/communicator.h"
#include "lithe/status_macros.h"
#include "training/fit/digest.h"
#include "training/fit/feed.h"
#include "training/fit_memory.h"

namespace lithe::internal {
namespace {

// A text that BroadcastState can carry.
struct SharedText : Stateful {
  void ListState(StateList& state) override {
    state.AddBytes("text", text, [this](const std::string& sent) {
      return [this, sent] { text = sent; };
    });
  }
  std::string text;
};

absl::StatusOr<std::string> DigestOfFirst(const Dataset& data) {
  LITHE_ASSIGN_OR_RETURN(const auto first, DatasetIterator(data).Next());
  if (!first) return "";
  std::vector<std::string> names;
  for (const auto& [name, value] : *first) names.push_back(name);
  return std::to_string(AddToDigest(0, *first, names));
}

Dataset Shuffled(const Dataset& examples, const Order& order, int64_t seed) {
  return order.shuffles ? examples.Shuffle({seed, order.buffer}) : examples;
}

// Moves a share of `data` to the validation data of `batches`.
absl::Status HoldOut(Dataset& data, double fraction, const Order& order,
                     Batches& batches) {
  if (data.varies_by_epoch()) {
    return absl::InvalidArgumentError(
        "validation_fraction would give every epoch the order and the random "
        "maps of the first. Split the data before those steps, or pass the "
        "plain examples with a batch_size");
  }
  const auto [kept, held] =
      Shuffled(data, order, ~order.seed).Split(1 - fraction);
  LITHE_RETURN_IF_ERROR(kept.status());
  if (kept.size() == 0 || held.size() == 0) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "a validation_fraction of %g leaves %d elements for training and %d "
        "for validation; each needs at least one",
        fraction, *kept.size(), *held.size()));
  }
  LITHE_ASSIGN_OR_RETURN(const std::string first, DigestOfFirst(data));
  batches.split_data =
      absl::StrFormat("%d %s", *kept.size() + *held.size(), first);
  batches.split = absl::StrFormat(
      "a validation_fraction of %.15g, %s", fraction,
      order.shuffles ? absl::StrFormat("with seed %d and shuffle_buffer %d",
                                       order.seed, order.buffer)
                     : "from the end");
  batches.validation = held;
  data = kept;
  return absl::OkStatus();
}

}  // namespace

Order Order::Of(const FitOptions& options) {
  if (!options.shuffle || options.batch_size == 0) return {options.batch_size};
  return {options.batch_size, 1, options.seed, options.shuffle_buffer};
}

absl::StatusOr<Batches> Prepare(Dataset data, const FitOptions& options,
                                const Order& order) {
  if (data.endless() && options.steps_per_epoch == 0) {
    return absl::InvalidArgumentError(
        "the dataset repeats for ever, so an epoch would never end; set "
        "steps_per_epoch, or remove Repeat");
  }
  Batches batches;
  batches.validation = options.validation;
  if (options.validation_fraction > 0) {
    LITHE_RETURN_IF_ERROR(
        HoldOut(data, options.validation_fraction, order, batches));
  }
  LITHE_ASSIGN_OR_RETURN(
      batches.training,
      InBatches(Shuffled(data, order, order.seed), order.batch_size));
  if (batches.validation && !IsBatched(*batches.validation)) {
    LITHE_ASSIGN_OR_RETURN(batches.validation,
                           InBatches(*batches.validation, order.batch_size));
  }
  batches.whole_training = batches.training;
  batches.whole_validation = batches.validation;
  return batches;
}

absl::Status CheckSplit(const Batches& batches, const FitMemory& memory) {
  if (batches.split_data != memory.split_data ||
      batches.split == memory.split) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(absl::StrFormat(
      "this model was fitted on this data with %s, so %s would validate on "
      "examples that it trained on. Keep those options, as each fit shuffles "
      "anew anyway, or pass `validation` data",
      memory.split, batches.split));
}

void RememberSplit(const Batches& batches, FitMemory& memory) {
  if (batches.split.empty()) return;
  memory.split = batches.split;
  memory.split_data = batches.split_data;
}

absl::StatusOr<Dataset> ShareOfThisRank(const Dataset& batches) {
  // Data that is already sharded, or shuffled with another seed on each rank,
  // would silently lose examples. Its first batch gives it away.
  LITHE_ASSIGN_OR_RETURN(const std::string own, DigestOfFirst(batches));
  SharedText wanted;
  wanted.text = own;
  LITHE_RETURN_IF_ERROR(BroadcastState(wanted));
  if (own != wanted.text) {
    return absl::InvalidArgumentError(
        "its first batch is not that of rank 0. Give every rank the whole "
        "dataset and the same seed; each then takes its share of every batch");
  }
  return batches.ShardBatches(RankCount(), ThisRank());
}

absl::Status ShareAmongRanks(Batches& batches) {
  LITHE_ASSIGN_OR_RETURN(batches.training, ShareOfThisRank(batches.training));
  if (batches.validation) {
    LITHE_ASSIGN_OR_RETURN(batches.validation,
                           ShareOfThisRank(*batches.validation));
  }
  return absl::OkStatus();
}

}  // namespace lithe::internal
