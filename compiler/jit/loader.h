// Links object files into this process.

#ifndef LITHE_COMPILER_JIT_LOADER_H_
#define LITHE_COMPILER_JIT_LOADER_H_

#include <string>
#include <vector>

#include "compiler/jit/jit.h"

namespace lithe {

// With LITHE_PERF_MAP=1, also tells `perf` the names of the functions.
absl::StatusOr<JitCode> LoadObjects(const std::vector<std::string>& objects,
                                    const std::string& entry);

}  // namespace lithe

#endif  // LITHE_COMPILER_JIT_LOADER_H_
