// What all optimisers share: gradients, accumulation and slots.

#include <cmath>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "lithe/control_flow.h"
#include "lithe/distributed.h"
#include "lithe/gradients.h"
#include "lithe/ops.h"
#include "lithe/optimizers.h"
#include "lithe/status_macros.h"
#include "training/clipping.h"
#include "training/fit_memory.h"
#include "training/inputs.h"
#include "training/optimizer_record.h"
#include "training/roots.h"
#include "training/variable_store.h"

namespace lithe {
namespace {

using namespace lithe::internal;  // NOLINT: the shared checks.

constexpr VariableOptions kNotTrained = {.trainable = false};
constexpr double kUncounted = -1;

OptimizerOptions Named(OptimizerOptions options, std::string_view kind) {
  if (options.name.empty()) options.name = kind;
  return options;
}

absl::Status CheckRate(double rate) {
  if (rate >= 0 && std::isfinite(rate)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "the learning rate must be finite and not negative, but is %g", rate));
}

std::string SomeNames(const std::vector<Variable>& variables) {
  constexpr size_t kShown = 4;
  std::vector<std::string> names;
  for (size_t i = 0; i < variables.size() && i < kShown; ++i) {
    names.push_back('"' + variables[i].name() + '"');
  }
  if (variables.size() > kShown) names.emplace_back("...");
  return absl::StrJoin(names, ", ");
}

bool Fits(const Expr& gradient, const Variable& weight) {
  if (gradient.dtype() != weight.dtype() || gradient.is_ragged() ||
      gradient.rank() != weight.rank()) {
    return false;
  }
  for (int axis = 0; axis < weight.rank(); ++axis) {
    if (ProvablyDifferent(gradient.dim(axis), weight.shape()[axis])) {
      return false;
    }
  }
  return true;
}

void AssertFinite(const Expr& gradient, const Variable& weight) {
  // A product with 0 is NaN just for NaN and infinity, and sums are quick.
  Assert(ReduceSum(gradient * 0) == 0,
         absl::StrFormat("the gradient of \"%s\" is NaN or infinite, so "
                         "nothing was updated. Check the inputs, lower the "
                         "learning rate, or set global_clipnorm",
                         absl::StrReplaceAll(weight.name(), {{"{}", "{ }"}})));
}

}  // namespace

Optimizer::Optimizer(std::string_view kind, double learning_rate,
                     OptimizerOptions options)
    : options_(Named(std::move(options), kind)),
      learning_rate_(name() + "/learning_rate", Tensor::Scalar(learning_rate),
                     kNotTrained),
      iterations_(name() + "/iterations", Tensor::Scalar<int64_t>(0),
                  kNotTrained),
      accumulated_steps_(name() + "/accumulated_steps",
                         Tensor::Scalar<int64_t>(0), kNotTrained),
      accumulated_count_(name() + "/accumulated_count",
                         Tensor::Scalar(kUncounted), kNotTrained),
      slots_(std::make_shared<VariableStore>()),
      record_(std::make_shared<OptimizerRecord>(learning_rate)) {}

double Optimizer::learning_rate() const {
  return *learning_rate_.Read().data<double>();
}

absl::Status Optimizer::set_learning_rate(double rate) {
  if (absl::Status status = CheckRate(rate); !status.ok()) return status;
  LITHE_RETURN_IF_ERROR(learning_rate_.Assign(Tensor::Scalar(rate)));
  if (!record_->begun) record_->stated_rate = rate;
  return absl::OkStatus();
}

int64_t Optimizer::iterations() const {
  return *iterations_.Read().data<int64_t>();
}

std::vector<Variable> Optimizer::variables() const {
  std::vector<Variable> all = {learning_rate_, iterations_};
  if (options_.accumulation_steps > 1) all.push_back(accumulated_steps_);
  if (record_->counts) all.push_back(accumulated_count_);
  for (const auto& slot : slots_->entries()) all.push_back(slot.variable);
  return all;
}

void Optimizer::ListState(StateList& state) {
  for (const Variable& variable : variables()) state.Add(variable);
  state.Add(accumulated_count_);
  state.MarkOptional(accumulated_count_.name(), record_->counts);
  slots_->ListState(state, name(), /*may_grow=*/true, /*nested=*/true);

  const double rate = record_->stated_rate;
  const std::string text = absl::StrFormat("%.17g", rate);
  state.AddNote(name() + "/stated_learning_rate", text,
                [this, rate, text](const std::string& saved) {
                  record_->begun = true;
                  if (saved.empty() || saved == text) return;
                  // The type is right by construction.
                  learning_rate_.Assign(Tensor::Scalar(rate)).IgnoreError();
                });
}

Variable Optimizer::Slot(const Variable& weight, std::string_view slot,
                         double initial_value) {
  // After a failure ops do nothing, so any variable serves.
  if (!TraceOk()) return weight;
  const std::string path =
      absl::StrFormat("%s/%s/%s", name(), weight.name(), slot);
  if (const VariableStore::Entry* entry = slots_->Find(path)) {
    Require(entry->owner == weight.id(),
            absl::StrFormat("two variables are named \"%s\". Give each model a "
                            "name, or an optimiser, of its own",
                            weight.name()));
    return entry->variable;
  }
  const init::Request request = {{weight.shape().begin(), weight.shape().end()},
                                 weight.dtype()};
  return slots_
      ->Make(path, request, init::Constant(initial_value), /*is_weight=*/false,
             weight.id(), Location::current())
      .value_or(weight);
}

void Optimizer::MinimizeModel(const Expr& loss, const nn::Module& model,
                              const void* begin, const void* end,
                              const UpdateOptions& options, Location loc) {
  Minimize(loss, model.variables(), options, loc);
  std::vector<Variable> strays = FitMemory::AllGuests(model);
  for (const nn::Module* root : internal::RootsBetween(begin, end)) {
    if (root == &model) continue;
    for (const Variable& variable : root->variables()) {
      if (std::ranges::count(strays, variable) == 0) strays.push_back(variable);
    }
  }
  std::erase_if(strays, [&](const Variable& guest) {
    return !guest.trainable() || record_->IsClaimedElsewhere(guest);
  });
  if (strays.empty() || !TraceOk()) return;
  const std::vector<bool> reaches = GradientReaches(loss, strays, loc);
  std::vector<Variable> untrained;
  for (size_t i = 0; i < strays.size(); ++i) {
    if (reaches[i]) untrained.push_back(strays[i]);
  }
  if (untrained.empty()) return;
  FailTrace(
      absl::StrFormat(
          "the model calls a layer that is not its own, so nothing would train "
          "%s. Give that layer the model as its parent in place of nullptr, or "
          "freeze it with set_trainable(false). To train only some variables, "
          "pass Minimize a list of them, such as model.variables()",
          SomeNames(untrained)),
      loc);
}

void Optimizer::Minimize(const Expr& loss,
                         const std::vector<Variable>& variables,
                         const UpdateOptions& options, Location loc) {
  std::vector<Variable> reached, unreached;
  std::vector<Expr> gradients;
  {
    Scope scope(name(), loc);
    if (!Require(loss.rank() == 0 && IsFloat(loss.dtype()),
                 absl::StrFormat("the loss must be a float scalar, but is %s: "
                                 "reduce it first, as ReduceLoss does",
                                 loss.ToString())) ||
        !Require(!DiffersByRank(loss),
                 "the loss covers this rank's batch alone. Reduce a loss for "
                 "each element with ReduceLoss, or sum with AllReduce")) {
      return;
    }
    const std::vector<bool> reaches = GradientReaches(loss, variables);
    if (!TraceOk()) return;
    for (size_t i = 0; i < variables.size(); ++i) {
      if (!variables[i].trainable()) continue;
      (reaches[i] ? reached : unreached).push_back(variables[i]);
    }
    if (reached.empty()) {
      FailTrace(
          unreached.empty()
              ? "there is no trainable variable. Is every layer frozen, or was "
                "this model not called, or its layers not given it as parent?"
              : absl::StrFormat(
                    "the loss reaches none of the variables (%s). Compute it "
                    "from this model's output, with no StopGradient, ArgMax, "
                    "comparison or cast to an integer on the way",
                    SomeNames(unreached)));
      return;
    }
    if (!unreached.empty()) {
      WarnTrace("the loss does not reach, and so does not train, " +
                SomeNames(unreached));
    }
    gradients = Gradients(loss, reached);
    if (options.check_finite) {
      Assert(IsFinite(loss),
             "the loss is {}, so nothing was updated. Check the inputs for "
             "NaN, or lower the learning rate",
             {loss});
    }
  }
  ApplyGradients(gradients, reached, options, loc);
}

void Optimizer::ApplyGradients(const std::vector<Expr>& gradients,
                               const std::vector<Variable>& variables,
                               const UpdateOptions& options, Location loc) {
  Scope scope(name(), loc);
  const absl::Status rate = CheckRate(record_->stated_rate);
  if (!Require(rate.ok(), std::string(rate.message())) ||
      !RequirePositive("accumulation_steps", options_.accumulation_steps) ||
      !Require(gradients.size() == variables.size(),
               absl::StrFormat("there are %d gradients for %d variables",
                               gradients.size(), variables.size()))) {
    return;
  }
  Step step;
  std::set<int64_t> seen;
  for (size_t i = 0; i < variables.size(); ++i) {
    const Variable& weight = variables[i];
    if (gradients[i].empty() || !weight.trainable()) continue;
    if (!seen.insert(weight.id()).second) {
      FailTrace(absl::StrFormat("\"%s\" is listed twice", weight.name()));
    } else if (!Fits(gradients[i], weight)) {
      FailTrace(absl::StrFormat(
          "\"%s\" is %s, but its gradient is %s", weight.name(),
          TypeString(weight.dtype(), weight.shape()), gradients[i].ToString()));
    }
    if (options.check_finite) AssertFinite(gradients[i], weight);
    step.weights.push_back(weight);
    step.gradients.push_back(gradients[i]);
  }
  if (!Require(!step.weights.empty(), "no trainable variable has a gradient")) {
    return;
  }
  record_->begun = true;
  record_->Claim(step.weights);
  if (options_.accumulation_steps > 1) {
    Accumulate(step, options);
  } else {
    ClipAndUpdate(std::move(step));
  }
  slots_->Finish();
}

// After k steps, a "gradient_sum" is k times the gradient of their joined
// batch.
void Optimizer::Accumulate(const Step& step, const UpdateOptions& options) {
  if (!Require(
          options.reduction != Reduction::kNone && options.count.rank() == 0,
          "to accumulate, `reduction` must be kMean or kSum, and `count` "
          "a scalar")) {
    return;
  }
  // One count of steps serves every sum, so all must be added to together.
  std::vector<Variable> left_out = record_->accumulating;
  std::erase_if(left_out, [&](const Variable& weight) {
    return !weight.trainable() || std::ranges::count(step.weights, weight) > 0;
  });
  if (!Require(
          left_out.empty(),
          absl::StrFormat(
              "the optimiser also accumulates gradients for %s, which this "
              "update leaves out. With accumulation_steps, update all of "
              "them at once, or give each set an optimiser of its own",
              SomeNames(left_out)))) {
    return;
  }
  OnTraceFailure([record = record_, earlier = record_->accumulating] {
    record->accumulating = earlier;
  });
  // The joined gradient is `kept` times that so far, plus `added` times this.
  const Expr done = Cast(accumulated_steps_, kFloat64);
  Expr kept, added;
  if (options.reduction == Reduction::kSum) {
    kept = added = Constant(1, kFloat64);
  } else if (!options.count.empty()) {
    Expr count = Cast(options.count, kFloat64);
    if (DiffersByRank(count)) count = AllReduce(count);
    const Expr before = Select(accumulated_count_ < 0 || done == 0,
                               done * count, accumulated_count_);
    const Expr total = before + count;
    kept = Select(total > 0, before / total, 0);
    added = Select(total > 0, count / total, 1);
    Assign(accumulated_count_, total);
    record_->counts = true;
  }
  for (size_t i = 0; i < step.weights.size(); ++i) {
    const Variable sum = Slot(step.weights[i], "gradient_sum");
    if (kept.empty()) {
      AssignAdd(sum, step.gradients[i]);
      continue;
    }
    Assign(sum, sum * Cast(kept * (done + 1) / Maximum(done, 1), sum.dtype()) +
                    step.gradients[i] * Cast(added * (done + 1), sum.dtype()));
  }
  AssignAdd(accumulated_steps_, 1);
  record_->accumulating = step.weights;
  UpdateFromSums(accumulated_steps_ >= options_.accumulation_steps);
}

void Optimizer::ApplyAccumulated(Location loc) {
  Scope scope(name(), loc);
  if (options_.accumulation_steps == 1 ||
      !Require(!record_->accumulating.empty(),
               "ApplyAccumulated needs the step that accumulates: trace "
               "Minimize or ApplyGradients first")) {
    return;
  }
  UpdateFromSums(accumulated_steps_ > 0);
}

void Optimizer::UpdateFromSums(const Expr& condition) {
  const auto update = [&] {
    const Expr share = 1 / Cast(accumulated_steps_, kFloat64);
    Step step;
    step.weights = record_->accumulating;
    for (const Variable& weight : step.weights) {
      const Variable sum = Slot(weight, "gradient_sum");
      step.gradients.push_back(sum * Cast(share, sum.dtype()));
      Assign(sum, 0);
    }
    Assign(accumulated_steps_, 0);
    ClipAndUpdate(std::move(step));
  };
  Cond(condition, update, [] {});
}

void Optimizer::ClipAndUpdate(Step step) {
  if (const double limit = options_.global_clipnorm;
      limit != 0 && RequirePositive("global_clipnorm", limit)) {
    ClipByGlobalNorm(step.gradients, limit);
  }
  const Expr done = Cast(iterations_, kFloat64);
  step.number = done + 1;
  step.learning_rate = learning_rate_;
  if (options_.schedule) {
    const Expr factor = options_.schedule(done);
    Require(factor.rank() == 0,
            "a schedule must give a scalar, not " + factor.ToString());
    step.learning_rate *= Cast(factor, kFloat64);
  }
  Update(step);
  AssignAdd(iterations_, 1);
}

}  // namespace lithe
