#include <algorithm>
#include <charconv>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "data/readers/conll_tags.h"
#include "data/readers/text.h"
#include "lithe/readers.h"
#include "lithe/status_macros.h"
#include "runtime/files/file.h"

namespace lithe {
namespace {

using internal::ConllLine;
using internal::LineError;
using internal::LineRole;
using internal::Quoted;
using internal::Trim;
using Cells = std::vector<std::string_view>;

constexpr size_t kConlluColumns = 10;

// Between tabs, a word may hold spaces and a cell may be empty.
Cells Split(std::string_view line, bool by_tabs) {
  Cells cells;
  while (!Trim(line).empty()) {
    if (!by_tabs) line = Trim(line);
    const size_t end = line.find_first_of(by_tabs ? "\t" : " \t");
    cells.push_back(Trim(line.substr(0, end)));
    line.remove_prefix(end == line.npos ? line.size() : end + 1);
  }
  return cells;
}

bool HasTab(std::string_view line) {
  return Trim(line).find('\t') != line.npos;
}

bool StartsWithHash(std::string_view line) {
  return Trim(line).starts_with('#');
}

bool StartsDocument(std::string_view line) {
  const std::string_view text = Trim(line);
  return absl::StartsWithIgnoreCase({text.data(), text.size()}, "-DOCSTART-");
}

bool EndsSentence(std::string_view line) {
  return Trim(line).empty() || StartsDocument(line);
}

// The position of a word, or -1.
int64_t WordNumber(std::string_view cell) {
  int64_t number = -1;
  const char* end = cell.data() + cell.size();
  return std::from_chars(cell.data(), end, number).ptr == end ? number : -1;
}

// "3-4" is a token of several words, and "8.1" a word that was left unsaid.
bool IsExtraNumber(std::string_view cell) {
  const size_t mark = cell.find_first_of("-.");
  return mark != cell.npos && WordNumber(cell.substr(0, mark)) >= 0 &&
         WordNumber(cell.substr(mark + 1)) >= 0;
}

// What most of the lines are like. One bad line must not change how the others
// are read, or the error would point at a good one.
struct Layout {
  Cells CellsOf(std::string_view line) const {
    return Split(line, by_tabs && HasTab(line));
  }

  bool by_tabs = false;
  size_t columns = 0;
  bool numbered = false;  // The first column counts the words of a sentence.
};

Layout FindLayout(const Cells& lines) {
  Cells plain;
  for (std::string_view line : lines) {
    if (!EndsSentence(line) && !StartsWithHash(line)) plain.push_back(line);
  }
  Layout layout;
  layout.by_tabs =
      2 * std::ranges::count_if(plain, HasTab) >= std::ssize(plain);
  std::map<size_t, size_t> widths;
  size_t counting = 0;
  int64_t previous = 0;
  for (std::string_view line : plain) {
    const Cells cells = layout.CellsOf(line);
    if (++widths[cells.size()] > widths[layout.columns]) {
      layout.columns = cells.size();
    }
    const int64_t number = WordNumber(cells[0]);
    counting += IsExtraNumber(cells[0]) ||
                (number >= 0 && (number <= 1 || number - 1 == previous));
    if (number >= 0) previous = number;
  }
  // With two columns, the numbers can only be the words.
  layout.numbered = layout.columns > 2 && 4 * counting >= 3 * plain.size();
  return layout;
}

// Counted from 0.
struct Columns {
  size_t word;
  size_t tag;
};

absl::StatusOr<Columns> ChooseColumns(const Layout& layout,
                                      const ConllOptions& options) {
  const bool conllu = layout.numbered && layout.columns == kConlluColumns;
  for (int column :
       {options.word_column, options.read_tags ? options.tag_column : 0}) {
    if (column >= 0 && static_cast<size_t>(column) <= layout.columns) continue;
    return absl::InvalidArgumentError(absl::StrFormat(
        "there is no column %d: the file has %d, counted from 1", column,
        layout.columns));
  }
  if (layout.numbered && !conllu && options.word_column == 0) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the first of the %d columns numbers the tokens, so it is not the "
        "word; give the word column and the tag column, counted from 1",
        layout.columns));
  }
  const auto choose = [](int given, size_t usual) {
    return (given > 0 ? given : usual) - 1;
  };
  const Columns columns = {
      choose(options.word_column, conllu ? 2 : 1),
      choose(options.tag_column, conllu ? 4 : layout.columns)};
  if (!options.read_tags || columns.word != columns.tag) return columns;
  return absl::InvalidArgumentError(
      layout.columns == 1
          ? "each line needs a word and a tag, split by a tab or spaces, but "
            "has one column"
          : absl::StrFormat("column %d cannot be both the word and the tag",
                            columns.word + 1));
}

// Finds the lines that are not tokens: a title, headers and comments.
class Sifter {
 public:
  Sifter(const Cells& lines, const Layout& layout, Columns columns,
         const ConllOptions& options)
      : lines_(lines), layout_(layout), columns_(columns), options_(options) {
    for (size_t i = 0; i < lines.size(); ++i) {
      if (EndsSentence(lines[i]) || StartsWithHash(lines[i])) continue;
      const Cells cells = layout.CellsOf(lines[i]);
      if (cells.size() == layout.columns) census_.Add(cells[columns.tag]);
    }
    if (!options.title_lines) FindTitle();
    if (!options.exact_tags) census_.FindSpellings();
  }

  const internal::TagCensus& census() const { return census_; }

  // Of a line that does not end a sentence. `first` says that no token of its
  // sentence is above it.
  LineRole RoleOf(size_t i, const Cells& cells, bool first) const {
    if (i < title_end_) return LineRole::kOther;
    const bool hashed = StartsWithHash(lines_[i]);
    if (hashed && (options_.comments || layout_.numbered)) {
      return options_.comments.value_or(true) ? LineRole::kOther
                                              : LineRole::kToken;
    }
    const bool may_be_comment = hashed && !HasTab(lines_[i]);
    if (cells.size() != layout_.columns) {
      return may_be_comment ? LineRole::kOther : LineRole::kToken;
    }
    if (layout_.columns == 1) return LineRole::kToken;
    const ConllLine line = Describe(i, cells, first);
    if (!options_.title_lines && census_.IsHeader(line)) {
      return LineRole::kOther;
    }
    if (may_be_comment) return census_.RoleAfterHash(line);
    // In a numbered file, the number tells.
    const bool numbered = layout_.numbered && (WordNumber(cells[0]) >= 0 ||
                                               IsExtraNumber(cells[0]));
    return i < first_token_ && !hashed && !numbered ? census_.RoleAtTop(line)
                                                    : LineRole::kToken;
  }

 private:
  ConllLine Describe(size_t i, const Cells& cells, bool first) const {
    return {
        .word = cells[columns_.word],
        .tag = cells[columns_.tag],
        .lacks_tabs = layout_.by_tabs && !HasTab(lines_[i]),
        .starts_block = first,
        .ends_block = i + 1 == lines_.size() || EndsSentence(lines_[i + 1])};
  }

  // A title is the blocks above the first token, if each has a line that is
  // surely something else.
  void FindTitle() {
    bool has_other = false;
    bool has_unclear = false;
    for (size_t i = 0; i < lines_.size(); ++i) {
      first_token_ = i + 1;
      if (EndsSentence(lines_[i])) {
        if (has_unclear && !has_other) return;
        title_end_ = i;
        has_other = has_unclear = false;
        continue;
      }
      const Cells cells = layout_.CellsOf(lines_[i]);
      LineRole role = RoleOf(i, cells, !has_unclear);
      if (!HasTab(lines_[i]) &&
          (cells.size() != layout_.columns ||
           (layout_.numbered && WordNumber(cells[0]) < 0))) {
        role = LineRole::kOther;
      }
      if (role == LineRole::kToken) return;
      has_other |= role == LineRole::kOther && !StartsWithHash(lines_[i]);
      has_unclear |= role == LineRole::kUnclear;
    }
  }

  const Cells& lines_;
  const Layout& layout_;
  const Columns columns_;
  const ConllOptions& options_;
  internal::TagCensus census_;
  size_t title_end_ = 0;
  // No line from here on is taken for a title.
  size_t first_token_ = 0;
};

std::string UnclearLine(std::string_view line, size_t number) {
  const std::string doubt =
      Quoted(Trim(line)) + " has a tag that no other token has, so it may be ";
  if (StartsWithHash(line)) {
    return doubt +
           "a comment; remove it, or set `comments` to say whether lines that "
           "start with # are comments";
  }
  return doubt + absl::StrFormat(
                     "a title or a header; remove it, or set `title_lines` to "
                     "%d to skip it or to %d to keep it",
                     number, number - 1);
}

}  // namespace

absl::StatusOr<ConllFile> ParseConll(std::string_view bytes,
                                     std::string_view name,
                                     const ConllOptions& options) {
  LITHE_ASSIGN_OR_RETURN(const std::string text,
                         internal::DecodeText(bytes, name, options.encoding));
  if (options.title_lines.value_or(0) < 0) {
    return absl::InvalidArgumentError("`title_lines` must be 0 or more");
  }
  Cells lines;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = internal::TakeLine(rest);
    const bool is_title = std::ssize(lines) < options.title_lines.value_or(0);
    lines.push_back(is_title ? "" : line);
  }
  const Layout layout = FindLayout(lines);
  if (layout.columns == 0) return LineError(name, 1, "the file has no tokens");
  const absl::StatusOr<Columns> columns = ChooseColumns(layout, options);

  // Tags that are not read still tell tokens from other lines.
  Columns telling = columns.value_or(Columns{0, layout.columns - 1});
  telling.tag = std::min(telling.tag, layout.columns - 1);
  const Sifter sifter(lines, layout, telling, options);

  ConllFile file;
  bool in_sentence = false;
  int64_t previous = 1;
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string_view line = lines[i];
    if (EndsSentence(line)) {
      in_sentence = false;
      continue;
    }
    const auto error = [&](const std::string& message) {
      return LineError(name, i + 1, message);
    };
    const Cells cells = layout.CellsOf(line);
    const LineRole role = sifter.RoleOf(i, cells, !in_sentence);
    if (role == LineRole::kOther) continue;
    if (role == LineRole::kUnclear) return error(UnclearLine(line, i + 1));
    if (cells.size() != layout.columns) {
      return error(absl::StrFormat("%s has %d columns, but most lines have %d",
                                   Quoted(Trim(line)), cells.size(),
                                   layout.columns));
    }
    if (!columns.ok()) return error(std::string(columns.status().message()));
    if (layout.numbered) {
      if (IsExtraNumber(cells[0])) continue;
      const int64_t number = WordNumber(cells[0]);
      if (number < 0) {
        return error(Quoted(cells[0]) + " is not the number of a token");
      }
      // The numbers say where a sentence starts, whatever the empty lines do.
      in_sentence = number > 1 ? !file.words.empty() : number > previous;
      previous = number;
    }
    if (!std::exchange(in_sentence, true)) {
      file.words.emplace_back();
      if (options.read_tags) file.tags.emplace_back();
    }
    if (cells[columns->word].empty()) return error("the word is empty");
    file.words.back().emplace_back(cells[columns->word]);
    if (!options.read_tags) continue;
    const std::string_view tag = cells[columns->tag];
    if (tag.empty()) return error("the tag is empty");
    if (const auto usual = sifter.census().UsualSpelling(tag); !usual.empty()) {
      return error(absl::StrFormat(
          "the tag %s differs from %s only in letter case; spell them alike, "
          "or set `exact_tags` if they are two tags",
          Quoted(tag), Quoted(usual)));
    }
    file.tags.back().emplace_back(tag);
  }
  if (file.words.empty()) return LineError(name, 1, "the file has no tokens");
  return file;
}

absl::StatusOr<ConllFile> ReadConll(const std::string& path,
                                    const ConllOptions& options) {
  LITHE_ASSIGN_OR_RETURN(const std::string bytes, internal::ReadFile(path));
  return ParseConll(bytes, path, options);
}

}  // namespace lithe
