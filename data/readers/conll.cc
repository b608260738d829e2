#include <algorithm>
#include <charconv>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "data/readers/text.h"
#include "lithe/readers.h"
#include "lithe/status_macros.h"
#include "runtime/files/file.h"

namespace lithe {
namespace {

using internal::LineError;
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
  bool by_tabs = false;
  size_t columns = 0;
  bool numbered = false;  // The first column counts the words of a sentence.
};

Layout FindLayout(const Cells& lines) {
  Cells plain;
  for (std::string_view line : lines) {
    if (Trim(line).empty() || StartsWithHash(line) || StartsDocument(line)) {
      continue;
    }
    plain.push_back(line);
  }
  Layout layout;
  layout.by_tabs =
      2 * std::ranges::count_if(plain, HasTab) >= std::ssize(plain);
  std::map<size_t, size_t> widths;
  size_t counting = 0;
  int64_t previous = 0;
  for (std::string_view line : plain) {
    const Cells cells = Split(line, layout.by_tabs && HasTab(line));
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

// How many lines a title takes: a first block in which none is like a token.
size_t TitleLines(const Cells& lines, const Layout& layout) {
  for (size_t i = 0; i < lines.size(); ++i) {
    if (Trim(lines[i]).empty()) return i;
    const size_t columns = Split(lines[i], layout.by_tabs).size();
    if (columns == layout.columns || HasTab(lines[i])) break;
  }
  return 0;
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

}  // namespace

absl::StatusOr<ConllFile> ParseConll(std::string_view bytes,
                                     std::string_view name,
                                     const ConllOptions& options) {
  LITHE_ASSIGN_OR_RETURN(const std::string text,
                         internal::DecodeText(bytes, name, options.encoding));
  Cells lines;
  for (std::string_view rest = text; !rest.empty();) {
    lines.push_back(internal::TakeLine(rest));
  }
  const Layout layout = FindLayout(lines);
  if (layout.columns == 0) return LineError(name, 1, "the file has no tokens");
  const absl::StatusOr<Columns> columns = ChooseColumns(layout, options);

  ConllFile file;
  bool in_sentence = false;
  int64_t previous = 1;
  for (size_t i = TitleLines(lines, layout); i < lines.size(); ++i) {
    const std::string_view line = lines[i];
    if (Trim(line).empty() || StartsDocument(line)) {
      in_sentence = false;
      continue;
    }
    // "#" starts a comment, unless the line has the form of a token.
    const bool hashed = StartsWithHash(line);
    const Cells cells = Split(line, layout.by_tabs && (hashed || HasTab(line)));
    if (hashed && (layout.numbered ||
                   (cells.size() != layout.columns && !HasTab(line)))) {
      continue;
    }
    const auto error = [&](const std::string& message) {
      return LineError(name, i + 1, message);
    };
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
    if (cells[columns->tag].empty()) return error("the tag is empty");
    file.tags.back().emplace_back(cells[columns->tag]);
  }
  return file;
}

absl::StatusOr<ConllFile> ReadConll(const std::string& path,
                                    const ConllOptions& options) {
  LITHE_ASSIGN_OR_RETURN(const std::string bytes, internal::ReadFile(path));
  return ParseConll(bytes, path, options);
}

}  // namespace lithe
