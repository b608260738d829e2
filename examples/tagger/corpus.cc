#include "examples/tagger/corpus.h"

#include <initializer_list>
#include <random>

namespace lithe::example {
namespace {

class Grammar {
 public:
  void AddSentence() {
    corpus.words.emplace_back();
    corpus.tags.emplace_back();
    Clause();
    while (OneIn(3)) {
      Say("CCONJ", {"and", "but", "so"});
      Clause();
    }
    Say("PUNCT", {".", "!"});
  }

  ConllFile corpus;

 private:
  using Words = std::initializer_list<const char*>;

  bool OneIn(unsigned odds) { return random_() % odds == 0; }

  void Say(const char* tag, Words words) {
    corpus.words.back().emplace_back(words.begin()[random_() % words.size()]);
    corpus.tags.back().emplace_back(tag);
  }

  void NounOrVerb(const char* tag) {
    Say(tag, {"watch", "book", "light", "train", "park", "paint", "order",
              "plant", "ship", "cook", "guide", "film", "clean", "open"});
  }

  void NounPhrase() {
    Say("DET", {"the", "a", "every", "this", "our"});
    if (OneIn(3)) {
      Say("ADV", {"very", "rather"});
      Say("ADJ", {"light", "clean", "open", "old", "small"});
    }
    NounOrVerb("NOUN");
  }

  void Clause() {
    if (OneIn(2)) {
      Say("PRON", {"we", "they", "you", "I"});
    } else {
      NounPhrase();
    }
    if (OneIn(3)) Say("AUX", {"can", "will", "must"});
    if (OneIn(4)) Say("ADV", {"often", "rather", "never"});
    NounOrVerb("VERB");
    if (!OneIn(4)) NounPhrase();
    while (OneIn(3)) {
      Say("ADP", {"in", "near", "with", "for"});
      NounPhrase();
    }
  }

  std::mt19937 random_;
};

}  // namespace

ConllFile GenerateCorpus(int sentences) {
  Grammar grammar;
  for (int i = 0; i < sentences; ++i) grammar.AddSentence();
  return grammar.corpus;
}

}  // namespace lithe::example
