// Runs a traced function as a compiled library does.

#ifndef LITHE_TESTS_CONFORMANCE_AHEAD_OF_TIME_H_
#define LITHE_TESTS_CONFORMANCE_AHEAD_OF_TIME_H_

#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "lithe/function.h"

namespace lithe::conformance {

using Caller = std::function<absl::StatusOr<std::vector<Value>>(
    const std::vector<Value>&)>;

// Exports `function`, compiles it to a shared library, loads that and calls it
// through the C ABI. Each call starts from the function's variables, and
// leaves the library's state in them, even if it fails.
absl::StatusOr<Caller> CompileAheadOfTime(const Function& function);

}  // namespace lithe::conformance

#endif  // LITHE_TESTS_CONFORMANCE_AHEAD_OF_TIME_H_
