// Tells a user what a file is, when it is not what a reader wants.

#ifndef LITHE_RUNTIME_FILES_FILE_KIND_H_
#define LITHE_RUNTIME_FILES_FILE_KIND_H_

#include <string_view>

#include "absl/status/status.h"

namespace lithe::internal {

// "this is <kind>, not <wanted>; <what to do>" if `bytes` start as some
// well-known kind of file does, and otherwise OK. The reader of a binary format
// asks only once it has failed to find its own signature.
absl::Status RefuseKnownKind(std::string_view bytes, std::string_view wanted);

}  // namespace lithe::internal

#endif  // LITHE_RUNTIME_FILES_FILE_KIND_H_
