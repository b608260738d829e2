// The cost of each trip of a parallel loop over rows of different sizes.

#ifndef LITHE_COMPILER_SCHEDULING_UNEVEN_TRIPS_H_
#define LITHE_COMPILER_SCHEDULING_UNEVEN_TRIPS_H_

#include <optional>

#include "dialects/lithe/ops.h"

namespace lithe::scheduling {

// If the scan has segments, notes the cycles of a trip on the op that ends its
// body, where they are bound.
void CostUnevenTrips(ir::ScanOp scan);
std::optional<ir::Size> UnevenTripCycles(ir::ScanOp scan);

}  // namespace lithe::scheduling

#endif  // LITHE_COMPILER_SCHEDULING_UNEVEN_TRIPS_H_
