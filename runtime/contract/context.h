// The whole interface between generated code and the runtime.
//
// Generated code holds a Context and calls through its table of services, so
// it needs no symbol of the runtime. Every field and parameter is 64 bits wide,
// which makes the layout the same on each target. Tables only grow at the end.
//
// A service that fails does not return: it records the error and jumps back to
// the start of the call, where the call's heap is reset. Generated code
// therefore has no error paths.

#ifndef LITHE_RUNTIME_CONTRACT_CONTEXT_H_
#define LITHE_RUNTIME_CONTRACT_CONTEXT_H_

#include <cstdint>

namespace lithe::core {

// The rank of any tensor inside a compiled function, temporaries included.
inline constexpr int kMaxInternalRank = 12;

enum class Element : int64_t { kF32, kF64, kI32, kI64, kBool, kArray, kBF16 };

// The instruction sets that code is generated for. Each x86 level includes
// those before it.
enum class CpuLevel : int64_t { kX86Baseline, kX86V3, kX86V4, kNeon };

// A dense row-major tensor (a bool is one byte, 0 or 1), or a tensor array.
//
// `owner` is the reference-counted heap block that `data` points into, and is
// null for memory that outlives the call. For an array, `data` and `owner` are
// both its handle, and the rank is 0.
struct View {
  void* data;
  void* owner;
  Element element;
  int64_t rank;
  int64_t dims[kMaxInternalRank];
};

// Text for the user. In `text`, "{sN}" stands for sizes[N], "{vN}" for
// values[N], "{i}" for the failing position, and "{{" and "}}" for braces. A
// check shows the element of a value at the failing position, or its only one;
// print shows the whole value.
struct Message {
  const char* text;
  const int64_t* sizes;
  const View* values;
};

// Computes a block of a kernel's rows and columns. Any split into blocks gives
// the same bits. A column range starts at a multiple of kColumnAlignment and
// ends at one or at the width; only the epilogue of a product reads it.
using Kernel = void(const int64_t* arguments, int64_t row_begin,
                    int64_t row_end, int64_t column_begin, int64_t column_end,
                    void* scratch);
inline constexpr int64_t kColumnAlignment = 16;

// All rows of a kernel that needs no scratch.
struct KernelRun {
  Kernel* kernel;
  const int64_t* arguments;
  int64_t rows;
  int64_t cost_per_row;
};

// A stack of matrices. Strides count elements, and may be 0 or negative.
struct Matrices {
  void* data;
  int64_t row_stride;
  int64_t column_stride;
  int64_t batch_strides[kMaxInternalRank];
};

// c[batch..., m, n] = a[batch..., m, k] @ b[batch..., k, n], in f32 or f64.
// The column stride of c is 1.
struct Product {
  CpuLevel level;
  Element element;
  int64_t m;
  int64_t n;
  int64_t k;
  // If not 0, b.data came from `pack`, and there are no batch axes.
  int64_t b_is_packed;
  // If not null, runs once on each finished block of c, while that is in cache.
  // It gets no scratch, and may overwrite the block. There are no batch axes.
  Kernel* epilogue;
  const int64_t* epilogue_arguments;
  int64_t batch_rank;
  int64_t batch_dims[kMaxInternalRank];
  Matrices a;
  Matrices b;
  Matrices c;
};

// Below this depth, the bits of a row of a product with several columns do not
// depend on the other rows.
inline constexpr int64_t kMinSplitDepth = 2048;

// What a routine of runtime/routines works on. The caller allocates the
// results.
struct RoutineCall {
  int64_t operand_count;
  const View* operands;
  const View* results;
  const int64_t* parameters;
  // That of the calling code. The first release's code does not set it.
  CpuLevel level = CpuLevel::kX86Baseline;
};

struct Context;

// A compiled function.
using Entry = void(Context* context);

// One trip of a loop whose trips are independent. It may use any service but
// those for arrays, results and variables, and releases all that it allocates.
using Trip = void(Context* context, const int64_t* arguments, int64_t trip);

// Writes the rough cycles of one trip. It uses no service.
using TripCost = void(Context* context, const int64_t* arguments, int64_t trip,
                      int64_t* cycles);

// All trips of a loop, for some of its rows. It may do what a Trip may.
using RowBlock = void(Context* context, const int64_t* arguments,
                      int64_t row_begin, int64_t row_end);

// A service that returns a block or an array, directly or in a View, gives the
// caller one reference to it. None takes over a reference from the caller,
// unless it says so.
struct Services {
  int64_t size;  // sizeof(Services) in the runtime.

  // Memory. Blocks are aligned to 64 bytes. A negative dim, an overflow and the
  // memory limit fail the call. `retain` and `release` ignore null.
  void* (*allocate)(Context*, int64_t element_bytes, int64_t rank,
                    const int64_t* dims);
  void (*retain)(Context*, void* owner);
  void (*release)(Context*, void* owner);
  // A block with the bytes at `data` that nothing else can see: `owner` itself
  // if it starts at `data` and has one reference, else a copy.
  void* (*make_writable)(Context*, void* owner, const void* data,
                         int64_t bytes);
  // Does nothing if the two pointers are equal.
  void (*copy)(Context*, void* to, const void* from, int64_t bytes);

  // Work. A cost is a rough count of cycles, which decides whether threads pay.
  // `launch` gives each worker `scratch_bytes`, and cannot fail if that is 0.
  // It makes at most `max_blocks_per_thread` blocks for each thread.
  void (*launch)(Context*, Kernel* kernel, const int64_t* arguments,
                 int64_t rows, int64_t cost_per_row, int64_t scratch_bytes,
                 int64_t max_blocks_per_thread);
  void (*multiply)(Context*, const Product* product);
  // Lays out b for many products. Reads level, element, n, k and b.
  void* (*pack)(Context*, const Product* product);
  // Of several failing trips, the lowest is reported.
  void (*run_trips)(Context*, Trip* trip, const int64_t* arguments,
                    int64_t trips, int64_t total_cost);
  // Fails if the call was cancelled. Every loop trip calls it.
  void (*poll)(Context*);

  // Checks fail with InvalidArgument. `check` reports the first false element.
  void (*check)(Context*, const bool* ok, int64_t count, const Message*);
  void (*fail)(Context*, const Message*);
  void (*print)(Context*, const Message*);

  // The end of a call. Memory for result leaf `index`, which the caller keeps.
  void* (*allocate_result)(Context*, int64_t index, int64_t rank,
                           const int64_t* dims);
  void (*set_array_result)(Context*, int64_t index, void* array);
  // A second buffer for a variable, swapped in once the entry returns.
  void* (*stage_variable)(Context*, int64_t index);
  // The last chance to fail. Afterwards the entry only launches kernels without
  // scratch, which update variables in place, and releases blocks.
  void (*begin_commit)(Context*);

  // Sequential algorithms, with the meaning of the lithe ops of the same name.
  // The caller allocates the outputs.
  void (*cumsum)(Context*, const View* input, void* output, int64_t axis,
                 int64_t exclusive, int64_t reverse);
  void (*argsort)(Context*, const View* input, int64_t* output);
  void (*row_ids)(Context*, const int64_t* splits, int64_t rows,
                  int64_t* output);
  // Except `step_splits`, whose length is the longest row's plus one.
  void (*pack_rows)(Context*, const int64_t* splits, int64_t rows,
                    View* step_splits, int64_t* row_order, int64_t* row_place,
                    int64_t* token_order, int64_t* token_place);

  // Tensor arrays, with the meaning of the lithe.array_* ops. An array is an
  // immutable heap block that shares structure with the one it was made from.
  // `where` starts the message of a failure.
  void* (*array_create)(Context*, int64_t length);
  int64_t (*array_size)(Context*, void* array);
  void* (*array_write)(Context*, void* array, int64_t index, const View* value);
  void* (*array_erase)(Context*, void* array, int64_t index);
  // With a null `where`, an unwritten slot gives zeros of the type in `result`
  // (for Element::kArray, an empty array).
  void (*array_read)(Context*, void* array, int64_t index, const char* where,
                     View* result);
  void* (*array_add)(Context*, void* lhs, void* rhs);
  void* (*array_fill)(Context*, void* array, void* like);
  // `values` comes in with the result type for an empty array. With null
  // `splits` the elements are stacked on a new axis, else joined on their
  // first.
  void (*array_concat)(Context*, void* array, const char* where, View* values,
                       View* splits);
  // With null `splits` each element drops the first axis.
  void* (*array_split)(Context*, const View* values, const int64_t* splits,
                       int64_t rows);

  // The caller allocates the outputs.
  void (*all_reduce)(Context*, int64_t count, const View* inputs,
                     void* const* outputs);
  // How many trips to make of a loop whose `rows` are independent. With 1, its
  // kernels use the threads instead. Only the first release's code calls it.
  int64_t (*count_row_blocks)(Context*, int64_t rows);
  // Swaps the last two of three `dims`, of elements of 4 or 8 bytes. It cannot
  // fail.
  void (*transpose)(Context*, CpuLevel level, int64_t element_bytes,
                    const int64_t* dims, const void* from, void* to);

  // Updates in place. `lend` gives the memory of a variable that the call
  // assigns an owner, so that it can pass for a block of the heap.
  void* (*lend)(Context*, void* data, int64_t bytes);
  // These two exchange the caller's reference to `value` for one to memory that
  // nothing else can see: the same if it has no other, else a copy. The caller
  // may then write the `rows` (all, if null) or the slice. Those of a lent
  // variable are recorded, and put back if the call fails.
  void (*make_rows_writable)(Context*, View* value, const View* rows);
  void (*make_slice_writable)(Context*, View* value, const int64_t* starts,
                              const int64_t* dims);
  void (*copy_to_slice)(Context*, const View* from, const View* to,
                        const int64_t* starts);
  // As kernel.distinct_rows. Returns the count.
  int64_t (*distinct_rows)(Context*, const View* indices, int64_t* rows,
                           int64_t* places);

  // Runs a routine, whose name and meaning never change. One that the runtime
  // does not have fails the call.
  void (*run_routine)(Context*, const char* name, const RoutineCall* call);
  // Runs a loop whose `rows` are independent, in blocks of them. `trip_cost` is
  // for all rows. With one block, its kernels use the threads instead.
  void (*run_row_blocks)(Context*, RowBlock* block, const int64_t* arguments,
                         int64_t rows, int64_t trips, int64_t trip_cost);
  // As `run_trips`, for trips that differ in cost.
  void (*run_uneven_trips)(Context*, Trip* trip, const int64_t* arguments,
                           int64_t trips, TripCost* cost,
                           const int64_t* cost_arguments);
  // Runs kernels of which none reads what another writes, so that threads can
  // share those that are too small to split. It cannot fail.
  void (*launch_all)(Context*, const KernelRun* runs, int64_t count);
};

// The start of the runtime's state for one thread of one call.
struct Context {
  int64_t size;  // sizeof(Context) in the runtime.
  const Services* services;
  const View* inputs;      // One for each argument leaf.
  void* const* variables;  // The current data of each variable.
  // For the profiler, generated code says here what the next service does:
  // its source line, its layer and its work, separated by tabs.
  const char* site = nullptr;
};

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_CONTRACT_CONTEXT_H_
