// Whole-file reads and atomic writes, with errors that name the file.

#ifndef LITHE_RUNTIME_FILES_FILE_H_
#define LITHE_RUNTIME_FILES_FILE_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace lithe::internal {

// Follows a file's name while it is being written.
inline constexpr std::string_view kUnfinishedSuffix = ".unfinished-";

// "cannot <action> <path>: <what errno says>", with a code to match.
absl::Status FileError(const char* action, const std::string& path);

// `status` with "<context>: " before its message.
absl::Status WithContext(std::string_view context, const absl::Status& status);

absl::StatusOr<std::string> ReadFile(const std::string& path);

// After a crash or an error, `path` holds its old contents or all of `pieces`.
absl::Status WriteFileAtomically(const std::string& path,
                                 absl::Span<const std::string_view> pieces);

absl::Status AppendToFile(const std::string& path, std::string_view bytes);

// Makes `path` and its parents, where they are missing.
absl::Status MakeDirectories(const std::string& path);

// The names in a directory, in no order. A missing directory has none.
absl::StatusOr<std::vector<std::string>> ListDirectory(const std::string& path);

}  // namespace lithe::internal

#endif  // LITHE_RUNTIME_FILES_FILE_H_
