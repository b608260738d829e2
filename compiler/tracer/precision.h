// Gives the products of a trace their precision.
//
// Only those that a public op emits under a UserProducts may round. The
// products inside Lithe's own formulas, such as those of linear algebra, never
// do.

#ifndef LITHE_COMPILER_TRACER_PRECISION_H_
#define LITHE_COMPILER_TRACER_PRECISION_H_

#include "compiler/tracer/op_context.h"

namespace lithe::internal {

// The float32 products, convolutions and attention that `op` emits while this
// is alive get the precision of the trace. If that has none, they are left
// *open*. `op` must be ok.
class UserProducts {
 public:
  explicit UserProducts(OpContext& op);
  ~UserProducts();
  UserProducts(const UserProducts&) = delete;
  UserProducts& operator=(const UserProducts&) = delete;

 private:
  OpContext& op_;
  mlir::Block* block_;
  // Null if the block was empty.
  mlir::Operation* before_;
};

// Gives `precision`, unless that is unspecified, to the open ops in `root`. One
// that stays open is float32.
void SettlePrecision(mlir::Operation* root, Precision precision);

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_TRACER_PRECISION_H_
