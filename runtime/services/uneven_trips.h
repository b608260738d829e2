// Shares out by cost the trips of a loop over rows of different sizes.

#ifndef LITHE_RUNTIME_SERVICES_UNEVEN_TRIPS_H_
#define LITHE_RUNTIME_SERVICES_UNEVEN_TRIPS_H_

#include "runtime/contract/context.h"

namespace lithe::core {

// A trip that is too long for one thread's share runs alone, and its kernels
// use the threads. The others run side by side, in blocks of equal cost.
void RunUnevenTrips(Context* context, Trip* trip, const int64_t* arguments,
                    int64_t trips, TripCost* cost,
                    const int64_t* cost_arguments);

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_SERVICES_UNEVEN_TRIPS_H_
