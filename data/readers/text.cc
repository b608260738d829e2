#include "data/readers/text.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "lithe/status_macros.h"
#include "runtime/files/file.h"
#include "runtime/files/file_kind.h"

namespace lithe::internal {

absl::StatusOr<std::string> DecodeText(std::string_view bytes,
                                       std::string_view name,
                                       const std::string& encoding) {
  LITHE_RETURN_IF_ERROR(
      WithContext(name, RefuseKnownKind(bytes, "plain text")));
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  const char* from = encoding.c_str();
  if (bytes.starts_with(kMark)) from = "UTF-8";
  if (bytes.starts_with("\xff\xfe")) from = "UTF-16LE";
  if (bytes.starts_with("\xfe\xff")) from = "UTF-16BE";
  if (bytes.starts_with({"\xff\xfe\0\0", 4})) from = "UTF-32LE";
  if (bytes.starts_with({"\0\0\xfe\xff", 4})) from = "UTF-32BE";
  const iconv_t converter = iconv_open("UTF-8", from);
  if (converter == reinterpret_cast<iconv_t>(-1)) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s: there is no encoding %s; `iconv -l` lists them",
                        name, Quoted(from)));
  }
  std::string text;
  char* input = const_cast<char*>(bytes.data());
  size_t unread = bytes.size();
  for (bool more = unread > 0; more;) {
    char buffer[1 << 14];
    char* output = buffer;
    size_t room = sizeof(buffer);
    more = iconv(converter, &input, &unread, &output, &room) == size_t(-1) &&
           errno == E2BIG;
    text.append(buffer, output);
  }
  iconv_close(converter);

  // Files that were joined keep a mark at the start of each.
  absl::StrReplaceAll({{"\r\r\n", "\n"},
                       {"\r\n", "\n"},
                       {"\r", "\n"},
                       {{kMark.data(), kMark.size()}, ""}},
                      &text);
  const size_t bad = std::min(text.find('\0'), text.size());
  if (unread > 0 || bad < text.size()) {
    return LineError(
        name, 1 + std::count(text.begin(), text.begin() + bad, '\n'),
        absl::StrFormat("this is not %s text; save the file as plain text in "
                        "UTF-8, or set the reader's `encoding`",
                        from));
  }
  if (!text.ends_with('\n')) text += '\n';
  return text;
}

std::string_view TakeLine(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n') + 1);
  text.remove_prefix(line.size());
  return line;
}

std::string_view Trim(std::string_view text) {
  constexpr char kSpace[] = " \t\n\v\f";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string Quoted(std::string_view text) {
  size_t shown = std::min<size_t>(text.size(), 60);
  while (shown < text.size() && (text[shown] & 0xc0) == 0x80) ++shown;
  return "\"" + absl::Utf8SafeCEscape({text.data(), shown}) +
         (shown < text.size() ? "...\"" : "\"");
}

absl::Status LineError(std::string_view name, int64_t line,
                       const std::string& message) {
  return absl::InvalidArgumentError(
      absl::StrFormat("%s:%d: %s", name, line, message));
}

}  // namespace lithe::internal
