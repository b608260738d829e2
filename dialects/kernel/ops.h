// The kernel dialect, which ops.td beside this header defines.

#ifndef LITHE_DIALECTS_KERNEL_OPS_H_
#define LITHE_DIALECTS_KERNEL_OPS_H_

#include "dialects/lithe/ops.h"
#include "kernel_dialect.h.inc"
#define GET_OP_CLASSES
#include "kernel_ops.h.inc"

#endif  // LITHE_DIALECTS_KERNEL_OPS_H_
