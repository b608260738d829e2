// The row of a CSV file that names its columns.

#ifndef LITHE_DATA_READERS_CSV_HEADER_H_
#define LITHE_DATA_READERS_CSV_HEADER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace lithe::internal {

inline constexpr size_t kNoColumn = -1;

// What is left of a column's name once spelling is set aside.
std::string NameKey(std::string_view name);

struct CsvHeader {
  // kNoColumn if there is none. An exact match comes first, so "x" and "X" can
  // be two columns.
  size_t Find(const std::string& name) const;
  // The names, for a message.
  std::string List() const;
  // Whether this is more likely the first row of a file with no header.
  bool LooksLikeData() const;

  char separator = ',';
  // 0 if the names are not from the file.
  int64_t line = 1;
  std::vector<std::string> names;
};

// The row and separator that give the most of the `wanted` names, the first of
// which counts double. A `separator` of 0 tries the usual ones. The result has
// no names if the text has no rows.
CsvHeader FindHeader(std::string_view text, char separator,
                     const std::vector<std::string>& wanted);

// For a file with no header: `names`, with the separator that best fits them.
CsvHeader GivenHeader(std::string_view text, char separator,
                      const std::vector<std::string>& names);

}  // namespace lithe::internal

#endif  // LITHE_DATA_READERS_CSV_HEADER_H_
