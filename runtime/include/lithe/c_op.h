/* What the C function of a user's own op receives. It needs no library. See
 * docs/guides/custom-ops.md. */

#ifndef LITHE_C_OP_H_
#define LITHE_C_OP_H_

#include "lithe/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN: this is C. */

/* Row-major elements, valid until the function returns. */
typedef struct lithe_op_tensor {
  void* data;
  const int64_t* dims;
  int64_t count; /* The product of the dims. If it is 0, do not use `data`. */
  int32_t rank;
  lithe_dtype dtype;
} lithe_op_tensor;

/* Fields are only ever added, at the end. */
typedef struct lithe_op_call {
  /* Never write to an input. */
  const lithe_op_tensor* inputs;
  int64_t input_count;
  /* They have the shapes that the op's rule gave, and start as zeros. */
  const lithe_op_tensor* outputs;
  int64_t output_count;
  /* Room for the text of a failure, which ends in a zero byte. */
  char* message;
  size_t message_size;
} lithe_op_call;

/* Fills the outputs and returns 0, or returns anything else to fail the call.
 * It must not throw, and several threads may be in it at once. */
typedef int lithe_op_function(const lithe_op_call* call);

/* NOLINTEND */

#ifdef __cplusplus
}
#endif

#endif /* LITHE_C_OP_H_ */
