// Makes a library file of object files.

#ifndef LITHE_COMPILER_AOT_LINKING_H_
#define LITHE_COMPILER_AOT_LINKING_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "compiler/aot/library.h"

namespace lithe::aot {

// Each replaces its file atomically.
absl::Status WriteArchive(const std::vector<std::string>& objects,
                          const LibraryOptions& options);
absl::Status LinkShared(const std::vector<std::string>& objects,
                        const LibraryOptions& options);

}  // namespace lithe::aot

#endif  // LITHE_COMPILER_AOT_LINKING_H_
