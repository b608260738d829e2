// Tells tokens from titles, headers and comments of the same width, by whether
// their tags are like the others in the file.

#ifndef LITHE_DATA_READERS_CONLL_TAGS_H_
#define LITHE_DATA_READERS_CONLL_TAGS_H_

#include <cstdint>
#include <map>
#include <string_view>
#include <unordered_map>

namespace lithe::internal {

enum class LineRole { kToken, kOther, kUnclear };

// A line that has as many columns as a token.
struct ConllLine {
  std::string_view word;
  std::string_view tag;
  // It has spaces between its columns, where most lines have tabs.
  bool lacks_tabs = false;
  bool starts_block = false;
  bool ends_block = false;
};

class TagCensus {
 public:
  // Takes the tag of each line that does not start with '#', in order. The text
  // must outlive this object.
  void Add(std::string_view tag);

  // Of an added line that has no token above it.
  LineRole RoleAtTop(const ConllLine& line) const;
  // Of a line that starts with '#' and has no tab.
  LineRole RoleAfterHash(const ConllLine& line) const;
  // Whether a line gives the names of the columns, as "word tag" does.
  bool IsHeader(const ConllLine& line) const;

  // A commoner tag that differs from `tag` only in letter case, or "". An open
  // set of tags, such as lemmas, has none.
  std::string_view UsualSpelling(std::string_view tag) const;
  // Call it after the last Add.
  void FindSpellings();

 private:
  enum class Style { kCapitals, kWord, kLowerCase, kNumber, kSigns };
  struct Uses {
    int64_t count = 0;
    int64_t first = 0;
    int64_t last = 0;
  };

  static Style StyleOf(std::string_view tag);
  int64_t Count(std::string_view tag) const;
  // Whether the file's tags are codes such as "NOUN", "B-PER" or "3", and none
  // in the style of `tag` comes after the first of those.
  bool IsForeign(std::string_view tag) const;

  std::unordered_map<std::string_view, int64_t> counts_;
  std::unordered_map<std::string_view, std::string_view> usual_spellings_;
  std::map<Style, Uses> styles_;
  int64_t total_ = 0;
  int64_t used_once_ = 0;
  int64_t spans_ = 0;    // Such as "B-PER".
  int64_t outside_ = 0;  // "O".
};

}  // namespace lithe::internal

#endif  // LITHE_DATA_READERS_CONLL_TAGS_H_
