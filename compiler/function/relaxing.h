// Chooses signatures for a function that declares none.

#ifndef LITHE_COMPILER_FUNCTION_RELAXING_H_
#define LITHE_COMPILER_FUNCTION_RELAXING_H_

#include <optional>
#include <string>

#include "compiler/function/traced_function.h"

namespace lithe::internal {

// Whether `traced` gives what a trace of exactly these arguments would.
bool Serves(const TracedFunction& traced, absl::Span<const Value> arguments);

// `exact`, with the dims on which it differs from `earlier` left unknown. A dim
// of 1 stays, because it may be broadcast. Empty if more than dims differ.
std::optional<Signature> Relax(const Signature& exact,
                               const Signature& earlier);

// `argument "x": f32 to i32`.
std::string DescribeChange(const Signature& earlier, const Signature& exact);

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_FUNCTION_RELAXING_H_
