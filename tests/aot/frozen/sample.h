/* The header of the tests' sample library, frozen at ABI version 1. */

#ifndef LITHE_LIBRARY_sample_H_
#define LITHE_LIBRARY_sample_H_

#include <string.h>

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
  LITHE_BOOL = 5, /* One byte, 0 or 1. */
  LITHE_BYTE = 6  /* Only in extras. */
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

#ifdef __cplusplus
extern "C" {
#endif

/* For lithe_create(). */
extern const lithe_library sample_library;

/* A result may be null, to drop it. Release each that is not a number with
 * lithe_release(result.owner). */

/* step(x: f32[n], y: f32[n]) -> (f32[]) */
static inline lithe_status sample_step(lithe_instance* instance,
                                       lithe_tensor in_x, lithe_tensor in_y,
                                       float* out_0) {
  lithe_value arguments[2];
  lithe_value results[1];
  lithe_status status;
  arguments[0].kind = LITHE_TENSOR;
  arguments[0].as.tensor = in_x;
  arguments[1].kind = LITHE_TENSOR;
  arguments[1].as.tensor = in_y;
  status = lithe_call(instance, lithe_function_at(&sample_library, 0),
                      arguments, 2, results, 1);
  if (status != LITHE_OK) return status;
  if (out_0) memcpy(out_0, results[0].as.tensor.data, sizeof *out_0);
  lithe_release(results[0].as.tensor.owner);
  return LITHE_OK;
}

/* subtract(f32[?], f32[?]) -> (f32[?]) */
static inline lithe_status sample_subtract(lithe_instance* instance,
                                           lithe_tensor in_0, lithe_tensor in_1,
                                           lithe_tensor* out_0) {
  lithe_value arguments[2];
  lithe_value results[1];
  lithe_status status;
  arguments[0].kind = LITHE_TENSOR;
  arguments[0].as.tensor = in_0;
  arguments[1].kind = LITHE_TENSOR;
  arguments[1].as.tensor = in_1;
  status = lithe_call(instance, lithe_function_at(&sample_library, 1),
                      arguments, 2, results, 1);
  if (status != LITHE_OK) return status;
  if (out_0)
    *out_0 = results[0].as.tensor;
  else
    lithe_release(results[0].as.tensor.owner);
  return LITHE_OK;
}

/* groups(rows: f32[?, ragged, 3]) -> (f32[?, 3], f32[?, ragged, 3]) */
static inline lithe_status sample_groups(lithe_instance* instance,
                                         lithe_ragged in_rows,
                                         lithe_tensor* out_0,
                                         lithe_ragged* out_1) {
  lithe_value arguments[1];
  lithe_value results[2];
  lithe_status status;
  arguments[0].kind = LITHE_RAGGED_TENSOR;
  arguments[0].as.ragged = in_rows;
  status = lithe_call(instance, lithe_function_at(&sample_library, 2),
                      arguments, 1, results, 2);
  if (status != LITHE_OK) return status;
  if (out_0)
    *out_0 = results[0].as.tensor;
  else
    lithe_release(results[0].as.tensor.owner);
  if (out_1)
    *out_1 = results[1].as.ragged;
  else
    lithe_release(results[1].as.ragged.owner);
  return LITHE_OK;
}

/* append(list: array<i32[?]>, last: i32[2]) -> (array<i32[?]>) */
static inline lithe_status sample_append(lithe_instance* instance,
                                         lithe_array in_list,
                                         lithe_tensor in_last,
                                         lithe_array* out_0) {
  lithe_value arguments[2];
  lithe_value results[1];
  lithe_status status;
  arguments[0].kind = LITHE_TENSOR_ARRAY;
  arguments[0].as.array = in_list;
  arguments[1].kind = LITHE_TENSOR;
  arguments[1].as.tensor = in_last;
  status = lithe_call(instance, lithe_function_at(&sample_library, 3),
                      arguments, 2, results, 1);
  if (status != LITHE_OK) return status;
  if (out_0)
    *out_0 = results[0].as.array;
  else
    lithe_release(results[0].as.array.owner);
  return LITHE_OK;
}

/* draw(count: i64[]) -> (f32[?]) */
static inline lithe_status sample_draw(lithe_instance* instance,
                                       int64_t in_count, lithe_tensor* out_0) {
  lithe_value arguments[1];
  lithe_value results[1];
  lithe_status status;
  arguments[0].kind = LITHE_TENSOR;
  arguments[0].as.tensor.dtype = LITHE_INT64;
  arguments[0].as.tensor.rank = 0;
  arguments[0].as.tensor.data = &in_count;
  status = lithe_call(instance, lithe_function_at(&sample_library, 4),
                      arguments, 1, results, 1);
  if (status != LITHE_OK) return status;
  if (out_0)
    *out_0 = results[0].as.tensor;
  else
    lithe_release(results[0].as.tensor.owner);
  return LITHE_OK;
}

/* spin(forever: bool[]) -> () */
static inline lithe_status sample_spin(lithe_instance* instance,
                                       bool in_forever) {
  lithe_value arguments[1];
  lithe_status status;
  arguments[0].kind = LITHE_TENSOR;
  arguments[0].as.tensor.dtype = LITHE_BOOL;
  arguments[0].as.tensor.rank = 0;
  arguments[0].as.tensor.data = &in_forever;
  status = lithe_call(instance, lithe_function_at(&sample_library, 5),
                      arguments, 1, NULL, 0);
  if (status != LITHE_OK) return status;
  return LITHE_OK;
}

/* layer(a: f32[m, k], b: f32[k, n]) -> (f32[m, n]) */
static inline lithe_status sample_layer(lithe_instance* instance,
                                        lithe_tensor in_a, lithe_tensor in_b,
                                        lithe_tensor* out_0) {
  lithe_value arguments[2];
  lithe_value results[1];
  lithe_status status;
  arguments[0].kind = LITHE_TENSOR;
  arguments[0].as.tensor = in_a;
  arguments[1].kind = LITHE_TENSOR;
  arguments[1].as.tensor = in_b;
  status = lithe_call(instance, lithe_function_at(&sample_library, 6),
                      arguments, 2, results, 1);
  if (status != LITHE_OK) return status;
  if (out_0)
    *out_0 = results[0].as.tensor;
  else
    lithe_release(results[0].as.tensor.owner);
  return LITHE_OK;
}

/* \x2a/ <script> "?\x3f/\x5c\x0a#error \xc3\xa9(int: f64[], a b: f64[], a-b:
 * f64[/\x2a n]) -> (f64[]) */
static inline lithe_status sample_script_error(lithe_instance* instance,
                                               double in_int, double in_a_b,
                                               lithe_tensor in_a_b_2,
                                               double* out_0) {
  lithe_value arguments[3];
  lithe_value results[1];
  lithe_status status;
  arguments[0].kind = LITHE_TENSOR;
  arguments[0].as.tensor.dtype = LITHE_FLOAT64;
  arguments[0].as.tensor.rank = 0;
  arguments[0].as.tensor.data = &in_int;
  arguments[1].kind = LITHE_TENSOR;
  arguments[1].as.tensor.dtype = LITHE_FLOAT64;
  arguments[1].as.tensor.rank = 0;
  arguments[1].as.tensor.data = &in_a_b;
  arguments[2].kind = LITHE_TENSOR;
  arguments[2].as.tensor = in_a_b_2;
  status = lithe_call(instance, lithe_function_at(&sample_library, 7),
                      arguments, 3, results, 1);
  if (status != LITHE_OK) return status;
  if (out_0) memcpy(out_0, results[0].as.tensor.data, sizeof *out_0);
  lithe_release(results[0].as.tensor.owner);
  return LITHE_OK;
}

/* library() -> () */
static inline lithe_status sample_library_2(lithe_instance* instance) {
  lithe_status status;
  status = lithe_call(instance, lithe_function_at(&sample_library, 8), NULL, 0,
                      NULL, 0);
  if (status != LITHE_OK) return status;
  return LITHE_OK;
}

#ifdef __cplusplus
}
#endif

#endif
