// How one kernel is divided among threads.

#ifndef LITHE_COMPILER_SCHEDULING_KERNEL_SPLIT_H_
#define LITHE_COMPILER_SCHEDULING_KERNEL_SPLIT_H_

#include "compiler/scheduling/schedule.h"

namespace lithe::scheduling {

// `op` has no product.
KernelSchedule SplitKernel(kernel::FusedOp op);

}  // namespace lithe::scheduling

#endif  // LITHE_COMPILER_SCHEDULING_KERNEL_SPLIT_H_
