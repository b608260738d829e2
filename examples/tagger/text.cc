#include "examples/tagger/text.h"

#include "absl/flags/flag.h"
#include "absl/strings/str_format.h"
#include "examples/tagger/corpus.h"
#include "lithe/status_macros.h"

ABSL_FLAG(int, word_column, 0,
          "Counts from 1; by default CoNLL-U's word, or else the first");
ABSL_FLAG(int, tag_column, 0,
          "Counts from 1; by default CoNLL-U's UPOS, or else the last");
ABSL_FLAG(std::string, encoding, "UTF-8", "Of files with no byte-order mark");
ABSL_FLAG(std::optional<int64_t>, title_lines, std::nullopt,
          "The lines to skip at the top; by default they are found");
ABSL_FLAG(
    std::optional<bool>, comments, std::nullopt,
    "Whether lines that start with # are comments; by default it is found");
ABSL_FLAG(bool, exact_tags, false, "Takes O and o for two tags");

namespace lithe::example {
namespace {

absl::StatusOr<ConllFile> Read(const std::string& path, bool tagged = true) {
  if (path.empty()) return ConllFile();
  return ReadConll(path, {.word_column = absl::GetFlag(FLAGS_word_column),
                          .tag_column = absl::GetFlag(FLAGS_tag_column),
                          .read_tags = tagged,
                          .encoding = absl::GetFlag(FLAGS_encoding),
                          .title_lines = absl::GetFlag(FLAGS_title_lines),
                          .comments = absl::GetFlag(FLAGS_comments),
                          .exact_tags = absl::GetFlag(FLAGS_exact_tags)});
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

}  // namespace

absl::StatusOr<Dataset> Vocabularies::Encode(const ConllFile& file) const {
  LITHE_ASSIGN_OR_RETURN(RaggedTensor word_ids, words.Encode(file.words));
  LITHE_ASSIGN_OR_RETURN(RaggedTensor tag_ids, tags.Encode(file.tags));
  return Dataset::FromTensors({{"words", word_ids}, {"label", tag_ids}});
}

absl::StatusOr<Texts> ReadTexts(const Settings& settings, int64_t max_words) {
  Texts texts;
  auto& [train, test, untagged, vocabularies] = texts;
  LITHE_ASSIGN_OR_RETURN(train, Read(settings.train));
  LITHE_ASSIGN_OR_RETURN(test, Read(settings.test));
  LITHE_ASSIGN_OR_RETURN(untagged, Read(settings.predict, false));
  if (!settings.load.empty()) {
    // The vocabularies come before the model, as they give its sizes.
    LITHE_RETURN_IF_ERROR(
        vocabularies.State().Restore(settings.load, {.allow_unused = true}));
    return texts;
  }
  if (settings.train.empty()) train = GenerateCorpus(1000);
  if (settings.test.empty()) test = HoldOut(train);
  LITHE_ASSIGN_OR_RETURN(
      vocabularies.words,
      Vocabulary::Build(train.words, {.min_count = 2, .max_size = max_words}));
  // A tag that only the test data has counts as a miss, not as an error.
  auto all_tags = train.tags;
  all_tags.insert(all_tags.end(), test.tags.begin(), test.tags.end());
  vocabularies.tags = Vocabulary::FromLabels(all_tags);
  return texts;
}

absl::Status PrintTags(const Texts& texts, const RaggedTensor& ids) {
  LITHE_ASSIGN_OR_RETURN(const auto tags, texts.vocabularies.tags.Decode(ids));
  for (size_t i = 0; i < tags.size(); ++i) {
    for (size_t k = 0; k < tags[i].size(); ++k) {
      absl::PrintF("%s\t%s\n", texts.untagged.words[i][k], tags[i][k]);
    }
    absl::PrintF("\n");
  }
  return absl::OkStatus();
}

}  // namespace lithe::example
