// What an optimiser knows on the host about how it has been used.

#ifndef LITHE_TRAINING_OPTIMIZER_RECORD_H_
#define LITHE_TRAINING_OPTIMIZER_RECORD_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "absl/functional/function_ref.h"
#include "lithe/optimizers.h"

namespace lithe::internal {

// The tables that an optimiser updates row by row, if they are only looked up.
enum class RowUpdates {
  kNone,
  // Those that are marked as row-wise.
  kMarked,
  // Those, and any for which it is quicker and gives the same numbers.
  kMarkedOrFree,
  kAll,
};

struct WeightAverage {
  Variable weight;
  Variable average;
  Variable samples;
};

class OptimizerRecord {
 public:
  static OptimizerRecord& Of(const Optimizer& optimizer) {
    return *optimizer.record_;
  }

  OptimizerRecord(double rate, double decay);
  OptimizerRecord(const OptimizerRecord&) = delete;
  OptimizerRecord& operator=(const OptimizerRecord&) = delete;
  ~OptimizerRecord();

  // Notes that the optimiser updates `weights`.
  void Claim(const std::vector<Variable>& weights);
  // Those of `used` that are trainable, but that neither `model` has nor
  // another optimiser updates, and that a gradient `reaches`. That is asked
  // only if there is any to ask about.
  std::vector<Variable> LeftUntrained(
      std::vector<Variable> used, const nn::Module& model,
      absl::FunctionRef<std::vector<bool>(const std::vector<Variable>&)>
          reaches) const;

  // The rate that it was made with, to which those of its groups relate.
  const double first_rate;
  // For variables whose groups state none.
  const double weight_decay;
  RowUpdates row_updates = RowUpdates::kNone;
  // The rate that the program asked for, as opposed to one set while training.
  double stated_rate;
  // The rate when the last fit ended. Any other was stated since.
  double rate_after_fit;
  // The count of updates then, unless that fit resumed from beyond its epochs.
  std::optional<int64_t> end_of_fit;
  // Whether it has been traced or restored, after which a new rate is a part of
  // training.
  bool begun = false;
  // Whether accumulated steps are weighed by their counts of elements.
  bool counts = false;
  // The weights of the latest step that was traced to accumulate.
  std::vector<Variable> accumulating;
  // Those of them that are updated row by row.
  std::vector<Variable> accumulating_rows;
  // By the id of the weight.
  std::map<int64_t, WeightAverage> averages;

 private:
  // Whether another optimiser that is alive updates `weight`.
  bool IsClaimedElsewhere(const Variable& weight) const;

  std::set<int64_t> claimed_;  // Guarded by the mutex of all records.
};

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_OPTIMIZER_RECORD_H_
