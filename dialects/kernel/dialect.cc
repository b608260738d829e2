#include "dialects/kernel/ops.h"
#include "dialects/lithe/properties.h"
#include "kernel_dialect.cc.inc"
#include "llvm/ADT/TypeSwitch.h"
#include "mlir/IR/DialectImplementation.h"
#define GET_TYPEDEF_CLASSES
#include "kernel_types.cc.inc"
#define GET_OP_CLASSES
#include "kernel_ops.cc.inc"

void lithe::kernel::KernelDialect::initialize() {
  addTypes<BufferType>();
  addOperations<
#define GET_OP_LIST
#include "kernel_ops.cc.inc"
      >();
}
