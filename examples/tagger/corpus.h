#ifndef LITHE_EXAMPLES_TAGGER_CORPUS_H_
#define LITHE_EXAMPLES_TAGGER_CORPUS_H_

#include "lithe/readers.h"

namespace lithe::example {

// Sentences from a toy grammar. Words such as "watch" and "light" serve as
// nouns, verbs and adjectives, so only the words before them tell their tag.
ConllFile GenerateCorpus(int sentences);

}  // namespace lithe::example

#endif  // LITHE_EXAMPLES_TAGGER_CORPUS_H_
