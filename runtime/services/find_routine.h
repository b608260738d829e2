// The `run_routine` service.

#ifndef LITHE_RUNTIME_SERVICES_FIND_ROUTINE_H_
#define LITHE_RUNTIME_SERVICES_FIND_ROUTINE_H_

#include <string_view>

#include "runtime/contract/context.h"

namespace lithe::core {

// Whether this program has the routine.
bool HasRoutine(std::string_view name);

void RunRoutine(Context* context, const char* name, const RoutineCall* call);

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_SERVICES_FIND_ROUTINE_H_
