// What precompiled routines, such as products, can ask of a running call.
//
// A function marked "may fail" leaves by longjmp. Call it only on the thread
// that owns the context, outside ParallelFor, and with no object alive whose
// destructor matters.

#ifndef LITHE_RUNTIME_CALL_CALL_H_
#define LITHE_RUNTIME_CALL_CALL_H_

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "runtime/contract/context.h"

namespace lithe::core {

// Work of fewer cycles than this is not worth a second thread.
inline constexpr int64_t kMinParallelCost = 32'000;

// The threads that ParallelFor may use. It is fixed for the whole call, and 1
// inside a parallel trip.
int WorkerCount(Context* context);

// Runs `body` once for each block in [0, blocks), and returns when all are
// done. `worker` is below both WorkerCount() and `blocks`, and no two threads
// have the same one at once. Worker w starts with the w-th contiguous share.
void ParallelFor(Context* context, int64_t blocks,
                 absl::FunctionRef<void(int64_t block, int worker)> body);

// Gives each worker at least `bytes` of scratch, aligned to 64. May fail.
void ReserveScratch(Context* context, int64_t bytes);
// Valid until the next ReserveScratch or service. Safe on any worker.
void* Scratch(Context* context, int worker);

// A block of the call's heap with one reference, aligned to 64. May fail.
void* Allocate(Context* context, int64_t bytes);
// Whether the memory limit leaves room for such a block.
bool CanAllocate(Context* context, int64_t bytes);
void Retain(Context* context, void* block);
void Release(Context* context, void* block);

// Cancelled if a CancelScope of this thread is. For an interpreter's loops.
absl::Status CheckCancelled();

// ThreadCount(), without a fresh look at the machine.
int ThreadsOfACall();
// Keeps that at 1, for a transport that allows the process no other thread.
void ForbidThreads(bool forbidden);

// What a call may allocate if its arguments and variables take `held` bytes.
int64_t RoomForACall(int64_t held);

// Runs `body` as a call with no arguments, results or variables.
absl::Status RunWithContext(absl::FunctionRef<void(Context*)> body);

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_CALL_CALL_H_
