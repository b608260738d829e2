#include "lithe/fit.h"

#include <set>
#include <tuple>

#include "absl/strings/str_format.h"
#include "lithe/communicator.h"
#include "lithe/status_macros.h"
#include "training/fit/clock.h"
#include "training/fit/feed.h"
#include "training/fit/interrupt.h"
#include "training/fit/scorer.h"

namespace lithe {
namespace {

using internal::During;

absl::Status Validate(const FitOptions& options) {
  for (const auto& [name, count] :
       {std::pair("batch_size", options.batch_size),
        std::pair("epochs", options.epochs),
        std::pair("steps_per_epoch", options.steps_per_epoch),
        std::pair("checkpoints.every_steps",
                  options.checkpoints.every_steps)}) {
    if (count >= 0) continue;
    return absl::InvalidArgumentError(
        absl::StrFormat("%s must be 0 or more, not %d", name, count.value()));
  }
  const double fraction = options.validation_fraction;
  if (!(fraction >= 0 && fraction < 1)) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "validation_fraction must be from 0 to below 1, not %g", fraction));
  }
  if (fraction > 0 && options.validation) {
    return absl::InvalidArgumentError(
        "give either validation data or a validation_fraction, not both");
  }
  for (const Callback* callback : options.callbacks) {
    if (!callback) return absl::InvalidArgumentError("a callback is null");
  }
  return absl::OkStatus();
}

struct Batches {
  Dataset training;
  std::optional<Dataset> validation;
};

absl::StatusOr<Batches> Prepare(Dataset data, const FitOptions& options) {
  const bool shuffles = options.shuffle && options.batch_size > 0;
  if (data.endless() && options.steps_per_epoch == 0) {
    return absl::InvalidArgumentError(
        "the dataset repeats for ever, so an epoch would never end; set "
        "steps_per_epoch, or remove Repeat");
  }
  const auto shuffled = [&](const Dataset& examples, uint64_t seed) {
    return shuffles ? examples.Shuffle({seed, options.shuffle_buffer})
                    : examples;
  };
  std::optional<Dataset> validation = options.validation;
  if (options.validation_fraction > 0) {
    if (data.varies_by_epoch()) {
      return absl::InvalidArgumentError(
          "validation_fraction would give every epoch the order and the random "
          "maps of the first. Split the data before those steps, or pass the "
          "plain examples with a batch_size");
    }
    std::tie(data, validation) =
        shuffled(data, ~options.seed).Split(1 - options.validation_fraction);
    if (data.size() == 0 || validation->size() == 0) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "a validation_fraction of %g leaves %d elements for training and %d "
          "for validation; each needs at least one",
          options.validation_fraction, *data.size(), *validation->size()));
    }
  }
  Batches batches = {.validation = validation};
  LITHE_ASSIGN_OR_RETURN(
      batches.training,
      internal::InBatches(shuffled(data, options.seed), options.batch_size));
  if (validation && !internal::IsBatched(*validation)) {
    LITHE_ASSIGN_OR_RETURN(
        batches.validation,
        internal::InBatches(*validation, options.batch_size));
  }
  if (!options.distributed) return batches;
  LITHE_ASSIGN_OR_RETURN(batches.training,
                         internal::ShareOfThisRank(batches.training));
  if (validation) {
    LITHE_ASSIGN_OR_RETURN(batches.validation,
                           internal::ShareOfThisRank(*batches.validation));
  }
  return batches;
}

// Whether this process has the fit's files and shows its progress.
bool Leads(const FitOptions& options) {
  return !options.distributed || ThisRank() == 0;
}

// The options that are short forms of a callback.
class OptionCallbacks : public Callback {
 public:
  explicit OptionCallbacks(const FitOptions& options)
      : options_(options), tensorboard_(options.tensorboard_directory) {}

  // A path that cannot be written is better found before the first epoch.
  absl::Status OnFitBegin(FitState& state) override { return WritePage(state); }

  absl::Status OnBatchEnd(FitState& state) override {
    if (options_.on_batch_end) options_.on_batch_end(state);
    return absl::OkStatus();
  }

  absl::Status OnEpochEnd(FitState& state) override {
    if (options_.on_epoch_end) options_.on_epoch_end(state);
    if (!options_.tensorboard_directory.empty() && Leads(options_)) {
      LITHE_RETURN_IF_ERROR(tensorboard_.Write(state.epoch, state.figures));
    }
    return WritePage(state);
  }

 private:
  absl::Status WritePage(const FitState& state) const {
    if (options_.curves_html.empty() || !Leads(options_))
      return absl::OkStatus();
    return WriteCurvesHtml(options_.curves_html, state.history);
  }

  const FitOptions& options_;
  TensorBoardWriter tensorboard_;
};

std::vector<int64_t> ShapeKey(const Fields& batch) {
  std::vector<int64_t> key;
  for (const auto& [name, value] : batch) {
    if (value.array()) continue;
    if (value.ragged()) key.push_back(value.ragged()->rows());
    const Tensor& flat =
        value.ragged() ? value.ragged()->values() : *value.tensor();
    key.insert(key.end(), flat.shape().begin(), flat.shape().end());
  }
  return key;
}

class FitRun : public Stateful {
 public:
  FitRun(ModelRef model, Optimizer& optimizer, const Loss& loss,
         Batches batches, const FitOptions& options)
      : model_(std::move(model)),
        optimizer_(optimizer),
        batches_(std::move(batches)),
        options_(options),
        scorer_(loss, options.metrics, options.regularizer),
        iterator_(batches_.training),
        option_callbacks_(options),
        state_{.model = model_.module(),
               .history = history_,
               .epochs = options.epochs,
               .batches = options.steps_per_epoch > 0
                              ? options.steps_per_epoch.value()
                              : batches_.training.size()},
        saved_history_(history_) {
    if (options.progress && Leads(options)) {
      callbacks_.push_back(&progress_bar_);
    }
    callbacks_.push_back(&option_callbacks_);
    for (Callback* each : options.callbacks) callbacks_.push_back(each);
    if (options.handle_interrupt) interrupt_.emplace();
  }

  absl::StatusOr<History> Run(Location loc) {
    LITHE_RETURN_IF_ERROR(scorer_.Validate());
    LITHE_RETURN_IF_ERROR(TraceSteps(loc));
    scorer_.Reset();
    // Every variable exists by now, so the restore is checked in full at once.
    LITHE_RETURN_IF_ERROR(Resume());
    state_.epoch = EpochsDone() + 1;
    LITHE_RETURN_IF_ERROR(Notify(&Callback::OnFitBegin));
    while (EpochsDone() < options_.epochs && !Stopping()) {
      LITHE_RETURN_IF_ERROR(RunEpoch());
    }
    LITHE_RETURN_IF_ERROR(Save());
    if (interrupted_) {
      return absl::CancelledError(absl::StrFormat(
          "interrupted after step %d%s%s", history_.steps,
          manager_ ? "; run again to go on from " : "", LatestCheckpoint()));
    }
    history_.stopped = state_.stop;
    history_.traces = train_.trace_count();
    history_.compiles = train_.compile_count();
    history_.distinct_batch_shapes = std::ssize(shapes_);
    LITHE_RETURN_IF_ERROR(Notify(&Callback::OnFitEnd));
    return history_;
  }

  void ListState(StateList& state) override {
    state.AddCount("batch", state_.batch);
  }

 private:
  int64_t EpochsDone() const { return std::ssize(history_.epochs); }

  bool Stopping() const { return state_.stop || interrupted_; }

  const std::string& LatestCheckpoint() const {
    return history_.last_checkpoint.empty() ? history_.resumed_from
                                            : history_.last_checkpoint;
  }

  absl::Status Notify(absl::Status (Callback::*event)(FitState&)) {
    for (Callback* callback : callbacks_) {
      LITHE_RETURN_IF_ERROR((callback->*event)(state_));
    }
    interrupted_ = interrupt_ && interrupt_->interrupted();
    if (!options_.distributed) return absl::OkStatus();
    LITHE_ASSIGN_OR_RETURN(state_.stop, OnAnyRank(state_.stop));
    LITHE_ASSIGN_OR_RETURN(interrupted_, OnAnyRank(interrupted_));
    return absl::OkStatus();
  }

  absl::Status TraceSteps(Location loc) {
    const internal::Roles roles = {options_.inputs, options_.label,
                                   options_.weights};
    const auto finish = [&](const internal::Outcome& outcome) {
      const Expr loss = scorer_.Score(outcome, loc);
      optimizer_.Minimize(loss, model_.module(),
                          {.check_finite = options_.check_finite}, loc);
      return std::vector<Expr>{loss};
    };
    LITHE_ASSIGN_OR_RETURN(
        train_, internal::TraceModel(model_, batches_.training, roles, finish,
                                     {.name = "train",
                                      .mode = Mode::kTraining,
                                      .backend = options_.backend,
                                      .distributed = options_.distributed},
                                     loc));
    if (!batches_.validation) return absl::OkStatus();
    const absl::StatusOr<Function> validate =
        scorer_.TraceEvaluation(model_, *batches_.validation, roles,
                                options_.backend, options_.distributed, loc);
    if (validate.ok()) validate_ = *validate;
    return During("validation", validate.status());
  }

  absl::Status Resume() {
    Checkpoint checkpoint = options_.checkpoints.extra;
    checkpoint.Add(model_.module())
        .Add(optimizer_)
        .Add(scorer_)
        .Add(train_.variables())
        .Add("fit", iterator_)
        .Add("fit", saved_history_)
        .Add("fit", *this);
    for (size_t i = 0; i < options_.callbacks.size(); ++i) {
      checkpoint.Add("fit/callbacks/" + std::to_string(i),
                     *options_.callbacks[i]);
    }
    if (Leads(options_)) LITHE_RETURN_IF_ERROR(RestoreLatest(checkpoint));
    return options_.distributed ? BroadcastState(checkpoint) : absl::OkStatus();
  }

  absl::Status RestoreLatest(const Checkpoint& checkpoint) {
    const FitCheckpointOptions& options = options_.checkpoints;
    if (options.directory.empty()) return absl::OkStatus();
    manager_.emplace(checkpoint, options.directory,
                     CheckpointManagerOptions{.keep = options.keep});
    LITHE_RETURN_IF_ERROR(manager_->MakeDirectory());
    LITHE_ASSIGN_OR_RETURN(const auto paths, manager_->Paths());
    if (paths.empty()) return absl::OkStatus();
    if (!options.resume) {
      return absl::AlreadyExistsError(absl::StrFormat(
          "%s is from another run; turn resume on, or use an empty directory",
          paths.back()));
    }
    LITHE_ASSIGN_OR_RETURN(const auto path, manager_->RestoreLatest());
    history_.resumed_from = path.value_or("");
    unsaved_ = false;
    return absl::OkStatus();
  }

  absl::Status Save() {
    if (!manager_ || !unsaved_) return absl::OkStatus();
    LITHE_ASSIGN_OR_RETURN(history_.last_checkpoint, manager_->Save());
    unsaved_ = false;
    return absl::OkStatus();
  }

  // Nothing once the epoch is over.
  absl::StatusOr<std::optional<Fields>> NextBatch() {
    const int64_t steps = options_.steps_per_epoch;
    if (steps > 0 && state_.batch >= steps) return std::nullopt;
    while (true) {
      LITHE_ASSIGN_OR_RETURN(std::optional<Fields> batch, iterator_.Next());
      if (batch) return batch;
      if (iterator_.index() == 0) {
        return absl::InvalidArgumentError(
            "there is no data to train on: the dataset is empty, or smaller "
            "than one batch with drop_remainder");
      }
      iterator_.NextEpoch();
      if (steps == 0) return std::nullopt;
    }
  }

  // False once the epoch is over.
  absl::StatusOr<bool> Step() {
    const double start = internal::Seconds();
    LITHE_ASSIGN_OR_RETURN(const std::optional<Fields> batch, NextBatch());
    if (!batch) return false;
    LITHE_ASSIGN_OR_RETURN(const Tensor loss, train_.Call<Tensor>(*batch));
    history_.train_seconds += internal::Seconds() - start;
    ++history_.steps;
    ++state_.batch;
    unsaved_ = true;
    shapes_.insert(ShapeKey(*batch));
    state_.figures = scorer_.Read();
    LITHE_ASSIGN_OR_RETURN(state_.figures["batch_loss"], loss.Item<double>());
    return true;
  }

  absl::Status RunEpoch() {
    state_.epoch = EpochsDone() + 1;
    while (!Stopping()) {
      const absl::StatusOr<bool> stepped = Step();
      if (!stepped.ok()) {
        return During(absl::StrFormat("epoch %d, batch %d", state_.epoch,
                                      state_.batch + 1),
                      stepped.status());
      }
      if (!*stepped) return EndEpoch();
      LITHE_RETURN_IF_ERROR(Notify(&Callback::OnBatchEnd));
      const int64_t every = options_.checkpoints.every_steps;
      if (every > 0 && history_.steps % every == 0) {
        LITHE_RETURN_IF_ERROR(Save());
      }
    }
    return absl::OkStatus();
  }

  absl::Status EndEpoch() {
    state_.figures = scorer_.Read();
    if (batches_.validation) {
      const absl::StatusOr<Figures> figures =
          scorer_.Evaluate(validate_, *batches_.validation);
      LITHE_RETURN_IF_ERROR(During("validation", figures.status()));
      for (const auto& [name, value] : *figures) {
        state_.figures[kValidationPrefix + name] = value;
      }
    }
    scorer_.Reset();
    history_.epochs.push_back(state_.figures);
    LITHE_RETURN_IF_ERROR(Notify(&Callback::OnEpochEnd));
    state_.batch = 0;
    unsaved_ = true;
    return Save();
  }

  const ModelRef model_;
  Optimizer& optimizer_;
  const Batches batches_;
  const FitOptions& options_;
  internal::Scorer scorer_;
  DatasetIterator iterator_;
  ProgressBar progress_bar_;
  OptionCallbacks option_callbacks_;
  std::vector<Callback*> callbacks_;
  History history_;
  FitState state_;
  SavedHistory saved_history_;
  Function train_;
  Function validate_;
  std::optional<CheckpointManager> manager_;
  bool unsaved_ = true;
  std::optional<internal::InterruptWatch> interrupt_;
  bool interrupted_ = false;
  std::set<std::vector<int64_t>> shapes_;
};

}  // namespace

absl::StatusOr<History> Fit(ModelRef model, Optimizer& optimizer,
                            const Loss& loss, const Dataset& data,
                            const FitOptions& options, Location loc) {
  History history;
  const auto run = [&]() -> absl::Status {
    LITHE_RETURN_IF_ERROR(Validate(options));
    LITHE_ASSIGN_OR_RETURN(Batches batches, Prepare(data, options));
    LITHE_ASSIGN_OR_RETURN(
        history,
        FitRun(model, optimizer, loss, std::move(batches), options).Run(loc));
    return absl::OkStatus();
  };
  LITHE_RETURN_IF_ERROR(options.distributed ? RunTogether(run) : run());
  return history;
}

}  // namespace lithe
