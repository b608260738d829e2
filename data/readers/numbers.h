// Numbers as spreadsheets write them.

#ifndef LITHE_DATA_READERS_NUMBERS_H_
#define LITHE_DATA_READERS_NUMBERS_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lithe::internal {

// A finite float32 whose decimal mark is '.' or ','. The other mark, or spaces,
// may group the digits before it in threes. "true" and "false" are 1 and 0.
std::optional<float> ParseNumber(std::string_view text, char decimal_mark);

// Empty, or a usual spelling of "no value".
bool IsMissing(std::string_view text);
// Empty, or one of `spellings` in any letter case.
bool IsMissing(std::string_view text,
               const std::vector<std::string>& spellings);

// "3" for "3.0", which a column of whole numbers turns into once it has passed
// through floats. Other text is left as it is.
std::string_view WithoutZeroFraction(std::string_view text);

}  // namespace lithe::internal

#endif  // LITHE_DATA_READERS_NUMBERS_H_
