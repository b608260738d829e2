// The variables of a distributed function.

#ifndef LITHE_RUNTIME_EXECUTABLE_JOB_VARIABLE_H_
#define LITHE_RUNTIME_EXECUTABLE_JOB_VARIABLE_H_

#include "absl/status/status.h"
#include "runtime/executable/executable.h"

namespace lithe::core {

// A function is distributed if it lists an i64[2] variable with a reserved
// name. That is not state: in its place, a call reads its rank and the number
// of ranks. Being a variable, it passes through every stage and an export.
Variable MakeJobVariable();
bool IsJobVariable(const Variable& variable);
// Its number in the function, or -1.
int FindJobVariable(absl::Span<const VariableUse> variables);

// Votes, then gives the variables rank 0's values.
absl::Status BroadcastVariables(absl::Span<const VariableUse> variables);

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_EXECUTABLE_JOB_VARIABLE_H_
