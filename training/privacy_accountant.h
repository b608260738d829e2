// Rényi differential privacy of the sampled Gaussian mechanism.

#ifndef LITHE_TRAINING_PRIVACY_ACCOUNTANT_H_
#define LITHE_TRAINING_PRIVACY_ACCOUNTANT_H_

#include <vector>

#include "absl/status/statusor.h"

namespace lithe::internal {

// Checkpoints hold a number for each, so the list never changes.
std::vector<double> RenyiOrders();

// Those of one step, at each order. Those of several steps add up.
std::vector<double> StepDivergences(double sampling_rate,
                                    double noise_multiplier);

absl::StatusOr<double> EpsilonOf(const std::vector<double>& divergences,
                                 double delta);

}  // namespace lithe::internal

#endif  // LITHE_TRAINING_PRIVACY_ACCOUNTANT_H_
