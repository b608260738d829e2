// What the bindings of another language need beside the public API. It includes
// nothing of MLIR.

#ifndef LITHE_COMPILER_FUNCTION_EMBEDDING_H_
#define LITHE_COMPILER_FUNCTION_EMBEDDING_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "lithe/function.h"

namespace lithe::internal {

// The first error of this thread's trace, or nothing outside a trace.
std::optional<absl::Status> CurrentTraceStatus();

// The number of this thread's trace, and of the one that made a size. Each is 0
// if there is none.
uint64_t CurrentTraceId();
uint64_t TraceIdOf(const SizeExpr& size);

// Whether the trace of `function` gives what a trace of exactly these arguments
// would. `function` has a declared signature.
bool TraceServes(const Function& function, absl::Span<const Value> arguments);

// `exact`, with the dims on which it differs from `earlier` left unknown. A dim
// of 1 stays, because it may be broadcast. Empty if more than dims differ.
std::optional<Signature> Relax(const Signature& exact,
                               const Signature& earlier);

// `argument "x": f32 to i32`.
std::string DescribeChange(const Signature& earlier, const Signature& exact);

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_FUNCTION_EMBEDDING_H_
