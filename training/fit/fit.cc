// The loop of Fit: epochs, steps, validation and callbacks.

#include "lithe/fit.h"

#include <set>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_format.h"
#include "lithe/communicator.h"
#include "lithe/status_macros.h"
#include "training/fit/batches.h"
#include "training/fit/clock.h"
#include "training/fit/interrupt.h"
#include "training/fit/option_callbacks.h"
#include "training/fit/run_files.h"
#include "training/fit/state_keeper.h"
#include "training/fit/steps.h"
#include "training/fit_memory.h"
#include "training/optimizer_record.h"

namespace lithe {
namespace {

using internal::Batches;
using internal::During;
using internal::FitMemory;
using internal::OptimizerRecord;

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

using ShapeKey = absl::InlinedVector<int64_t, 8>;

ShapeKey KeyOf(const Fields& batch) {
  ShapeKey key;
  for (const auto& [name, value] : batch) {
    if (value.array()) continue;
    if (value.ragged()) key.push_back(value.ragged()->rows());
    const Tensor& flat =
        value.ragged() ? value.ragged()->values() : *value.tensor();
    key.insert(key.end(), flat.shape().begin(), flat.shape().end());
  }
  return key;
}

// The pass over the data at which a fit starts, so that it does not repeat the
// order of an earlier one. After a restore, only the optimiser knows of those.
int64_t FirstPass(const ModelRef& model, const Optimizer& optimizer,
                  const Dataset& batches) {
  const int64_t passes = FitMemory::Of(model.module()).passes;
  if (passes > 0) return passes;
  const auto divide_up = [](int64_t a, int64_t b) {
    return b > 0 ? (a + b - 1) / b : a;
  };
  return divide_up(
      optimizer.iterations(),
      divide_up(batches.size().value_or(0), optimizer.accumulation_steps()));
}

class FitRun : public Stateful {
 public:
  // `batches` are this rank's share of those that `data` gives.
  FitRun(const ModelRef& model, Optimizer& optimizer, const Loss& loss,
         const Dataset& data, Batches batches, const FitOptions& options)
      : model_(model),
        optimizer_(optimizer),
        data_(data),
        batches_(std::move(batches)),
        options_(options),
        scorer_(loss, options.metrics, options.regularizer),
        steps_(model, optimizer, scorer_, options),
        iterator_(batches_.training,
                  FirstPass(model, optimizer, batches_.training)),
        state_keeper_(model.module()),
        option_callbacks_(options),
        state_{.model = model_.module(),
               .history = history_,
               .epochs = options.epochs,
               .batches = options.steps_per_epoch > 0
                              ? options.steps_per_epoch.value()
                              : batches_.training.size()},
        saved_history_(history_) {
    if (options.progress && internal::Leads(options)) {
      callbacks_.push_back(&progress_bar_);
    }
    callbacks_.push_back(&option_callbacks_);
    for (Callback* each : options.callbacks) callbacks_.push_back(each);
    if (options.handle_interrupt) interrupt_.emplace();
  }

  absl::StatusOr<History> Run(Location loc) {
    LITHE_RETURN_IF_ERROR(scorer_.TakeMetrics());
    LITHE_RETURN_IF_ERROR(steps_.Trace(batches_, loc));
    OptimizerRecord& rates = OptimizerRecord::Of(optimizer_);
    const bool restated = optimizer_.learning_rate() != rates.rate_after_fit;
    if (restated) rates.stated_rate = optimizer_.learning_rate();
    scorer_.Reset();
    // Every variable exists by now, so the restore is checked in full at once.
    LITHE_RETURN_IF_ERROR(Resume(loc));
    // The checkpoint cannot tell a return to the first rate from no change.
    if (restated && rates.end_of_fit == optimizer_.iterations()) {
      LITHE_RETURN_IF_ERROR(optimizer_.set_learning_rate(rates.stated_rate));
    }
    FitMemory& memory = FitMemory::Of(model_.module());
    memory.inputs = steps_.roles().inputs;

    const absl::Status status = Train();
    rates.rate_after_fit = optimizer_.learning_rate();
    const int64_t epochs_begun = EpochsDone() + (state_.batch > 0 ? 1 : 0);
    rates.end_of_fit = optimizer_.iterations();
    if (epochs_begun > options_.epochs) rates.end_of_fit.reset();
    memory.passes = iterator_.epoch() + (iterator_.index() > 0 ? 1 : 0);
    if (history_.steps > 0) internal::RememberSplit(batches_, memory);
    LITHE_RETURN_IF_ERROR(status);
    return history_;
  }

  void ListState(StateList& state) override {
    state.AddCount("batch", state_.batch);
  }

 private:
  using Event = absl::Status (Callback::*)(FitState&);

  int64_t EpochsDone() const { return std::ssize(history_.epochs); }

  bool Stopping() const { return state_.stop || interrupted_; }

  bool ShowsAverages() const {
    return options_.use_averaged_weights &&
           optimizer_.averaging() != WeightAveraging::kNone;
  }

  absl::Status Train() {
    state_.epoch = EpochsDone() + 1;
    state_.better = scorer_.Directions("");
    if (batches_.validation) {
      state_.better.merge(scorer_.Directions(kValidationPrefix));
      state_.validation_batches = batches_.validation->size();
    }
    LITHE_RETURN_IF_ERROR(NotifyAndAgree(&Callback::OnFitBegin));
    while (EpochsDone() < options_.epochs && !Stopping()) {
      LITHE_RETURN_IF_ERROR(RunEpoch());
    }
    LITHE_RETURN_IF_ERROR(Save());
    if (interrupted_) {
      return absl::CancelledError(absl::StrFormat(
          "interrupted after step %d%s%s%s", history_.steps,
          interrupt_ && interrupt_->terminated() ? " by SIGTERM" : "",
          files_ ? "; run again to go on from " : "",
          history_.last_checkpoint));
    }
    history_.stopped = state_.stop;
    history_.traces = steps_.train().trace_count();
    history_.compiles = steps_.train().compile_count();
    history_.distinct_batch_shapes = std::ssize(shapes_);
    const auto end = [&] {
      if (ShowsAverages()) {
        LITHE_RETURN_IF_ERROR(optimizer_.AssignAveragedWeights());
      }
      return NotifyAndAgree(&Callback::OnFitEnd);
    };
    return files_ ? files_->KeepChangesToModel(end) : end();
  }

  absl::Status Notify(Event event) {
    for (Callback* callback : callbacks_) {
      LITHE_RETURN_IF_ERROR((callback->*event)(state_));
    }
    return absl::OkStatus();
  }

  // Also settles, among all ranks, whether to stop.
  absl::Status NotifyAndAgree(Event event) {
    LITHE_RETURN_IF_ERROR(Notify(event));
    state_keeper_.PutBack();
    interrupted_ = interrupt_ && interrupt_->interrupted();
    if (!options_.distributed) return absl::OkStatus();
    LITHE_ASSIGN_OR_RETURN(state_.stop, OnAnyRank(state_.stop));
    LITHE_ASSIGN_OR_RETURN(interrupted_, OnAnyRank(interrupted_));
    return absl::OkStatus();
  }

  absl::Status Resume(Location loc) {
    Checkpoint checkpoint = options_.checkpoints.extra;
    checkpoint.Add(model_.module())
        .Add(optimizer_)
        .Add(scorer_)
        .Add(steps_.train().variables())
        .Add("fit", iterator_)
        .Add("fit", saved_history_)
        .Add("fit", *this);
    for (size_t i = 0; i < options_.callbacks.size(); ++i) {
      checkpoint.Add("fit/callbacks/" + std::to_string(i),
                     *options_.callbacks[i]);
    }
    if (internal::Leads(options_) && !options_.checkpoints.directory.empty()) {
      LITHE_ASSIGN_OR_RETURN(internal::RunRecord record,
                             internal::RunRecord::Describe(
                                 steps_, data_, batches_, options_, loc));
      files_.emplace(checkpoint, std::move(record), model_.module(), optimizer_,
                     options_);
      LITHE_ASSIGN_OR_RETURN(history_.resumed_from, files_->Resume());
      history_.last_checkpoint = history_.resumed_from;
      unsaved_ = history_.resumed_from.empty();
      // The position is lost if the data was allowed to change.
      if (options_.steps_per_epoch == 0 && iterator_.index() == 0) {
        state_.batch = 0;
      }
    }
    return options_.distributed ? BroadcastState(checkpoint) : absl::OkStatus();
  }

  absl::Status Save() {
    if (!files_ || !unsaved_) return absl::OkStatus();
    LITHE_ASSIGN_OR_RETURN(history_.last_checkpoint,
                           files_->Save({.epochs = EpochsDone(),
                                         .mid_pass = iterator_.index() > 0,
                                         .stopped = state_.stop}));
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
      if (files_) files_->record().NoteEndOfPass(iterator_.epoch());
      iterator_.NextEpoch();
      if (steps == 0) return std::nullopt;
    }
  }

  // False once the epoch is over.
  absl::StatusOr<bool> Step() {
    const double start = internal::Seconds();
    LITHE_ASSIGN_OR_RETURN(const std::optional<Fields> batch, NextBatch());
    if (!batch) return false;
    LITHE_ASSIGN_OR_RETURN(const Tensor loss,
                           steps_.train().Call<Tensor>(*batch));
    history_.train_seconds += internal::Seconds() - start;
    ++history_.steps;
    ++state_.batch;
    unsaved_ = true;
    shapes_.insert(KeyOf(*batch));
    if (files_)
      LITHE_RETURN_IF_ERROR(files_->record().NoteBatch(iterator_, *batch));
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
      LITHE_RETURN_IF_ERROR(NotifyAndAgree(&Callback::OnBatchEnd));
      const int64_t every = options_.checkpoints.every_steps;
      if (every > 0 && history_.steps % every == 0) {
        LITHE_RETURN_IF_ERROR(Save());
      }
    }
    return absl::OkStatus();
  }

  absl::Status EndEpoch() {
    const double start = internal::Seconds();
    LITHE_RETURN_IF_ERROR(During(absl::StrFormat("epoch %d", state_.epoch),
                                 steps_.ApplyAccumulated()));
    history_.train_seconds += internal::Seconds() - start;
    LITHE_RETURN_IF_ERROR(ShowsAverages() ? optimizer_.WithAveragedWeights(
                                                [&] { return JudgeEpoch(); })
                                          : JudgeEpoch());
    state_.batch = 0;
    unsaved_ = true;
    return Save();
  }

  absl::Status JudgeEpoch() {
    state_.figures = scorer_.Read();
    if (batches_.validation) LITHE_RETURN_IF_ERROR(RunValidation());
    scorer_.Reset();
    history_.epochs.push_back(state_.figures);
    return NotifyAndAgree(&Callback::OnEpochEnd);
  }

  absl::Status RunValidation() {
    const auto show = [&](const Figures& figures) {
      for (const auto& [name, value] : figures) {
        state_.figures[kValidationPrefix + name] = value;
      }
    };
    const auto after_batch = [&] {
      ++state_.validation_batch;
      show(scorer_.Read());
      return Notify(&Callback::OnValidationBatchEnd);
    };
    state_.validation_batch = 0;
    LITHE_RETURN_IF_ERROR(Notify(&Callback::OnValidationBegin));
    const absl::StatusOr<Figures> figures =
        scorer_.Evaluate(steps_.validate(), *batches_.validation, after_batch);
    LITHE_RETURN_IF_ERROR(During("validation", figures.status()));
    state_keeper_.PutBack();
    show(*figures);
    if (files_) LITHE_RETURN_IF_ERROR(files_->record().NoteValidation());
    return Notify(&Callback::OnValidationEnd);
  }

  const ModelRef& model_;
  Optimizer& optimizer_;
  const Dataset& data_;
  const Batches batches_;
  const FitOptions& options_;
  internal::Scorer scorer_;
  internal::Steps steps_;
  DatasetIterator iterator_;
  internal::StateKeeper state_keeper_;
  ProgressBar progress_bar_;
  internal::OptionCallbacks option_callbacks_;
  std::vector<Callback*> callbacks_;
  History history_;
  FitState state_;
  SavedHistory saved_history_;
  std::optional<internal::RunFiles> files_;
  bool unsaved_ = true;
  std::optional<internal::InterruptWatch> interrupt_;
  bool interrupted_ = false;
  std::set<ShapeKey> shapes_;
};

}  // namespace

absl::StatusOr<History> Fit(ModelRef model, Optimizer& optimizer,
                            const Loss& loss, const Dataset& data,
                            const FitOptions& options, Location loc) {
  History history;
  const auto run = [&]() -> absl::Status {
    LITHE_RETURN_IF_ERROR(Validate(options));
    LITHE_ASSIGN_OR_RETURN(
        Batches batches,
        internal::Prepare(data, options, internal::Order::Of(options)));
    LITHE_RETURN_IF_ERROR(
        internal::CheckSplit(batches, FitMemory::Of(model.module())));
    if (options.distributed) {
      LITHE_RETURN_IF_ERROR(internal::ShareAmongRanks(batches));
    }
    LITHE_ASSIGN_OR_RETURN(history, FitRun(model, optimizer, loss, data,
                                           std::move(batches), options)
                                        .Run(loc));
    return absl::OkStatus();
  };
  LITHE_RETURN_IF_ERROR(options.distributed ? RunTogether(run) : run());
  return history;
}

}  // namespace lithe
