// Joins the products that a loop takes of one value with several weights.

#ifndef LITHE_COMPILER_TRANSFORMS_MERGE_PRODUCTS_H_
#define LITHE_COMPILER_TRANSFORMS_MERGE_PRODUCTS_H_

#include "dialects/lithe/ops.h"

namespace lithe {

// Turns h @ u and h @ v, where u and v come from outside, into slices of
// h @ concat(u, v). A cell that is written gate by gate then has one wide
// product, and so has its gradient. A loop of one trip repays the concat only
// for small weights.
void MergeProducts(ir::ScanOp scan);

}  // namespace lithe

#endif  // LITHE_COMPILER_TRANSFORMS_MERGE_PRODUCTS_H_
