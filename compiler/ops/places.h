// Each way to index a value, as the rows that it names. Taking and putting are
// then one gather and one scatter.

#ifndef LITHE_COMPILER_OPS_PLACES_H_
#define LITHE_COMPILER_OPS_PLACES_H_

#include "compiler/ops/broadcast.h"

namespace lithe::internal {

// The *rows* of `x` are what is left once its first `covered` axes, which
// include every ragged one, have become one. Empty if the trace has failed.
struct Places {
  // The checked number of a row, for each position on the leading axes of what
  // is taken.
  Traced rows;
  int covered = 0;
};

// Those of Gather, TakeAlongAxis and GatherNd. `axis` counts from the start.
Places PlacesOfSlices(OpContext& op, const Named& x, const Named& indices,
                      int axis);
Places PlacesAlongAxis(OpContext& op, const Named& x, const Named& indices,
                       int axis);
Places PlacesAtCoordinates(OpContext& op, const Named& x, const Named& indices,
                           int batch_dims);

// `indices`, checked to lie on a uniform axis of `x`, or within ragged rows of
// the given `lengths`, which are shaped like them.
mlir::Value CheckOnAxis(OpContext& op, mlir::Value indices, const Named& x,
                        int axis);
Term CheckInRows(OpContext& op, const Term& indices, const Term& lengths,
                 const Traced& x);

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_OPS_PLACES_H_
