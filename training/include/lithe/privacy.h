// Differentially private training. docs/guides/privacy.md says what it
// guarantees.

#ifndef LITHE_PRIVACY_H_
#define LITHE_PRIVACY_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lithe/any_int.h"
#include "lithe/checkpoint.h"
#include "lithe/dataset.h"
#include "lithe/optimizers.h"
#include "lithe/privacy_ops.h"

namespace lithe {

struct PrivacyOptions {
  // How many examples the training set has, and a batch on average. Neither has
  // a default.
  AnyInt example_count = 0;
  AnyInt batch_size = 0;
  // Each example's gradient is scaled down to at most this joint L2 norm.
  double clip_norm = 1;
  // The standard deviation of the noise, over `clip_norm`.
  double noise_multiplier = 1;
  // For tests: noise and batches then repeat, and hide nothing from whoever
  // knows the seed or has a checkpoint.
  std::optional<uint64_t> seed = {};
  // Starts the names of its variables.
  std::string name = "privacy";
};

// DP-SGD, with any optimiser. Make it outside the traced body, and add it to
// the checkpoint: its variables count the privacy that has been spent.
class PrivateTraining : public Stateful {
 public:
  // The loss, a float scalar, from one row of each tensor of the batch.
  using ExampleLoss = std::function<Expr(const std::vector<Expr>& example)>;

  explicit PrivateTraining(PrivacyOptions options);

  // The PoissonBatches of `examples`. Epsilon() holds for these alone, and each
  // may be used once.
  Dataset Batches(const Dataset& examples) const;

  // Traces one step: it clips the gradient of each example, adds noise to their
  // sum, and gives that, over `batch_size`, to the optimiser. An example whose
  // gradient is not finite counts as zeros.
  //
  // Returns the loss of each example, which is not private.
  Expr Minimize(Optimizer& optimizer, const std::vector<Expr>& batch,
                const ExampleLoss& loss, const nn::Module& model,
                Location loc = Location::current());
  Expr Minimize(Optimizer& optimizer, const std::vector<Expr>& batch,
                const ExampleLoss& loss, const std::vector<Variable>& variables,
                Location loc = Location::current());

  // The steps so far are (epsilon, `delta`)-differentially private. That counts
  // those before a restore, each with the options that it had.
  absl::StatusOr<double> Epsilon(double delta) const;
  int64_t steps() const;

  void ListState(StateList& state) override;

 private:
  Expr Step(Optimizer& optimizer, const std::vector<Expr>& batch,
            const ExampleLoss& loss,
            const std::function<std::vector<Variable>()>& variables,
            Location loc);

  PrivacyOptions options_;
  SecretOptions secret_;
  Variable steps_;
  // The Rényi divergence of all steps, at each of a fixed list of orders.
  Variable divergences_;
};

// A planned run, whose batches have each example with the chance
// `sampling_rate`, which is batch_size / example_count.
struct PrivacyPlanOptions {
  double sampling_rate = 0;
  AnyInt steps = 0;
  double delta = 1e-5;
};

// What PrivateTraining::Epsilon would give after that run.
absl::StatusOr<double> EpsilonFor(double noise_multiplier,
                                  const PrivacyPlanOptions& plan);

// The least noise multiplier, to 0.1%, with which the run stays within
// `epsilon`.
absl::StatusOr<double> NoiseMultiplierFor(double epsilon,
                                          const PrivacyPlanOptions& plan);

}  // namespace lithe

#endif  // LITHE_PRIVACY_H_
