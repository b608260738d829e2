#include "dialects/kernel/ops.h"
#include "kernel_dialect.cc.inc"
#define GET_OP_CLASSES
#include "kernel_ops.cc.inc"

void lithe::kernel::KernelDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "kernel_ops.cc.inc"
      >();
}
