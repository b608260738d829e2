// A private step, from plain ops. The compiler sees that only the norms and a
// weighted sum of the examples' gradients are needed, and does not store them.

#include "lithe/privacy.h"

#include <cmath>

#include "lithe/distributed.h"
#include "lithe/gradients.h"
#include "lithe/ops.h"
#include "lithe/poisson_batches.h"
#include "training/inputs.h"
#include "training/name_patterns.h"
#include "training/privacy_accountant.h"

namespace lithe {
namespace {

using namespace lithe::internal;  // NOLINT: the shared checks.

constexpr VariableOptions kNotTrained = {.trainable = false};

bool RequireOptions(const PrivacyOptions& options) {
  return RequirePositive("example_count", options.example_count) &&
         RequirePositive("batch_size", options.batch_size) &&
         Require(options.batch_size <= options.example_count,
                 "batch_size must be at most example_count") &&
         RequirePositive("clip_norm", options.clip_norm) &&
         Require(std::isfinite(options.clip_norm),
                 "clip_norm must be finite") &&
         RequireNotNegative("noise_multiplier", options.noise_multiplier);
}

// The trainable ones among `variables` that `loss` reaches.
std::vector<Variable> Reached(const Expr& loss,
                              const std::vector<Variable>& variables) {
  if (!Require(loss.rank() == 0 && IsFloat(loss.dtype()),
               "the loss of an example must be a float scalar, but is " +
                   loss.ToString() + ": reduce it first")) {
    return {};
  }
  const std::vector<bool> reaches = GradientReaches(loss, variables);
  std::vector<Variable> reached, unreached;
  for (size_t i = 0; i < variables.size(); ++i) {
    if (!variables[i].trainable()) continue;
    (reaches[i] ? reached : unreached).push_back(variables[i]);
  }
  if (Require(!reached.empty(),
              "the loss of an example reaches no trainable variable. Call the "
              "model inside the function that gives it") &&
      !unreached.empty()) {
    WarnTrace("the loss does not reach, and so does not train, " +
              SomeNames(unreached));
  }
  return reached;
}

// Zeros if the norm is not finite: a NaN in the sum would tell of its example.
std::vector<Expr> Clipped(std::vector<Expr> gradients, double limit) {
  Expr squares = Constant(0, kFloat64);
  for (const Expr& gradient : gradients) {
    squares += ReduceSum(Square(Cast(gradient, kFloat64)));
  }
  const Expr is_finite = IsFinite(squares);
  const Expr scale = limit / Maximum(Sqrt(squares), limit);
  for (Expr& gradient : gradients) {
    gradient = Select(is_finite, gradient * Cast(scale, gradient.dtype()), 0);
  }
  return gradients;
}

}  // namespace

PrivateTraining::PrivateTraining(PrivacyOptions options)
    : options_(std::move(options)),
      steps_(options_.name + "/steps", Tensor::Scalar<int64_t>(0), kNotTrained),
      divergences_(options_.name + "/divergences",
                   Tensor::Vector(std::vector<double>(RenyiOrders().size())),
                   kNotTrained) {
  if (options_.seed) {
    secret_.generator = Generator(*options_.seed, options_.name + "/generator");
  }
}

Dataset PrivateTraining::Batches(const Dataset& examples) const {
  return PoissonBatches(
      examples, options_.batch_size,
      {.seed = options_.seed, .example_count = options_.example_count.value()});
}

Expr PrivateTraining::Minimize(Optimizer& optimizer,
                               const std::vector<Expr>& batch,
                               const ExampleLoss& loss, const nn::Module& model,
                               Location loc) {
  return Step(optimizer, batch, loss, [&] { return model.variables(); }, loc);
}

Expr PrivateTraining::Minimize(Optimizer& optimizer,
                               const std::vector<Expr>& batch,
                               const ExampleLoss& loss,
                               const std::vector<Variable>& variables,
                               Location loc) {
  return Step(optimizer, batch, loss, [&] { return variables; }, loc);
}

Expr PrivateTraining::Step(
    Optimizer& optimizer, const std::vector<Expr>& batch,
    const ExampleLoss& loss,
    const std::function<std::vector<Variable>()>& variables, Location loc) {
  Scope scope(options_.name, loc);
  if (!RequireOptions(options_) ||
      !Require(!batch.empty(), "the batch needs at least one tensor") ||
      !Require(std::ranges::none_of(
                   batch, [](const Expr& x) { return DiffersByRank(x); }),
               "a private step cannot be distributed, as its guarantee is for "
               "one process; trace it without `distributed`")) {
    return {};
  }
  // Layers make their weights when they are first called.
  std::vector<Variable> weights;
  std::vector<Expr> results = MapInSecret(
      batch,
      [&](const std::vector<Expr>& example) {
        const Expr value = loss(example);
        weights = Reached(value, variables());
        std::vector<Expr> all =
            Clipped(Gradients(value, weights), options_.clip_norm);
        all.push_back(value);
        return all;
      },
      secret_, loc);
  if (!TraceOk()) return {};
  const Expr losses = results.back();
  results.pop_back();
  const auto size = static_cast<double>(options_.batch_size.value());
  for (Expr& gradient : results) {
    gradient = AddSecureNoise(ReduceSum(gradient, 0),
                              options_.noise_multiplier * options_.clip_norm,
                              secret_) /
               size;
  }
  optimizer.ApplyGradients(results, weights, {}, loc);
  AssignAdd(steps_, 1);
  AssignAdd(divergences_,
            Expr(Tensor::Vector(StepDivergences(
                size / static_cast<double>(options_.example_count.value()),
                options_.noise_multiplier))));
  return losses;
}

absl::StatusOr<double> PrivateTraining::Epsilon(double delta) const {
  return EpsilonOf(divergences_.Read().ToVector<double>(), delta);
}

int64_t PrivateTraining::steps() const {
  return *steps_.Read().data<int64_t>();
}

void PrivateTraining::ListState(StateList& state) {
  state.Add(steps_);
  state.Add(divergences_);
  if (secret_.generator) state.Add(secret_.generator->state());
}

}  // namespace lithe
