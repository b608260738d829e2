// The tagger's files and vocabularies, which need no compiler.

#ifndef LITHE_EXAMPLES_TAGGER_TEXT_H_
#define LITHE_EXAMPLES_TAGGER_TEXT_H_

#include "examples/common/program.h"
#include "lithe/preprocessing.h"
#include "lithe/readers.h"

namespace lithe::example {

// Saved with the model, since its ids mean nothing without them.
struct Vocabularies {
  Checkpoint State() {
    return Checkpoint().Add("words", words).Add("tags", tags);
  }
  absl::StatusOr<Dataset> Encode(const ConllFile& file) const;

  Vocabulary words;
  Vocabulary tags;
};

struct Texts {
  ConllFile train;
  ConllFile test;
  ConllFile untagged;
  Vocabularies vocabularies;
};

// Reads every file first, so that a bad one does not waste a training run. The
// vocabularies are built, or else loaded. A `max_words` of 0 is no limit.
absl::StatusOr<Texts> ReadTexts(const Settings& settings,
                                int64_t max_words = 0);

// Each untagged word with the tag of its id.
absl::Status PrintTags(const Texts& texts, const RaggedTensor& ids);

}  // namespace lithe::example

#endif  // LITHE_EXAMPLES_TAGGER_TEXT_H_
