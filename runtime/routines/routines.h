// Precompiled code for the ops that declare a Lithe_Routine. Each file NAME.cc
// of this folder defines the routine "NAME", as the function Name. Its op says
// what the operands and parameters mean. It may use what call/call.h offers.
//
// Every program has these. The large ones are listed in optional.h.

#ifndef LITHE_RUNTIME_ROUTINES_ROUTINES_H_
#define LITHE_RUNTIME_ROUTINES_ROUTINES_H_

#include "runtime/contract/context.h"

namespace lithe::core::routines {

using Routine = void(Context* context, const RoutineCall& call);

#define LITHE_FILE(name, Name) Routine Name;
#include "routines.inc"
#undef LITHE_FILE

}  // namespace lithe::core::routines

#endif  // LITHE_RUNTIME_ROUTINES_ROUTINES_H_
