// Marks a scan that exists only to bound memory.

#ifndef LITHE_COMPILER_LOWERING_LARGE_TRIPS_H_
#define LITHE_COMPILER_LOWERING_LARGE_TRIPS_H_

#include "mlir/IR/Operation.h"

namespace lithe::lowering {

// Each trip has work for all threads, so trips run in turn, and gain nothing
// from a packed copy of a weight.
inline constexpr char kLargeTripsAttribute[] = "large_trips";

inline bool HasLargeTrips(mlir::Operation* op) {
  return op->hasAttr(kLargeTripsAttribute);
}

}  // namespace lithe::lowering

#endif  // LITHE_COMPILER_LOWERING_LARGE_TRIPS_H_
