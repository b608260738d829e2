// Hooks with which tests show that a failed call changes nothing.

#ifndef LITHE_RUNTIME_CALL_FAULT_INJECTION_H_
#define LITHE_RUNTIME_CALL_FAULT_INJECTION_H_

#include <cstdint>

namespace lithe::core {

// Makes the nth (from 1) allocation or check of compiled code from now on, in
// any thread, fail with Aborted. 0 disarms it.
void InjectFailure(int64_t nth);

// Whether the injected failure has yet to happen.
bool InjectedFailureIsPending();

// From the next call on, fills each new block with NaN and follows it with a
// page that cannot be touched. LITHE_GUARD_MEMORY=1 starts with this on.
void SetGuardMemory(bool on);

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_CALL_FAULT_INJECTION_H_
