// A line of the user's program, for messages.

#ifndef LITHE_LOCATION_H_
#define LITHE_LOCATION_H_

#include <cstdint>
#include <source_location>
#include <string_view>

namespace lithe {

// Every op takes one last, and defaults it to the caller's.
class Location {
 public:
  // An unknown place, whose line is 0.
  constexpr Location() = default;
  constexpr Location(std::source_location source)  // NOLINT: implicit.
      : file_(source.file_name()),
        line_(source.line()),
        column_(source.column()) {}

  static constexpr Location current(
      std::source_location source = std::source_location::current()) {
    return source;
  }
  // A place in any file, such as one in another language. Each distinct name is
  // copied once, and kept until the process ends.
  static Location At(std::string_view file, uint32_t line, uint32_t column = 0);

  constexpr const char* file_name() const { return file_; }
  constexpr uint32_t line() const { return line_; }
  constexpr uint32_t column() const { return column_; }

 private:
  const char* file_ = "";
  uint32_t line_ = 0;
  uint32_t column_ = 0;
};

}  // namespace lithe

#endif  // LITHE_LOCATION_H_
