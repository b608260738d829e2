/* The C interface to libraries that `lithe compile` made.
 *
 * Functions, and values of the enums, are only ever added. Any thread may call
 * any function, also on one instance, except to destroy it. A function that
 * fails has changed no state and none of its outputs. */

#ifndef LITHE_C_API_H_
#define LITHE_C_API_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN: this is C. */

#define LITHE_ABI_VERSION 1
#define LITHE_MAX_RANK 8
/* The dim of a ragged axis. */
#define LITHE_RAGGED (-1)

/* The numbers are Abseil's. Treat any other as a failure. */
typedef int32_t lithe_status;
enum {
  LITHE_OK = 0,
  LITHE_CANCELLED = 1,
  LITHE_INVALID_ARGUMENT = 3,
  LITHE_NOT_FOUND = 5,
  LITHE_PERMISSION_DENIED = 7,
  LITHE_RESOURCE_EXHAUSTED = 8,
  LITHE_FAILED_PRECONDITION = 9,
  LITHE_INTERNAL = 13,
  LITHE_DATA_LOSS = 15
};

typedef int32_t lithe_dtype;
enum {
  LITHE_FLOAT32 = 1,
  LITHE_FLOAT64 = 2,
  LITHE_INT32 = 3,
  LITHE_INT64 = 4,
  LITHE_BOOL = 5,    /* One byte, 0 or 1. */
  LITHE_BYTE = 6,    /* Only in extras. */
  LITHE_BFLOAT16 = 7 /* A uint16_t: the upper half of a float's bits. */
};

typedef int32_t lithe_kind;
enum { LITHE_TENSOR = 1, LITHE_RAGGED_TENSOR = 2, LITHE_TENSOR_ARRAY = 3 };

/* Arguments are borrowed for the length of a call, and their `owner` is not
 * read. A result is a snapshot that lasts until lithe_release(result.owner),
 * even after its instance is destroyed. */

/* Row-major elements. */
typedef struct lithe_tensor {
  lithe_dtype dtype;
  int32_t rank;
  int64_t dims[LITHE_MAX_RANK];
  const void* data;
  void* owner;
} lithe_tensor;

typedef struct lithe_ragged {
  /* The whole shape, as in {batch, LITHE_RAGGED, 3}. */
  int32_t rank;
  int64_t dims[LITHE_MAX_RANK];
  /* [the total of the last ragged axis, the dims after it...]. */
  lithe_tensor values;
  /* An int32 or int64 vector for each ragged axis, outermost first. Row r is
   * splits[r]:splits[r + 1]. */
  const lithe_tensor* splits;
  void* owner;
} lithe_ragged;

typedef struct lithe_array {
  int64_t length;
  const lithe_tensor* elements;
  void* owner;
} lithe_array;

typedef struct lithe_value {
  lithe_kind kind;
  union {
    lithe_tensor tensor;
    lithe_ragged ragged;
    lithe_array array;
  } as;
} lithe_value;

/* Compiled code and its description: the constant NAME_library. */
typedef struct lithe_library lithe_library;
typedef struct lithe_function lithe_function;
/* A library's functions with one set of its variables. */
typedef struct lithe_instance lithe_instance;

/* Start from LITHE_INSTANCE_OPTIONS_INIT, so that later fields get defaults. */
typedef struct lithe_instance_options {
  size_t size;
  /* A checkpoint to start from, as a file or in memory. A library that was
   * compiled with separate weights needs one. */
  const char* weights_path;
  const void* weights;
  size_t weights_size;
} lithe_instance_options;
#define LITHE_INSTANCE_OPTIONS_INIT \
  {sizeof(lithe_instance_options), NULL, NULL, 0}

/* How the ranks of a job reach each other. The fields are the methods of
 * lithe::Communicator, and each callback gets `context` first. A transfer that
 * fails must end the job. lithe/mpi_c_api.h fills one in for MPI. */
typedef struct lithe_communicator {
  size_t size;
  void* context;
  int32_t rank;
  int32_t rank_count;
  void (*broadcast)(void* context, void* data, int64_t bytes, int32_t root);
  void (*all_gather)(void* context, void* blocks, int64_t block_bytes);
  void (*all_to_all)(void* context, const void* sent, void* received,
                     int64_t block_bytes);
  /* May be null. Gives null, or why this thread cannot start a transfer now. */
  const char* (*why_unusable)(void* context);
  /* If true, calls use one thread. */
  bool single_threaded;
} lithe_communicator;
#define LITHE_COMMUNICATOR_INIT \
  {sizeof(lithe_communicator), NULL, 0, 1, NULL, NULL, NULL, NULL, false}
/* Defined if the struct has the fields after `all_to_all`. */
#define LITHE_INTERNAL_COMMUNICATOR_CHECKS

/* Flags of a restore, which by default must fit exactly. */
enum {
  LITHE_ALLOW_MISSING = 1,
  LITHE_ALLOW_UNUSED = 2,
  LITHE_ALLOW_MISMATCHED = 4
};

/* The runtime's version. It runs libraries of this version and earlier ones. */
int32_t lithe_abi_version(void);

/* Why this thread's latest failure happened. Valid until its next one. */
const char* lithe_last_error(void);

/* Frees a result. Ignores null. */
void lithe_release(void* owner);

/* For every instance that this runtime serves; 0 restores the default. */
lithe_status lithe_set_thread_count(int32_t count);
lithe_status lithe_set_memory_limit(int64_t bytes_per_call);

/* Each gives null, and sets the error text, if there is no such function. */
const lithe_function* lithe_function_at(const lithe_library* library,
                                        int64_t index);
const lithe_function* lithe_find_function(const lithe_library* library,
                                          const char* name);
int64_t lithe_function_count(const lithe_library* library);
const char* lithe_function_name(const lithe_function* function);
int64_t lithe_argument_count(const lithe_function* function);
int64_t lithe_result_count(const lithe_function* function);

/* Picks the best of the library's targets that this CPU can run, or fails.
 * `options` may be null. */
lithe_status lithe_create(const lithe_library* library,
                          const lithe_instance_options* options,
                          lithe_instance** instance);
/* Ignores null. No call of the instance may be running. */
void lithe_destroy(lithe_instance* instance);
/* The target that was picked, such as "x86-64-v3". */
const char* lithe_target(const lithe_instance* instance);

/* Runs one transaction. Release each of the results. */
lithe_status lithe_call(lithe_instance* instance,
                        const lithe_function* function,
                        const lithe_value* arguments, int64_t argument_count,
                        lithe_value* results, int64_t result_count);

/* Stops the instance's running calls, and fails later ones until
 * lithe_resume(). Both are safe in a signal handler. */
void lithe_cancel(lithe_instance* instance);
void lithe_resume(lithe_instance* instance);

/* Copies `communicator`, for the instance's distributed functions; null removes
 * it. No call of the instance may be running. Every rank then calls those
 * functions in the same order, one at a time. */
lithe_status lithe_set_communicator(lithe_instance* instance,
                                    const lithe_communicator* communicator);

/* The largest `size` of a communicator that the runtime knows. */
size_t lithe_communicator_size(void);

/* Restarts every random stream, as Module::set_seed does. */
lithe_status lithe_seed(lithe_instance* instance, uint64_t seed);

/* A name lasts as long as the instance, and is null past the end. */
int64_t lithe_variable_count(const lithe_instance* instance);
const char* lithe_variable_name(const lithe_instance* instance, int64_t index);
lithe_status lithe_read_variable(const lithe_instance* instance,
                                 const char* name, lithe_tensor* value);
lithe_status lithe_set_variable(lithe_instance* instance, const char* name,
                                const lithe_tensor* value);

/* Extras are state that no function uses, such as a vocabulary. */
int64_t lithe_extra_count(const lithe_instance* instance);
const char* lithe_extra_name(const lithe_instance* instance, int64_t index);
lithe_status lithe_read_extra(const lithe_instance* instance, const char* name,
                              lithe_tensor* value);

/* Checkpoints hold the variables and the extras. A file is replaced atomically.
 * Release a saved buffer with lithe_release(*owner). */
lithe_status lithe_save(lithe_instance* instance, const char* path);
lithe_status lithe_save_to_buffer(lithe_instance* instance, const void** bytes,
                                  size_t* size, void** owner);
lithe_status lithe_restore(lithe_instance* instance, const char* path,
                           uint32_t flags);
lithe_status lithe_restore_from_buffer(lithe_instance* instance,
                                       const void* bytes, size_t size,
                                       uint32_t flags);

/* NOLINTEND */

#ifdef __cplusplus
}
#endif

#endif /* LITHE_C_API_H_ */
