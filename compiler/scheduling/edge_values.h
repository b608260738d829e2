// Keeps what is computed for each edge of a graph, or each id of a bag, out of
// memory.

#ifndef LITHE_COMPILER_SCHEDULING_EDGE_VALUES_H_
#define LITHE_COMPILER_SCHEDULING_EDGE_VALUES_H_

#include "mlir/IR/Operation.h"

namespace lithe::scheduling {

// An *edge value* is a gather of wide rows, or is made from one element by
// element, and is read only by scatters, reductions and other edge values. Each
// such reader gets a copy of its own, which fusion then makes part of its
// kernel. For a sorted scatter the copy gathers by indices in the sorted order.
void RepeatEdgeValues(mlir::Operation* function);

}  // namespace lithe::scheduling

#endif  // LITHE_COMPILER_SCHEDULING_EDGE_VALUES_H_
