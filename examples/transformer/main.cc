// Spells the word in a recording with an encoder-decoder Transformer, which is
// in model.h. In place of Fit(), it has a training loop of its own.

#include <chrono>
#include <cstdio>
#include <set>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/strings/str_format.h"
#include "examples/common/program.h"
#include "examples/transformer/model.h"
#include "examples/transformer/recordings.h"
#include "lithe/training.h"

ABSL_FLAG(int64_t, max_tokens, 32, "Decoding stops at this many tokens");

namespace lithe::example {
namespace {

// Runs `step` on the rest of an epoch, and counts into `history`.
absl::Status RunEpoch(const Function& step, DatasetIterator& batches,
                      History& history,
                      std::set<std::vector<int64_t>>& shapes) {
  const auto start = std::chrono::steady_clock::now();
  while (true) {
    LITHE_ASSIGN_OR_RETURN(const std::optional<Fields> batch, batches.Next());
    if (!batch) break;
    LITHE_RETURN_IF_ERROR(step.Call(*batch));
    ++history.steps;
    LITHE_ASSIGN_OR_RETURN(auto frames, batch->Get<RaggedTensor>("frames"));
    LITHE_ASSIGN_OR_RETURN(auto tokens, batch->Get<RaggedTensor>("tokens"));
    shapes.insert(
        {frames.rows(), frames.values().dim(0), tokens.values().dim(0)});
  }
  batches.NextEpoch();
  history.train_seconds +=
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
          .count();
  return absl::OkStatus();
}

absl::StatusOr<History> Train(Transformer& model, const Dataset& examples,
                              const Settings& settings) {
  const Dataset shuffled =
      examples.Shuffle({.seed = settings.seed}).RaggedBatch(settings.batch);
  LITHE_ASSIGN_OR_RETURN(const Signature signature,
                         shuffled.signature({"frames", "tokens"}));

  Adam adam;
  RunningMean loss("loss");
  Accuracy accuracy;
  // Teacher forcing: from the true tokens so far, predict the next.
  const auto body = [&](Expr frames, Expr tokens) {
    const Expr given = tokens[{Slice(), Slice({}, -1)}];
    const Expr wanted = tokens[{Slice(), Slice(1, {})}];
    const Expr logits = model.Decode(given, model.Encode(frames));
    const Expr losses =
        SparseCrossEntropy(wanted, logits, {.reduction = Reduction::kNone});
    adam.Minimize(ReduceLoss(losses), model, {.check_finite = true});
    loss.Update(losses);
    accuracy.Update(wanted, logits);
  };
  LITHE_ASSIGN_OR_RETURN(
      const Function step,
      Trace(signature, body,
            {.mode = Mode::kTraining, .precision = settings.precision}));

  // With all of this restored, a run goes on as if it had never stopped.
  History history;
  SavedHistory saved_history(history);
  DatasetIterator batches(shuffled);
  CheckpointManager manager(Checkpoint()
                                .Add(model)
                                .Add(adam)
                                .Add("loop", batches)
                                .Add("loop", saved_history),
                            settings.checkpoints, {.keep = 3});
  if (!settings.checkpoints.empty()) {
    LITHE_ASSIGN_OR_RETURN(const auto path, manager.RestoreLatest());
    if (path) absl::FPrintF(stderr, "resumed from %s\n", *path);
  }

  TensorBoardWriter tensorboard(settings.tensorboard);
  std::set<std::vector<int64_t>> shapes;
  while (batches.epoch() < settings.epochs) {
    loss.Reset();
    accuracy.Reset();
    LITHE_RETURN_IF_ERROR(RunEpoch(step, batches, history, shapes));
    history.epochs.push_back(
        {{"loss", loss.Result()}, {"accuracy", accuracy.Result()}});
    absl::FPrintF(stderr, "epoch %d/%d  loss %.4f  accuracy %.4f\n",
                  batches.epoch(), settings.epochs, loss.Result(),
                  accuracy.Result());
    if (!settings.checkpoints.empty()) LITHE_RETURN_IF_ERROR(manager.Save());
    if (!settings.curves.empty()) {
      LITHE_RETURN_IF_ERROR(WriteCurvesHtml(settings.curves, history));
    }
    if (!settings.tensorboard.empty()) {
      LITHE_RETURN_IF_ERROR(
          tensorboard.Write(batches.epoch(), history.epochs.back()));
    }
  }
  history.traces = step.trace_count();
  history.compiles = step.compile_count();
  history.distinct_batch_shapes = std::ssize(shapes);
  return history;
}

// The tokens of each recording.
absl::StatusOr<std::vector<Tensor>> Transcribe(const Function& decode,
                                               const Dataset& recordings,
                                               int64_t batch_size) {
  std::vector<Tensor> words;
  LITHE_RETURN_IF_ERROR(
      recordings.RaggedBatch(batch_size)
          .ForEach([&](const Fields& batch) -> absl::Status {
            LITHE_ASSIGN_OR_RETURN(auto tokens,
                                   decode.Call<RaggedTensor>(batch));
            for (int64_t row = 0; row < tokens.rows(); ++row) {
              LITHE_ASSIGN_OR_RETURN(words.emplace_back(), tokens.Row(row));
            }
            return absl::OkStatus();
          }));
  return words;
}

// The share of recordings whose every token is right, the end included.
absl::StatusOr<double> ExactMatch(const Function& decode, const Dataset& test,
                                  int64_t batch_size) {
  LITHE_ASSIGN_OR_RETURN(const auto words,
                         Transcribe(decode, test, batch_size));
  LITHE_ASSIGN_OR_RETURN(const auto examples, test.ToVector());
  double matches = 0;
  for (size_t i = 0; i < words.size(); ++i) {
    LITHE_ASSIGN_OR_RETURN(const auto wanted,
                           examples[i].Get<Tensor>("tokens"));
    matches += words[i] == wanted.Cast(kInt64);
  }
  return matches / static_cast<double>(words.size());
}

absl::StatusOr<Dataset> Read(const std::string& path, bool transcribed,
                             const Standardizer& standardizer) {
  LITHE_ASSIGN_OR_RETURN(const Dataset raw, ReadRecordings(path, transcribed));
  absl::StatusOr<Dataset> standard = standardizer.Apply(raw, "frames");
  LITHE_RETURN_IF_ERROR(InFile(path, standard.status()));
  return standard;
}

absl::Status Run(const Settings& settings) {
  Transformer model;
  model.set_seed(settings.seed);
  Standardizer standardizer;
  Checkpoint saved = Checkpoint().Add("standardizer", standardizer).Add(model);

  const bool trains = settings.load.empty();
  Dataset train, test, untranscribed;
  if (trains) {
    LITHE_ASSIGN_OR_RETURN(train, settings.train.empty()
                                      ? GenerateRecordings(800)
                                      : ReadRecordings(settings.train, true));
    if (settings.test.empty()) test = HoldOut(train, settings.seed);
    LITHE_ASSIGN_OR_RETURN(standardizer, Standardizer::Fit(train, "frames"));
    LITHE_ASSIGN_OR_RETURN(train, standardizer.Apply(train, "frames"));
    LITHE_ASSIGN_OR_RETURN(test, standardizer.Apply(test, "frames"));
  } else {
    // The weights wait for the trace that makes their variables.
    LITHE_RETURN_IF_ERROR(saved.Restore(settings.load));
  }
  if (!settings.test.empty()) {
    LITHE_ASSIGN_OR_RETURN(test, Read(settings.test, true, standardizer));
  }
  if (!settings.predict.empty()) {
    LITHE_ASSIGN_OR_RETURN(untranscribed,
                           Read(settings.predict, false, standardizer));
  }

  Report report;
  if (trains) {
    LITHE_ASSIGN_OR_RETURN(const History history,
                           Train(model, train, settings));
    report = ReportOf(history);
  }
  if (!settings.save.empty()) LITHE_RETURN_IF_ERROR(saved.Save(settings.save));

  const int64_t channels = std::ssize(standardizer.mean());
  LITHE_ASSIGN_OR_RETURN(
      const Function decode,
      Trace({RaggedTensorSpec("frames", kFloat32, {"batch", Ragged, channels})},
            [&](Expr frames) {
              return model.Transcribe(frames, absl::GetFlag(FLAGS_max_tokens));
            },
            {.mode = Mode::kInference, .precision = settings.precision}));
  LITHE_RETURN_IF_ERROR(saved.CheckRestoreComplete());
  if (test.size() != 0) {
    report.score_name = "exact match";
    LITHE_ASSIGN_OR_RETURN(report.test_score,
                           ExactMatch(decode, test, settings.batch));
  }
  LITHE_RETURN_IF_ERROR(Publish(report, settings));
  LITHE_ASSIGN_OR_RETURN(const auto words,
                         Transcribe(decode, untranscribed, settings.batch));
  for (const Tensor& word : words) absl::PrintF("%s\n", Spell(word));
  return absl::OkStatus();
}

}  // namespace
}  // namespace lithe::example

int main(int argc, char** argv) {
  return lithe::example::Main(
      argc, argv,
      {.purpose = "Trains a Transformer to spell the words in recordings.",
       .epochs = 10,
       .batch = 32,
       .run = lithe::example::Run});
}
