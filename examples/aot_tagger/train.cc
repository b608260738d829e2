// The tagger, on a step that was compiled ahead of time. This program holds no
// compiler, so it has a training loop of its own in place of Fit().

#include <chrono>
#include <set>

#include "absl/strings/str_format.h"
#include "examples/aot_tagger/sizes.h"
#include "examples/common/program.h"
#include "examples/tagger/text.h"
#include "lithe/history.h"
#include "lithe/library.h"
#include "lithe/status_macros.h"
#include "tagger.h"

namespace lithe::example {
namespace {

double CountRight(const RaggedTensor& predicted, const RaggedTensor& labels) {
  double right = 0;
  for (int64_t i = 0; i < labels.values().size(); ++i) {
    right += predicted.values().data<int32_t>()[i] ==
             labels.values().data<int32_t>()[i];
  }
  return right;
}

using Shapes = std::set<std::pair<int64_t, int64_t>>;

absl::StatusOr<Figures> TrainEpoch(const Instance& tagger,
                                   const Dataset& batches, int64_t epoch,
                                   Shapes& shapes) {
  double loss = 0;
  double right = 0;
  double tokens = 0;
  LITHE_RETURN_IF_ERROR(batches.ForEach(
      [&](const Fields& batch) -> absl::Status {
        LITHE_ASSIGN_OR_RETURN(const auto results, tagger.Call("step", batch));
        const RaggedTensor& labels = *batch.Find("label")->ragged();
        const int64_t count = labels.values().size();
        shapes.emplace(labels.rows(), count);
        tokens += count;
        loss += *results[0].tensor()->Item<double>() * count;
        right += CountRight(*results[1].ragged(), labels);
        return absl::OkStatus();
      },
      epoch));
  return Figures{{"loss", loss / tokens}, {"accuracy", right / tokens}};
}

absl::StatusOr<History> Train(const Instance& tagger, const Dataset& examples,
                              Checkpoint state, const Settings& settings) {
  const Dataset batches =
      examples.Shuffle({.seed = settings.seed}).RaggedBatch(settings.batch);
  History history;
  SavedHistory progress(history);
  CheckpointManager manager(state.Add("history", progress),
                            settings.checkpoints);
  const bool resumes = !settings.checkpoints.empty();
  if (resumes) LITHE_RETURN_IF_ERROR(manager.RestoreLatest());
  TensorBoardWriter board(settings.tensorboard);
  Shapes shapes;
  for (int64_t epoch = std::ssize(history.epochs); epoch < settings.epochs;) {
    const auto start = std::chrono::steady_clock::now();
    LITHE_ASSIGN_OR_RETURN(const Figures figures,
                           TrainEpoch(tagger, batches, epoch++, shapes));
    history.train_seconds +=
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
            .count();
    history.epochs.push_back(figures);
    absl::FPrintF(stderr, "Epoch %d/%d: loss %.4f, accuracy %.4f\n", epoch,
                  settings.epochs, figures.at("loss"), figures.at("accuracy"));
    if (resumes) LITHE_RETURN_IF_ERROR(manager.Save());
    if (!settings.tensorboard.empty()) {
      LITHE_RETURN_IF_ERROR(board.Write(epoch, figures));
    }
  }
  if (!settings.curves.empty()) {
    LITHE_RETURN_IF_ERROR(WriteCurvesHtml(settings.curves, history));
  }
  history.distinct_batch_shapes = std::ssize(shapes);
  return history;
}

absl::StatusOr<RaggedTensor> PredictTags(const Instance& tagger,
                                         const Vocabulary& words,
                                         const ConllFile& file, int64_t batch) {
  LITHE_ASSIGN_OR_RETURN(const RaggedTensor ids, words.Encode(file.words));
  std::vector<RaggedTensor> parts;
  LITHE_RETURN_IF_ERROR(Dataset::FromTensors({{"words", ids}})
                            .RaggedBatch(batch)
                            .ForEach([&](const Fields& fields) -> absl::Status {
                              LITHE_ASSIGN_OR_RETURN(
                                  const auto results,
                                  tagger.Call("predict", fields));
                              parts.push_back(*results[0].ragged());
                              return absl::OkStatus();
                            }));
  return RaggedTensor::Concat(parts);
}

absl::Status Run(const Settings& settings) {
  if (settings.precision != Precision::kFloat32) {
    return absl::InvalidArgumentError(
        "a library has the precision of its export: leave out --precision");
  }
  LITHE_ASSIGN_OR_RETURN(Texts texts, ReadTexts(settings, kMaxWords));
  Vocabularies& vocabularies = texts.vocabularies;
  if (vocabularies.tags.size() > kMaxTags) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "there are %d distinct tags, but this program was compiled for at most "
        "%d",
        vocabularies.tags.size(), kMaxTags));
  }
  LITHE_ASSIGN_OR_RETURN(Instance tagger, Instance::Create(tagger_library));
  Checkpoint saved = vocabularies.State().Add(tagger);

  Report report;
  if (settings.load.empty()) {
    tagger.Seed(settings.seed);
    LITHE_RETURN_IF_ERROR(tagger.Call(
        "initialize",
        Fields{{"tags", Tensor::Scalar(vocabularies.tags.size())}}));
    LITHE_ASSIGN_OR_RETURN(const Dataset examples,
                           vocabularies.Encode(texts.train));
    LITHE_ASSIGN_OR_RETURN(const History history,
                           Train(tagger, examples, saved, settings));
    report = ReportOf(history);
  } else {
    LITHE_RETURN_IF_ERROR(saved.Restore(settings.load));
  }
  if (!settings.save.empty()) LITHE_RETURN_IF_ERROR(saved.Save(settings.save));

  if (!texts.test.words.empty()) {
    LITHE_ASSIGN_OR_RETURN(const RaggedTensor labels,
                           vocabularies.tags.Encode(texts.test.tags));
    LITHE_ASSIGN_OR_RETURN(
        const RaggedTensor predicted,
        PredictTags(tagger, vocabularies.words, texts.test, settings.batch));
    report.test_score = CountRight(predicted, labels) / labels.values().size();
  }
  LITHE_RETURN_IF_ERROR(Publish(report, settings));
  if (texts.untagged.words.empty()) return absl::OkStatus();
  LITHE_ASSIGN_OR_RETURN(
      const RaggedTensor predicted,
      PredictTags(tagger, vocabularies.words, texts.untagged, settings.batch));
  return PrintTags(texts, predicted);
}

}  // namespace
}  // namespace lithe::example

int main(int argc, char** argv) {
  return lithe::example::Main(
      argc, argv,
      {.purpose = "Trains a word tagger, with no compiler, on CoNLL-U or CoNLL "
                  "column files.",
       .epochs = 10,
       .batch = 10,
       .run = lithe::example::Run});
}
