// Optimisers and learning-rate schedules. Make an optimiser outside the traced
// body and use it inside; it makes its slots on first use.

#ifndef LITHE_OPTIMIZERS_H_
#define LITHE_OPTIMIZERS_H_

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lithe/any_int.h"
#include "lithe/checkpoint.h"
#include "lithe/expr.h"
#include "lithe/losses.h"
#include "lithe/module.h"
#include "lithe/variable.h"

namespace lithe {
namespace internal {
class OptimizerRecord;
}

// A factor on the learning rate. It is traced into the step, as a function of
// the number of updates so far: a float64 scalar that starts at 0.
using Schedule = std::function<Expr(const Expr& step)>;

namespace schedule {

// Rises in a line to 1 at update number `steps`, then follows `then`, which
// counts from there, or else stays.
Schedule WarmUp(AnyInt steps, Schedule then = {});
// Rises in the same way, then falls as sqrt(warm_up_steps / update number).
Schedule InverseSqrt(AnyInt warm_up_steps);
// Falls along half a cosine from 1 to `floor` over `steps`, and stays there.
Schedule Cosine(AnyInt steps, double floor = 0);
// Multiplies by `factor` after every `steps`.
Schedule Step(AnyInt steps, double factor);

}  // namespace schedule

// Variables with settings of their own: those that any of the first three
// fields picks.
struct ParameterGroup {
  // Each is the name of a variable or the path of a module, in which "*" stands
  // for any text. One that picks nothing fails the trace.
  std::vector<std::string> names = {};
  std::vector<Variable> variables = {};
  std::function<bool(const Variable& variable)> filter = {};
  // The rate at the start. It stays in proportion to the optimiser's, so a
  // schedule and set_learning_rate() act on every group.
  std::optional<double> learning_rate = {};
  // w -= rate * weight_decay * w, with any optimiser.
  std::optional<double> weight_decay = {};
};

// A group with no weight decay, of the variables that have fewer than two axes,
// or whose names end in "bias", "gamma" or "beta".
ParameterGroup NoDecayOnBiasesAndNorms();

// How an optimiser averages the weights that it updates.
enum class WeightAveraging {
  kNone,
  // average = average_decay * average + (1 - average_decay) * weight.
  kExponential,
  // The mean of all samples: stochastic weight averaging.
  kEqual,
};

// What every optimiser can do.
struct OptimizerOptions {
  Schedule schedule = {};
  // If positive, gradients are scaled down to at most this joint L2 norm.
  double global_clipnorm = 0;
  // Updates on every n-th step, from those steps' gradients. UpdateOptions says
  // how they combine.
  AnyInt accumulation_steps = 1;
  // Starts the names of its variables. The default is its kind, as in "adam".
  std::string name = {};
  // A variable takes each setting from the first of its groups that states it.
  std::vector<ParameterGroup> groups = {};
  // The average starts as the weights after `average_start` + 1 updates, and
  // takes a sample after every `average_every` more.
  WeightAveraging averaging = WeightAveraging::kNone;
  double average_decay = 0.999;
  AnyInt average_start = 0;
  AnyInt average_every = 1;
};

struct UpdateOptions {
  // A NaN or an infinity in the loss or in a gradient fails the call, which
  // names the variable and changes nothing.
  bool check_finite = false;
  // With `accumulation_steps`: whether the loss is a mean or a sum and, of a
  // mean, over how many elements, as CountReal() gives. The update is then that
  // of the joined batch. Without a count, each step's mean weighs the same.
  Reduction reduction = Reduction::kMean;
  Expr count = {};
};

// To write an optimiser, override Update().
class Optimizer : public Stateful {
 public:
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;

  // Traces one step down the gradient of the scalar `loss`, for the variables
  // that are trainable. A loss that reaches none of them fails the trace, and
  // so does a layer of the model that has a null parent and would go untrained.
  template <std::derived_from<nn::Module> Model>
  void Minimize(const Expr& loss, const Model& model,
                const UpdateOptions& options = {},
                Location loc = Location::current()) {
    MinimizeModel(loss, model, &model, &model + 1, options, loc);
  }
  void Minimize(const Expr& loss, const std::vector<Variable>& variables,
                const UpdateOptions& options = {},
                Location loc = Location::current());

  // The same from a gradient for each variable. An empty one skips it.
  void ApplyGradients(const std::vector<Expr>& gradients,
                      const std::vector<Variable>& variables,
                      const UpdateOptions& options = {},
                      Location loc = Location::current());

  // With `accumulation_steps`: traces an update from the steps that still wait
  // for one, if any do, as at the end of an epoch. Trace those steps first.
  void ApplyAccumulated(Location loc = Location::current());
  // How many steps wait, as an int64 scalar.
  const Variable& accumulated_steps() const { return accumulated_steps_; }
  int64_t accumulation_steps() const { return options_.accumulation_steps; }

  // The rate before the schedule. It is a variable, so a change needs no trace.
  // A restore brings back the saved rate, with any changes made while training,
  // only if that run's program stated the same rate as this one does.
  double learning_rate() const;
  absl::Status set_learning_rate(double rate);
  // The number of updates so far.
  int64_t iterations() const;

  // With `averaging`, once the training step is traced: runs `work`, such as an
  // evaluation or a save, with the averages in place of the weights, and then
  // puts the weights back. A weight with no sample yet stays as it is.
  absl::Status WithAveragedWeights(const std::function<absl::Status()>& work);
  // Overwrites the weights with their averages, as at the end of training.
  absl::Status AssignAveragedWeights();
  WeightAveraging averaging() const { return options_.averaging; }

  const std::string& name() const { return options_.name; }
  // The rate, the counters and the slots made so far.
  std::vector<Variable> variables() const;

  void ListState(StateList& state) override;

 protected:
  // `weight_decay` is applied beside Update(), to variables whose groups state
  // none.
  Optimizer(std::string_view kind, double learning_rate,
            OptimizerOptions options, double weight_decay = 0);

  struct Step {
    std::vector<Variable> weights;
    std::vector<Expr> gradients;  // Accumulated and clipped.
    Expr learning_rate;           // A float64 scalar, after the schedule.
    Expr number;                  // A float64 scalar: 1 on the first update.
    // For each weight, empty, or the distinct rows that its gradient covers.
    // Only Adam and Adagrad are given any.
    std::vector<Expr> rows;
  };
  // Assigns each weight and its slots. It is called once for each learning rate
  // that the groups have.
  virtual void Update(const Step& step) = 0;

  // State of the type and shape of `weight`, made on first use and named
  // "optimiser/weight/slot".
  Variable Slot(const Variable& weight, std::string_view slot,
                double initial_value = 0);
  // The same with another shape.
  Variable SlotOfShape(const Variable& weight, std::string_view slot,
                       const std::vector<int64_t>& shape,
                       double initial_value = 0);

 private:
  // The model's members lie from `begin` to `end`.
  void MinimizeModel(const Expr& loss, const nn::Module& model,
                     const void* begin, const void* end,
                     const UpdateOptions& options, Location loc);

  friend internal::OptimizerRecord;

  void Apply(Step step, const UpdateOptions& options);
  void Accumulate(const Step& step, const UpdateOptions& options);
  void UpdateFromSums(const Expr& condition);
  void ClipAndUpdate(Step step);
  void UpdateGroups(const Step& step);
  void UpdateAverages(const std::vector<Variable>& weights);
  Variable MakeSlot(const Variable& weight, std::string_view slot,
                    const init::Request& request, double initial_value);

  OptimizerOptions options_;
  Variable learning_rate_;
  Variable iterations_;
  Variable accumulated_steps_;
  // The elements that those steps cover, or -1 if they were not counted.
  Variable accumulated_count_;
  std::shared_ptr<internal::VariableStore> slots_;
  std::shared_ptr<internal::OptimizerRecord> record_;
};

struct SgdOptions {
  double learning_rate = 0.01;
  double momentum = 0;
  bool nesterov = false;
};

// m = momentum * m - rate * g; w += m.
class Sgd : public Optimizer {
 public:
  explicit Sgd(const SgdOptions& sgd = {}, OptimizerOptions options = {});

 protected:
  void Update(const Step& step) override;

 private:
  SgdOptions sgd_;
};

struct AdamOptions {
  double learning_rate = 1e-3;
  double beta_1 = 0.9;
  double beta_2 = 0.999;
  double epsilon = 1e-7;
  // Keras adds epsilon to the root of the raw second moment; PyTorch and Optax
  // add it after correcting that moment's bias.
  bool epsilon_after_correction = false;
  // Treats every table that is only looked up as if it were marked with
  // Variable::set_row_wise().
  bool row_wise = false;
};

// A row-wise table is updated as by PyTorch's SparseAdam: the rows that a step
// does not look up keep their values and moments, and cost nothing.
class Adam : public Optimizer {
 public:
  explicit Adam(const AdamOptions& adam = {}, OptimizerOptions options = {});

 protected:
  Adam(std::string_view kind, const AdamOptions& adam, double weight_decay,
       OptimizerOptions options);
  void Update(const Step& step) override;

 private:
  AdamOptions adam_;
};

struct AdamWOptions {
  double learning_rate = 1e-3;
  double weight_decay = 0.004;
  double beta_1 = 0.9;
  double beta_2 = 0.999;
  double epsilon = 1e-7;
  bool epsilon_after_correction = false;
  // As in AdamOptions. Such rows decay only when they are looked up.
  bool row_wise = false;
};

// w -= rate * weight_decay * w, then Adam.
class AdamW : public Adam {
 public:
  explicit AdamW(const AdamWOptions& adam = {}, OptimizerOptions options = {});
};

struct RmsPropOptions {
  double learning_rate = 1e-3;
  double rho = 0.9;
  double momentum = 0;
  double epsilon = 1e-7;
};

class RmsProp : public Optimizer {
 public:
  explicit RmsProp(const RmsPropOptions& rms_prop = {},
                   OptimizerOptions options = {});

 protected:
  void Update(const Step& step) override;

 private:
  RmsPropOptions rms_prop_;
};

struct AdagradOptions {
  double learning_rate = 1e-3;
  double initial_accumulator_value = 0.1;
  double epsilon = 1e-7;
};

// The cost for a large table follows the rows that a step looks up.
class Adagrad : public Optimizer {
 public:
  explicit Adagrad(const AdagradOptions& adagrad = {},
                   OptimizerOptions options = {});

 protected:
  void Update(const Step& step) override;

 private:
  AdagradOptions adagrad_;
};

struct LionOptions {
  double learning_rate = 1e-4;
  double weight_decay = 0;
  double beta_1 = 0.9;
  double beta_2 = 0.99;
};

// w -= rate * sign(beta_1 * m + (1 - beta_1) * g), where m averages g by
// beta_2.
class Lion : public Optimizer {
 public:
  explicit Lion(const LionOptions& lion = {}, OptimizerOptions options = {});

 protected:
  void Update(const Step& step) override;

 private:
  LionOptions lion_;
};

struct AdafactorOptions {
  // The step relative to a weight's root mean square, and at most 1 / √updates.
  double learning_rate = 1e-3;
  double weight_decay = 0;
  // The moments keep 1 - updates^beta_2_decay of their value.
  double beta_2_decay = -0.8;
  // Added to each squared gradient.
  double epsilon_1 = 1e-30;
  // The least that a weight's root mean square counts for.
  double epsilon_2 = 1e-3;
  // The most that the root mean square of an update may be, before the rate.
  double clip_threshold = 1;
};

// Keeps a matrix's second moments as one for each row and one for each column.
class Adafactor : public Optimizer {
 public:
  explicit Adafactor(const AdafactorOptions& adafactor = {},
                     OptimizerOptions options = {});

 protected:
  void Update(const Step& step) override;

 private:
  AdafactorOptions adafactor_;
};

}  // namespace lithe

#endif  // LITHE_OPTIMIZERS_H_
