// Everything needed to trace, differentiate and call a function.

#ifndef LITHE_LITHE_H_
#define LITHE_LITHE_H_

// IWYU pragma: begin_exports
#include "lithe/activations.h"
#include "lithe/any_int.h"
#include "lithe/attention_ops.h"
#include "lithe/code_pool.h"
#include "lithe/communicator.h"
#include "lithe/control_flow.h"
#include "lithe/crf_ops.h"
#include "lithe/ctc.h"
#include "lithe/custom_op.h"
#include "lithe/distributed.h"
#include "lithe/dtype.h"
#include "lithe/expr.h"
#include "lithe/function.h"
#include "lithe/generate.h"
#include "lithe/gradients.h"
#include "lithe/image_ops.h"
#include "lithe/indexing_ops.h"
#include "lithe/key_value_cache.h"
#include "lithe/linalg.h"
#include "lithe/masks.h"
#include "lithe/math_ops.h"
#include "lithe/nn_ops.h"
#include "lithe/norm_ops.h"
#include "lithe/ops.h"
#include "lithe/per_axis.h"
#include "lithe/ragged_ops.h"
#include "lithe/ragged_tensor.h"
#include "lithe/random.h"
#include "lithe/rotary.h"
#include "lithe/seed.h"
#include "lithe/settings.h"
#include "lithe/signals.h"
#include "lithe/spec.h"
#include "lithe/status_macros.h"
#include "lithe/table_ops.h"
#include "lithe/tensor.h"
#include "lithe/tensor_array.h"
#include "lithe/tensor_array_expr.h"
#include "lithe/value.h"
#include "lithe/variable.h"
// IWYU pragma: end_exports

#endif  // LITHE_LITHE_H_
