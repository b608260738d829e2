/* The functions of the tests of users' own ops. */

#include <math.h>
#include <stdio.h>

#include "lithe/c_op.h"

/* exp(x) of float64, and the number of elements. It refuses a large one. */
int ExpInC(const lithe_op_call* call) {
  const double* x = call->inputs[0].data;
  double* y = call->outputs[0].data;
  if (call->inputs[0].dtype != LITHE_FLOAT64) return 7;
  for (int64_t i = 0; i < call->inputs[0].count; ++i) {
    if (x[i] > 100) {
      snprintf(call->message, call->message_size, "{%g} is too large", x[i]);
      return 1;
    }
    y[i] = exp(x[i]);
    ++*(int64_t*)call->outputs[1].data;
  }
  return 0;
}
