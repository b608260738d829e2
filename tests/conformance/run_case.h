// Runs one reference case through the public API.

#ifndef LITHE_TESTS_CONFORMANCE_RUN_CASE_H_
#define LITHE_TESTS_CONFORMANCE_RUN_CASE_H_

#include <map>
#include <string>

#include "absl/status/status.h"
#include "lithe/function.h"
#include "tests/conformance/attribute.h"

namespace lithe::conformance {

using Tensors = std::map<std::string, Tensor>;

// Traces the case once, then makes and checks its calls in order. `tensors` are
// those of its family. A case that is malformed fails.
absl::Status RunCase(const Attribute& description, const Tensors& tensors,
                     const TraceOptions& options, bool ahead_of_time);

}  // namespace lithe::conformance

#endif  // LITHE_TESTS_CONFORMANCE_RUN_CASE_H_
