// Tags each word of a sentence, with an Embedding, an LSTM and a Dense layer.
// Batches are ragged: nothing is padded, and one compiled step serves them all.

#include "examples/common/program.h"
#include "examples/tagger/model.h"
#include "examples/tagger/text.h"
#include "lithe/training.h"

namespace lithe::example {
namespace {

absl::Status TagAndPrint(Tagger& model, const Texts& texts, int64_t batch) {
  LITHE_ASSIGN_OR_RETURN(RaggedTensor words,
                         texts.vocabularies.words.Encode(texts.untagged.words));
  const ModelRef best(model, [&](const std::vector<Expr>& inputs) {
    return ArgMax(model(inputs[0]));
  });
  LITHE_ASSIGN_OR_RETURN(Value predicted,
                         Predict(best, Dataset::FromTensors({{"words", words}}),
                                 {.batch_size = batch}));
  LITHE_ASSIGN_OR_RETURN(RaggedTensor ids, predicted.As<RaggedTensor>());
  return PrintTags(texts, ids);
}

absl::Status Run(const Settings& settings) {
  LITHE_ASSIGN_OR_RETURN(Texts texts, ReadTexts(settings));
  auto& [train, test, untagged, vocabularies] = texts;
  Tagger model(vocabularies.words.size(), vocabularies.tags.size());
  model.set_seed(settings.seed);
  Checkpoint saved = vocabularies.State().Add(model);

  Accuracy accuracy;
  Report report;
  if (settings.load.empty()) {
    LITHE_ASSIGN_OR_RETURN(Dataset examples, vocabularies.Encode(train));
    Adam adam;
    FitOptions options = FitOptionsFrom(settings);
    options.metrics = {&accuracy};
    LITHE_ASSIGN_OR_RETURN(History history, Fit(model, adam, SparseCrossEntropy,
                                                examples, options));
    report = ReportOf(history);
  } else {
    LITHE_RETURN_IF_ERROR(saved.Restore(settings.load));
  }
  if (!settings.save.empty()) LITHE_RETURN_IF_ERROR(saved.Save(settings.save));

  if (!test.words.empty()) {
    LITHE_ASSIGN_OR_RETURN(Dataset examples, vocabularies.Encode(test));
    LITHE_ASSIGN_OR_RETURN(Figures figures,
                           Evaluate(model, SparseCrossEntropy, examples,
                                    {.batch_size = settings.batch,
                                     .metrics = {&accuracy},
                                     .distributed = settings.distributed,
                                     .precision = settings.precision}));
    report.test_score = figures.at("accuracy");
  }
  LITHE_RETURN_IF_ERROR(Publish(report, settings));
  if (untagged.words.empty()) return absl::OkStatus();
  return TagAndPrint(model, texts, settings.batch);
}

}  // namespace
}  // namespace lithe::example

int main(int argc, char** argv) {
  return lithe::example::Main(
      argc, argv,
      {.purpose = "Trains a word tagger on CoNLL-U or CoNLL column files.",
       .epochs = 10,
       .batch = 10,
       .run = lithe::example::Run,
       .can_distribute = true});
}
