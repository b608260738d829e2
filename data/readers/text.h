// What the readers of text files share.

#ifndef LITHE_DATA_READERS_TEXT_H_
#define LITHE_DATA_READERS_TEXT_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace lithe::internal {

// UTF-8 with no byte-order mark, in which every line ends in '\n'.
absl::StatusOr<std::string> DecodeText(std::string_view bytes,
                                       std::string_view name,
                                       const std::string& encoding);

// Removes the first line from such text, and returns it with its line end.
std::string_view TakeLine(std::string_view& text);

// Without the ASCII white space at either end.
std::string_view Trim(std::string_view text);

// In quotes, shortened and on one line, for a message.
std::string Quoted(std::string_view text);

// "<name>:<line>: <message>".
absl::Status LineError(std::string_view name, int64_t line,
                       const std::string& message);

}  // namespace lithe::internal

#endif  // LITHE_DATA_READERS_TEXT_H_
