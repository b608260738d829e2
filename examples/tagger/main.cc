// Tags each word of a sentence, with an Embedding, an LSTM and a Dense layer.
// Batches are ragged: nothing is padded, and one compiled step serves them all.

#include <cstdio>

#include "absl/flags/flag.h"
#include "absl/strings/str_format.h"
#include "examples/common/program.h"
#include "examples/tagger/corpus.h"
#include "lithe/preprocessing.h"
#include "lithe/readers.h"
#include "lithe/training.h"

ABSL_FLAG(int, word_column, 0,
          "Counts from 1; by default CoNLL-U's word, or else the first");
ABSL_FLAG(int, tag_column, 0,
          "Counts from 1; by default CoNLL-U's UPOS, or else the last");
ABSL_FLAG(std::string, encoding, "UTF-8", "Of files with no byte-order mark");

namespace lithe::example {
namespace {

struct Tagger : nn::Module {
  Tagger(int64_t words, int64_t tags)
      : embedding(this, "embedding", {.rows = words, .width = 50}),
        lstm(this, "lstm", {.units = 50, .return_sequences = true}),
        logits(this, "logits", {.units = tags}) {}

  Expr operator()(Expr words) { return logits(lstm(embedding(words))); }

  nn::Embedding embedding;
  nn::Lstm lstm;
  nn::Dense logits;
};

// Saved with the model, since its ids mean nothing without them.
struct Vocabularies {
  Checkpoint State() {
    return Checkpoint().Add("words", words).Add("tags", tags);
  }

  absl::StatusOr<Dataset> Encode(const ConllFile& file) const {
    LITHE_ASSIGN_OR_RETURN(RaggedTensor word_ids, words.Encode(file.words));
    LITHE_ASSIGN_OR_RETURN(RaggedTensor tag_ids, tags.Encode(file.tags));
    return Dataset::FromTensors({{"words", word_ids}, {"label", tag_ids}});
  }

  Vocabulary words;
  Vocabulary tags;
};

absl::StatusOr<ConllFile> Read(const std::string& path, bool tagged = true) {
  if (path.empty()) return ConllFile();
  return ReadConll(path, {.word_column = absl::GetFlag(FLAGS_word_column),
                          .tag_column = absl::GetFlag(FLAGS_tag_column),
                          .read_tags = tagged,
                          .encoding = absl::GetFlag(FLAGS_encoding)});
}

// Moves the last tenth of the sentences out of `file`.
ConllFile HoldOut(ConllFile& file) {
  const size_t kept = file.words.size() - file.words.size() / 10;
  ConllFile rest = {{file.words.begin() + kept, file.words.end()},
                    {file.tags.begin() + kept, file.tags.end()}};
  file.words.resize(kept);
  file.tags.resize(kept);
  return rest;
}

absl::Status PrintTags(Tagger& model, const Vocabularies& vocabularies,
                       const ConllFile& file, int64_t batch) {
  LITHE_ASSIGN_OR_RETURN(RaggedTensor words,
                         vocabularies.words.Encode(file.words));
  const ModelRef best(model, [&](const std::vector<Expr>& inputs) {
    return ArgMax(model(inputs[0]));
  });
  LITHE_ASSIGN_OR_RETURN(Value predicted,
                         Predict(best, Dataset::FromTensors({{"words", words}}),
                                 {.batch_size = batch}));
  LITHE_ASSIGN_OR_RETURN(RaggedTensor ids, predicted.As<RaggedTensor>());
  LITHE_ASSIGN_OR_RETURN(auto tags, vocabularies.tags.Decode(ids));
  for (size_t i = 0; i < tags.size(); ++i) {
    for (size_t k = 0; k < tags[i].size(); ++k) {
      absl::PrintF("%s\t%s\n", file.words[i][k], tags[i][k]);
    }
    absl::PrintF("\n");
  }
  return absl::OkStatus();
}

absl::Status Run(const Settings& settings) {
  // Read every file first, so that a bad one does not waste a training run.
  LITHE_ASSIGN_OR_RETURN(ConllFile train, Read(settings.train));
  LITHE_ASSIGN_OR_RETURN(ConllFile test, Read(settings.test));
  LITHE_ASSIGN_OR_RETURN(ConllFile untagged, Read(settings.predict, false));

  const bool trains = settings.load.empty();
  Vocabularies vocabularies;
  if (trains) {
    if (settings.train.empty()) train = GenerateCorpus(1000);
    if (settings.test.empty()) test = HoldOut(train);
    LITHE_ASSIGN_OR_RETURN(vocabularies.words,
                           Vocabulary::Build(train.words, {.min_count = 2}));
    // A tag that only the test data has counts as a miss, not as an error.
    auto all_tags = train.tags;
    all_tags.insert(all_tags.end(), test.tags.begin(), test.tags.end());
    vocabularies.tags = Vocabulary::OfLabels(all_tags);
  } else {
    // The vocabularies come first, as they give the model's sizes.
    LITHE_RETURN_IF_ERROR(
        vocabularies.State().Restore(settings.load, {.allow_unused = true}));
  }
  Tagger model(vocabularies.words.size(), vocabularies.tags.size());
  model.set_seed(settings.seed);
  Checkpoint saved = vocabularies.State().Add(model);

  Accuracy accuracy;
  Report report;
  if (trains) {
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
    LITHE_ASSIGN_OR_RETURN(
        Figures figures,
        Evaluate(model, SparseCrossEntropy, examples,
                 {.batch_size = settings.batch, .metrics = {&accuracy}}));
    report.test_score = figures.at("accuracy");
  }
  LITHE_RETURN_IF_ERROR(Publish(report, settings));
  if (untagged.words.empty()) return absl::OkStatus();
  return PrintTags(model, vocabularies, untagged, settings.batch);
}

}  // namespace
}  // namespace lithe::example

int main(int argc, char** argv) {
  return lithe::example::Main(
      argc, argv,
      {.purpose = "Trains a word tagger on CoNLL-U or CoNLL column files.",
       .epochs = 10,
       .batch = 10,
       .run = lithe::example::Run});
}
