// What an optimiser knows on the host about how it has been used.

#ifndef LITHE_TRAINING_OPTIMIZER_RECORD_H_
#define LITHE_TRAINING_OPTIMIZER_RECORD_H_

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "lithe/optimizers.h"

namespace lithe::internal {

class OptimizerRecord {
 public:
  static OptimizerRecord& Of(const Optimizer& optimizer) {
    return *optimizer.record_;
  }

  explicit OptimizerRecord(double rate);
  OptimizerRecord(const OptimizerRecord&) = delete;
  OptimizerRecord& operator=(const OptimizerRecord&) = delete;
  ~OptimizerRecord();

  // Notes that the optimiser updates `weights`.
  void Claim(const std::vector<Variable>& weights);
  // Whether another optimiser that is alive updates `weight`.
  bool IsClaimedElsewhere(const Variable& weight) const;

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

 private:
  std::set<int64_t> claimed_;  // Guarded by the mutex of all records.
};

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_OPTIMIZER_RECORD_H_
