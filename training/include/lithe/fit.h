// The training loop.
//
//   Accuracy accuracy;
//   LITHE_ASSIGN_OR_RETURN(
//       History history,
//       Fit(model, adam, SparseCrossEntropy, examples,
//           {.label = "tags", .batch_size = 10, .metrics = {&accuracy},
//            .epochs = 10, .validation_fraction = 0.1}));

#ifndef LITHE_FIT_H_
#define LITHE_FIT_H_

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "lithe/any_int.h"
#include "lithe/callbacks.h"
#include "lithe/checkpoint.h"
#include "lithe/dataset.h"
#include "lithe/function.h"
#include "lithe/history.h"
#include "lithe/losses.h"
#include "lithe/metrics.h"
#include "lithe/module.h"
#include "lithe/optimizers.h"

namespace lithe {

// A module and the way to call it. It refers to the module.
class ModelRef {
 public:
  using Forward = std::function<Expr(const std::vector<Expr>& inputs)>;

  // Any module whose call operator takes one, two or three Exprs.
  template <std::derived_from<nn::Module> M>
  ModelRef(M& module) : module_(&module) {  // NOLINT: implicit.
    if constexpr (std::derived_from<M, nn::Layer>) {
      forwards_[1] = [&module](const auto& x) {
        return static_cast<nn::Layer&>(module)(x[0]);
      };
    } else if constexpr (std::invocable<M&, Expr>) {
      forwards_[1] = [&module](const auto& x) { return module(x[0]); };
    }
    if constexpr (std::is_invocable_r_v<Expr, M&, Expr, Expr>) {
      forwards_[2] = [&module](const auto& x) { return module(x[0], x[1]); };
    }
    if constexpr (std::is_invocable_r_v<Expr, M&, Expr, Expr, Expr>) {
      forwards_[3] = [&module](const auto& x) {
        return module(x[0], x[1], x[2]);
      };
    }
  }
  // For any other: `forward` computes the predictions with `module`.
  ModelRef(nn::Module& module, Forward forward) : module_(&module) {
    forwards_[0] = std::move(forward);
  }

  nn::Module& module() const { return *module_; }
  // Null if the model cannot take that many inputs.
  Forward ForwardFor(size_t inputs) const {
    return inputs < 4 && forwards_[inputs] ? forwards_[inputs] : forwards_[0];
  }

 private:
  nn::Module* module_;
  Forward forwards_[4];  // By the number of inputs; 0 is any number.
};

struct FitCheckpointOptions {
  // Empty turns checkpoints off. They are written after each epoch, and when a
  // callback, Ctrl-C or SIGTERM stops the fit.
  std::string directory = {};
  // If not 0, also after every this many steps.
  AnyInt every_steps = 0;
  // How many stay on disk; 0 keeps them all.
  AnyInt keep = 3;
  // Goes on from the newest one in `directory`, unless that is of a run with
  // other data, another model or another loss, which is an error. If false, any
  // one there is an error.
  bool resume = true;
  // More to save and restore, such as a vocabulary.
  Checkpoint extra = {};
  // Goes on from a run that differs from this one, if the weights fit.
  bool allow_changes = false;
};

// In all three, a field "x_mask" is the mask of the field "x", and is carried
// through the model to the loss and the metrics.
struct FitOptions {
  // The fields that the model takes, in order. By default, all that are not
  // the label, the weights or a mask, in the order in which the model was last
  // fitted on those names, or else that of the dataset.
  std::vector<std::string> inputs = {};
  std::string label = "label";
  // If not empty, a field that scales each element's loss and metrics.
  std::string weights = {};
  // 0 if the dataset is of batches. Otherwise it is of examples, which are
  // shuffled each epoch and batched, ragged where their lengths differ.
  AnyInt batch_size = 0;
  std::vector<Metric*> metrics = {};

  AnyInt epochs = 1;
  // If not 0, an epoch is this many steps, and the data goes round as needed.
  AnyInt steps_per_epoch = 0;
  // With a `batch_size`: whether and how to shuffle the examples. A model's
  // next fit goes on to the next order.
  bool shuffle = true;
  AnyInt seed = 0;
  // How many examples the shuffle holds; 0 is all.
  AnyInt shuffle_buffer = 0;

  // Data to evaluate after each epoch, or the share of the training data to
  // hold out for that: at random if examples are shuffled, else from the end.
  std::optional<Dataset> validation = {};
  double validation_fraction = 0;

  // A scalar, such as a weight penalty, that is added to the training loss.
  std::function<Expr()> regularizer = {};
  // A NaN or an infinity in the loss or a gradient fails the fit, and leaves
  // the model as it was before that step.
  bool check_finite = true;

  std::vector<Callback*> callbacks = {};
  // Short forms of a callback.
  std::function<void(FitState&)> on_batch_end = {};
  std::function<void(FitState&)> on_epoch_end = {};
  // Shows a ProgressBar on standard error.
  bool progress = true;
  // If not empty, a page of curves that is rewritten after each epoch, and a
  // directory for TensorBoard.
  std::string curves_html = {};
  std::string tensorboard_directory = {};

  FitCheckpointOptions checkpoints = {};
  // Ctrl-C or SIGTERM ends the fit between steps, with a checkpoint if those
  // are on, and Fit returns Cancelled. Another, a second or more later, ends
  // the process.
  bool handle_interrupt = true;
  Backend backend = Backend::kDefault;

  // Every rank of a job calls Fit with the same data and options, and takes its
  // share of each batch. They start from the state of rank 0, which alone reads
  // and writes checkpoints and shows progress. Callbacks run on every rank, and
  // an error or a stop on one ends the fit on all.
  bool distributed = false;

  // With an optimiser that averages the weights: validation and OnEpochEnd see
  // the averages, and the fit ends with them in the model.
  bool use_averaged_weights = true;

  // Of the model's products, in training and in validation.
  Precision precision = Precision::kFloat32;
};

// Traces one training step, with the model in training mode, and runs it over
// the data. A fit that resumes from a checkpoint ends with the same bits as one
// that never stopped. A trainable variable that the loss reaches must be the
// model's, or another optimiser's.
absl::StatusOr<History> Fit(ModelRef model, Optimizer& optimizer,
                            const Loss& loss, const Dataset& data,
                            const FitOptions& options = {},
                            Location loc = Location::current());

// As in FitOptions, but examples are not shuffled.
struct EvaluateOptions {
  std::vector<std::string> inputs = {};
  std::string label = "label";
  std::string weights = {};
  AnyInt batch_size = 0;
  std::vector<Metric*> metrics = {};
  Backend backend = Backend::kDefault;
  bool distributed = false;
  Precision precision = Precision::kFloat32;
};

// The loss and the metrics over all of `data`, in inference mode. In a
// callback, it leaves the fit's metrics as they were.
//
// Like Predict, it traces on each call, so it sees the model as it is then, and
// compiles only a program that it has not lately compiled.
absl::StatusOr<Figures> Evaluate(ModelRef model, const Loss& loss,
                                 const Dataset& data,
                                 const EvaluateOptions& options = {},
                                 Location loc = Location::current());

struct PredictOptions {
  std::vector<std::string> inputs = {};
  // A field that is not an input. The data need not have it.
  std::string label = "label";
  AnyInt batch_size = 0;
  Backend backend = Backend::kDefault;
  Precision precision = Precision::kFloat32;
};

// The model's output for each example, in order, in inference mode. It is
// ragged if the output is ragged, or is padded and has a mask.
absl::StatusOr<Value> Predict(ModelRef model, const Dataset& data,
                              const PredictOptions& options = {},
                              Location loc = Location::current());

}  // namespace lithe

#endif  // LITHE_FIT_H_
