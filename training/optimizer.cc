// What all optimisers share: gradients, groups and slots.

#include <cmath>
#include <map>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "lithe/control_flow.h"
#include "lithe/derivatives.h"
#include "lithe/distributed.h"
#include "lithe/gradients.h"
#include "lithe/ops.h"
#include "lithe/optimizers.h"
#include "lithe/status_macros.h"
#include "training/clipping.h"
#include "training/fit_memory.h"
#include "training/inputs.h"
#include "training/name_patterns.h"
#include "training/optimizer_record.h"
#include "training/parameter_groups.h"
#include "training/roots.h"
#include "training/variable_store.h"
#include "training/weight_part.h"

namespace lithe {
namespace {

using namespace lithe::internal;  // NOLINT: the shared checks.

constexpr VariableOptions kNotTrained = {.trainable = false};
constexpr double kUncounted = -1;
// A pass over a smaller table costs about as much as finding its rows.
constexpr int64_t kLargeTable = 32 << 10;

OptimizerOptions Named(OptimizerOptions options, std::string_view kind) {
  if (options.name.empty()) options.name = kind;
  return options;
}

absl::Status CheckRate(double rate) {
  if (rate >= 0 && std::isfinite(rate)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrFormat(
      "the learning rate must be finite and not negative, but is %g", rate));
}

double DecayOf(const Variable& weight, const OptimizerOptions& options,
               const OptimizerRecord& record) {
  return SettingOf(options.groups, &ParameterGroup::weight_decay, weight)
      .value_or(record.weight_decay);
}

bool TakesRows(const Variable& weight, const OptimizerOptions& options,
               const OptimizerRecord& record) {
  if (record.row_updates == RowUpdates::kNone || weight.rank() == 0) {
    return false;
  }
  return weight.row_wise() || record.row_updates == RowUpdates::kAll ||
         (record.row_updates == RowUpdates::kMarkedOrFree &&
          weight.size() >= kLargeTable && options.accumulation_steps == 1 &&
          DecayOf(weight, options, record) == 0);
}

// For each row of `x`, whether any element of it is not 0.
Expr IsNonZero(const Expr& x) {
  return ReduceAny(x != 0, AxisRange(1, x.rank()));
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
                     OptimizerOptions options, double weight_decay)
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
      record_(std::make_shared<OptimizerRecord>(learning_rate, weight_decay)) {}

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
  return SlotOfShape(weight, slot,
                     {weight.shape().begin(), weight.shape().end()},
                     initial_value);
}

Variable Optimizer::SlotOfShape(const Variable& weight, std::string_view slot,
                                const std::vector<int64_t>& shape,
                                double initial_value) {
  return MakeSlot(weight, slot, {shape, weight.dtype()}, initial_value);
}

Variable Optimizer::MakeSlot(const Variable& weight, std::string_view slot,
                             const init::Request& request,
                             double initial_value) {
  // After a failure ops do nothing, so any variable serves.
  if (!TraceOk()) return weight;
  const std::string path =
      absl::StrFormat("%s/%s/%s", name(), weight.name(), slot);
  // A weight that a module has adopted since keeps its slots.
  if (!slots_->Find(path)) slots_->Rename(weight.id(), slot, path);
  if (const VariableStore::Entry* entry = slots_->Find(path)) {
    Require(entry->owner == weight.id(),
            absl::StrFormat("two variables are named \"%s\". Give each model a "
                            "name, or an optimiser, of its own",
                            weight.name()));
    return entry->variable;
  }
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
    for (const Variable& variable : root->variables()) {
      strays.push_back(variable);
    }
  }
  if (!TraceOk()) return;
  const std::vector<Variable> untrained = record_->LeftUntrained(
      std::move(strays), model, [&](const std::vector<Variable>& others) {
        return GradientReaches(loss, others, loc);
      });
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
  std::vector<Variable> reached, unreached, tables;
  Step step;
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
  RequireGroups(options_.groups, record_->first_rate, variables);
  for (const Variable& weight : reached) {
    if (TakesRows(weight, options_, *record_)) tables.push_back(weight);
  }
  if (tables.empty()) {
    step.gradients = Gradients(loss, reached);
    step.rows.resize(reached.size());
  } else {
    for (const RowGradient& each : RowGradients(loss, reached, tables)) {
      step.gradients.push_back(each.gradients);
      step.rows.push_back(each.rows);
    }
  }
  step.weights = std::move(reached);
  if (options.check_finite) {
    Assert(IsFinite(loss),
           "the loss is {}, so nothing was updated. Check the inputs for "
           "NaN, or lower the learning rate",
           {loss});
  }
  Apply(std::move(step), options);
}

void Optimizer::ApplyGradients(const std::vector<Expr>& gradients,
                               const std::vector<Variable>& variables,
                               const UpdateOptions& options, Location loc) {
  Scope scope(name(), loc);
  if (!Require(gradients.size() == variables.size(),
               absl::StrFormat("there are %d gradients for %d variables",
                               gradients.size(), variables.size())) ||
      !Require(record_->row_updates != RowUpdates::kAll ||
                   std::ranges::any_of(variables, &Variable::row_wise),
               "gradients do not show which variables are tables, as "
               "`row_wise` needs. Use Minimize, or mark each with "
               "set_row_wise(true)") ||
      !RequireGroups(options_.groups, record_->first_rate, variables)) {
    return;
  }
  Step step;
  for (size_t i = 0; i < variables.size(); ++i) {
    const Variable& weight = variables[i];
    if (gradients[i].empty() || !weight.trainable()) continue;
    if (!Fits(gradients[i], weight)) {
      FailTrace(absl::StrFormat(
          "\"%s\" is %s, but its gradient is %s", weight.name(),
          TypeString(weight.dtype(), weight.shape()), gradients[i].ToString()));
    }
    const RowGradient part =
        weight.row_wise() && TakesRows(weight, options_, *record_)
            ? RowsWhere(IsNonZero(gradients[i]), gradients[i])
            : RowGradient{.gradients = gradients[i]};
    step.weights.push_back(weight);
    step.gradients.push_back(part.gradients);
    step.rows.push_back(part.rows);
  }
  Apply(std::move(step), options);
}

void Optimizer::Apply(Step step, const UpdateOptions& options) {
  const absl::Status rate = CheckRate(record_->stated_rate);
  if (!Require(rate.ok(), std::string(rate.message())) ||
      !RequireNotNegative("weight_decay", record_->weight_decay) ||
      !RequirePositive("accumulation_steps", options_.accumulation_steps) ||
      !Require(!step.weights.empty(), "no trainable variable has a gradient")) {
    return;
  }
  std::set<int64_t> seen;
  for (size_t i = 0; i < step.weights.size(); ++i) {
    const Variable& weight = step.weights[i];
    if (!seen.insert(weight.id()).second) {
      FailTrace(absl::StrFormat("\"%s\" is listed twice", weight.name()));
    }
    if (weight.dtype() == kBFloat16) {
      FailTrace(absl::StrFormat(
          "\"%s\" is bf16, in which most updates would be rounded away. Keep "
          "it as float32, or freeze it with set_trainable(false)",
          weight.name()));
    }
    if (options.check_finite) AssertFinite(step.gradients[i], weight);
  }
  if (!TraceOk()) return;
  record_->begun = true;
  record_->Claim(step.weights);
  if (options_.accumulation_steps > 1) {
    Accumulate(step, options);
  } else {
    ClipAndUpdate(std::move(step));
  }
  slots_->Finish();
}

void Optimizer::ClipAndUpdate(Step step) {
  const PrecisionScope full(Precision::kFloat32);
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
  UpdateGroups(step);
  UpdateAverages(step.weights);
  AssignAdd(iterations_, 1);
}

void Optimizer::UpdateGroups(const Step& step) {
  // By the factor on the rate.
  std::map<double, Step> groups;
  // What each weight loses, from its value before the update.
  std::vector<Expr> decays(step.weights.size());
  for (size_t i = 0; i < step.weights.size(); ++i) {
    const Variable& weight = step.weights[i];
    const std::optional<double> rate =
        SettingOf(options_.groups, &ParameterGroup::learning_rate, weight);
    const double factor = rate ? *rate / record_->first_rate : 1;
    Step& group = groups[factor];
    if (group.weights.empty()) {
      group.learning_rate =
          rate ? step.learning_rate * factor : step.learning_rate;
      group.number = step.number;
    }
    group.weights.push_back(weight);
    group.gradients.push_back(step.gradients[i]);
    group.rows.push_back(step.rows[i]);
    if (const double decay = DecayOf(weight, options_, *record_); decay > 0) {
      decays[i] = WeightPart{step.rows[i]}.Read(weight) *
                  Cast(group.learning_rate * -decay, weight.dtype());
    }
  }
  for (const auto& [factor, group] : groups) Update(group);
  for (size_t i = 0; i < decays.size(); ++i) {
    if (decays[i].empty()) continue;
    WeightPart{step.rows[i]}.Add(step.weights[i], decays[i]);
  }
}

}  // namespace lithe
