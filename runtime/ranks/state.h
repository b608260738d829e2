// The variables of a distributed function.

#ifndef LITHE_RUNTIME_RANKS_STATE_H_
#define LITHE_RUNTIME_RANKS_STATE_H_

#include "absl/status/status.h"
#include "runtime/core/executable.h"

namespace lithe::core {

// A function is distributed if it lists an i64[2] variable with a reserved
// name. That is not state: in its place, a call reads its rank and the number
// of ranks. Being a variable, it passes through every stage and an export.
Variable MakeRankVariable();
bool IsRankVariable(const Variable& variable);
// Its number in the function, or -1.
int FindRankVariable(absl::Span<const VariableUse> variables);

// Votes, then gives the variables rank 0's values.
absl::Status BroadcastVariables(absl::Span<const VariableUse> variables);

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_RANKS_STATE_H_
