// Evaluate and Predict.

#include "training/fit/inference.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "lithe/communicator.h"
#include "lithe/fit.h"
#include "lithe/masks.h"
#include "lithe/ragged_ops.h"
#include "lithe/status_macros.h"
#include "training/fit/batches.h"
#include "training/fit/feed.h"
#include "training/fit/scorer.h"
#include "training/fit/state_keeper.h"
#include "training/fit_memory.h"
#include "training/inputs.h"
#include "training/process_mutex.h"

namespace lithe {
namespace {

// Code holds the lines that its messages name. Traces are made at this one in
// place of the caller's, so that calls from every line share their code.
Location AnyCaller() { return Location::At("(caller)", 1); }

absl::Status AtCaller(const absl::Status& status, Location caller) {
  if (status.ok()) return status;
  const std::string path = caller.file_name();
  const std::string place =
      absl::StrFormat("%s:%d", path.substr(path.rfind('/') + 1), caller.line());
  return {status.code(),
          absl::StrReplaceAll(status.message(), {{"(caller):1", place}})};
}

absl::StatusOr<internal::Roles> Bind(const ModelRef& model,
                                     const Dataset& batches,
                                     internal::Roles roles) {
  LITHE_ASSIGN_OR_RETURN(
      roles.inputs,
      internal::BindInputs(model, batches, roles,
                           internal::FitMemory::Of(model.module()).inputs));
  return roles;
}

// The elements of `y` where `real` is true, with a ragged axis for each axis of
// `real` after the first.
Expr KeepReal(const Expr& y, const Expr& real) {
  if (real.rank() <= 2 || y.is_ragged()) return RaggedFromMask(y, real);
  const Expr lines = ReduceAny(real, internal::AxisRange(2, real.rank()));
  return RaggedFromLengths(
      KeepReal(BooleanMask(y, lines), BooleanMask(real, lines)),
      ReduceSum(Cast(lines, kInt64), 1));
}

Expr RealPredictions(const Expr& y, Location loc) {
  if (y.rank() == 0) {
    FailTrace("Predict needs an output for each example, not a scalar", loc);
  }
  if (y.mask().rank() < 2) return y;
  const Expr real = FillPadding(OnesLike(y, kBool), false);
  return KeepReal(
      y.WithMask({}),
      ReduceAny(real, internal::AxisRange(y.mask().rank(), y.rank())));
}

absl::Status EvaluateInto(Figures& figures, const ModelRef& model,
                          const Loss& loss, const Dataset& data,
                          const EvaluateOptions& options) {
  internal::Scorer scorer(loss, options.metrics, nullptr);
  LITHE_RETURN_IF_ERROR(scorer.TakeMetrics());
  LITHE_ASSIGN_OR_RETURN(Dataset batches,
                         internal::InBatches(data, options.batch_size));
  if (options.distributed) {
    LITHE_ASSIGN_OR_RETURN(batches, internal::ShareOfThisRank(batches));
  }
  LITHE_ASSIGN_OR_RETURN(
      const internal::Roles roles,
      Bind(model, batches, {options.inputs, options.label, options.weights}));
  LITHE_ASSIGN_OR_RETURN(
      const Function step,
      scorer.TraceEvaluation(model, batches, roles, options.backend,
                             options.distributed, options.precision,
                             AnyCaller()));
  LITHE_RETURN_IF_ERROR(internal::InferenceCode().Compile(step));
  LITHE_ASSIGN_OR_RETURN(figures, scorer.Evaluate(step, batches));
  return absl::OkStatus();
}

absl::StatusOr<Value> PredictAll(const ModelRef& model, const Dataset& data,
                                 const PredictOptions& options) {
  if (data.endless()) {
    return absl::InvalidArgumentError(
        "cannot predict on an endless dataset; remove Repeat, or use Take");
  }
  LITHE_ASSIGN_OR_RETURN(const Dataset batches,
                         internal::InBatches(data, options.batch_size));
  LITHE_ASSIGN_OR_RETURN(const internal::Roles roles,
                         Bind(model, batches,
                              {.inputs = options.inputs,
                               .label = options.label,
                               .needs_label = false}));
  const auto finish = [](const internal::Outcome& outcome) {
    return std::vector{RealPredictions(outcome.predictions, AnyCaller())};
  };
  LITHE_ASSIGN_OR_RETURN(const Function step,
                         internal::TraceModel(model, batches, roles, finish,
                                              {.name = "predict",
                                               .mode = Mode::kInference,
                                               .backend = options.backend,
                                               .precision = options.precision},
                                              AnyCaller()));
  LITHE_RETURN_IF_ERROR(internal::InferenceCode().Compile(step));

  const internal::StateKeeper::Inference inference;
  std::vector<Tensor> dense;
  std::vector<RaggedTensor> ragged;
  LITHE_RETURN_IF_ERROR(batches.ForEach([&](const Fields& batch) {
    const auto results = step.Call<std::vector<Value>>(batch);
    if (!results.ok()) {
      return internal::During(
          "batch " + std::to_string(dense.size() + ragged.size() + 1),
          results.status());
    }
    const Value& output = results->front();
    if (output.ragged()) {
      ragged.push_back(*output.ragged());
    } else {
      dense.push_back(*output.tensor());
    }
    return absl::OkStatus();
  }));
  if (!ragged.empty()) return RaggedTensor::Concat(ragged);
  if (dense.empty()) {
    return absl::InvalidArgumentError("there is no data to predict on");
  }
  absl::StatusOr<Tensor> joined = Tensor::Concat(dense);
  LITHE_RETURN_IF_ERROR(internal::During(
      "cannot join the predictions for the batches", joined.status()));
  return joined;
}

}  // namespace

const CodePool& internal::InferenceCode() {
  const std::lock_guard lock(process_mutex);
  static const CodePool* const pool = new CodePool;
  return *pool;
}

absl::StatusOr<Figures> Evaluate(ModelRef model, const Loss& loss,
                                 const Dataset& data,
                                 const EvaluateOptions& options, Location loc) {
  Figures figures;
  const auto run = [&] {
    return EvaluateInto(figures, model, loss, data, options);
  };
  LITHE_RETURN_IF_ERROR(
      AtCaller(options.distributed ? RunTogether(run) : run(), loc));
  return figures;
}

absl::StatusOr<Value> Predict(ModelRef model, const Dataset& data,
                              const PredictOptions& options, Location loc) {
  absl::StatusOr<Value> predictions = PredictAll(model, data, options);
  LITHE_RETURN_IF_ERROR(AtCaller(predictions.status(), loc));
  return predictions;
}

}  // namespace lithe
