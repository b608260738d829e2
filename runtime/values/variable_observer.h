// How a tracer notices what the host does to variables inside a traced body.

#ifndef LITHE_RUNTIME_VALUES_VARIABLE_OBSERVER_H_
#define LITHE_RUNTIME_VALUES_VARIABLE_OBSERVER_H_

#include "absl/status/status.h"
#include "lithe/variable.h"

namespace lithe::core {

enum class HostAccess { kCreate, kRead, kAssign };

// Runs on the thread of the access, before it. An error stops an assignment.
using VariableObserver = absl::Status(const Variable&, HostAccess, Location);
void SetVariableObserver(VariableObserver* observer);

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_VALUES_VARIABLE_OBSERVER_H_
