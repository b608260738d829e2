// The table of services, and those too small for a file of their own.

#include <cstring>

#include "runtime/call/call.h"
#include "runtime/call/call_state.h"
#include "runtime/call/message.h"
#include "runtime/call/ranges.h"
#include "runtime/executable/transaction.h"
#include "runtime/job/sums.h"
#include "runtime/job/votes.h"
#include "runtime/products/product.h"
#include "runtime/products/transpose.h"
#include "runtime/services/algorithms.h"
#include "runtime/services/arrays.h"
#include "runtime/services/find_routine.h"
#include "runtime/services/in_place.h"
#include "runtime/services/parallel.h"
#include "runtime/services/uneven_trips.h"

namespace lithe::core {
namespace {

void* AllocateTensor(Context* context, int64_t element_bytes, int64_t rank,
                     const int64_t* dims) {
  CallState& call = CallState::Of(context);
  return call.Allocate(call.CheckedByteSize(element_bytes, rank, dims));
}

void* MakeWritable(Context* context, void* owner, const void* data,
                   int64_t bytes) {
  if (owner != nullptr && owner == data && Heap::IsUnique(owner)) {
    Heap::Retain(owner);
    return owner;
  }
  void* block = Allocate(context, bytes);
  Copy(context, block, data, bytes);
  return block;
}

void Poll(Context* context) { CallState::Of(context).Poll(); }

[[noreturn]] void FailAt(Context* context, const Message* message,
                         int64_t position) {
  CallState::Of(context).Fail([&] {
    return absl::InvalidArgumentError(FormatFailure(*message, position));
  });
}

void Check(Context* context, const bool* ok, int64_t count,
           const Message* message) {
  CallState::Of(context).FailurePoint();
  if (count == 0) return;
  if (const void* bad = std::memchr(ok, 0, count)) {
    FailAt(context, message, static_cast<const bool*>(bad) - ok);
  }
}

void Fail(Context* context, const Message* message) {
  FailAt(context, message, 0);
}

// Fails the call if `work` does. Nothing with a destructor outlives the jump.
void Require(Context* context, absl::FunctionRef<absl::Status()> work) {
  CallState& call = CallState::Of(context);
  call.error = work();
  if (!call.error.ok()) call.Fail([&] { return call.error; });
}

void Print(Context* context, const Message* message) {
  Require(context, [&] { return PrintLine(FormatPrint(*message)); });
}

void* AllocateResult(Context* context, int64_t index, int64_t rank,
                     const int64_t* dims) {
  return CallState::Of(context).transaction->AllocateResult(index, rank, dims);
}

void SetArrayResult(Context* context, int64_t index, void* array) {
  CallState::Of(context).transaction->SetArrayResult(index, array);
}

void* StageVariable(Context* context, int64_t index) {
  return CallState::Of(context).transaction->StageVariable(index);
}

void AllReduce(Context* context, int64_t count, const View* inputs,
               void* const* outputs) {
  Poll(context);
  Require(context, [&] {
    return SumOverRanks({inputs, static_cast<size_t>(count)}, outputs);
  });
}

void BeginCommit(Context* context) {
  CallState& call = CallState::Of(context);
  call.FailurePoint();
  Poll(context);
  if (call.transaction != nullptr && call.transaction->distributed()) {
    Require(context, [] { return Vote(Motion::kCommit); });
  }
  if (call.transaction != nullptr) call.transaction->BeginCommit();
}

}  // namespace

constinit const Services kServices = {
    .size = sizeof(Services),
    .allocate = AllocateTensor,
    .retain = Retain,
    .release = Release,
    .make_writable = MakeWritable,
    .copy = Copy,
    .launch = Launch,
    .multiply = Multiply,
    .pack = Pack,
    .run_trips = RunTrips,
    .poll = Poll,
    .check = Check,
    .fail = Fail,
    .print = Print,
    .allocate_result = AllocateResult,
    .set_array_result = SetArrayResult,
    .stage_variable = StageVariable,
    .begin_commit = BeginCommit,
    .cumsum = Cumsum,
    .argsort = Argsort,
    .row_ids = RowIds,
    .pack_rows = PackRows,
    .array_create = ArrayCreate,
    .array_size = ArraySize,
    .array_write = ArrayWrite,
    .array_erase = ArrayErase,
    .array_read = ArrayRead,
    .array_add = ArrayAdd,
    .array_fill = ArrayFill,
    .array_concat = ArrayConcat,
    .array_split = ArraySplit,
    .all_reduce = AllReduce,
    .count_row_blocks = CountRowBlocks,
    .transpose = Transpose,
    .lend = Lend,
    .make_rows_writable = MakeRowsWritable,
    .make_slice_writable = MakeSliceWritable,
    .copy_to_slice = CopyToSlice,
    .distinct_rows = DistinctRows,
    .run_routine = RunRoutine,
    .run_row_blocks = RunRowBlocks,
    .run_uneven_trips = RunUnevenTrips,
    .launch_all = LaunchAll,
};

}  // namespace lithe::core
