// State of a scan that only counts.

#ifndef LITHE_COMPILER_TRANSFORMS_COUNTERS_H_
#define LITHE_COMPILER_TRANSFORMS_COUNTERS_H_

#include "compiler/transforms/invariants.h"
#include "compiler/transforms/scan_editor.h"

namespace lithe {

// Turns counters into sequences. The state of a random generator is one, and
// would otherwise tie each trip to the one before. `invariants` has visited the
// body.
void HoistCounters(ScanEditor& scan, Invariants& invariants);

// Moves the steps of counters out of the region, where HoistCounters sees them.
void CountBeforeRegion(ir::RecomputeOp op);

}  // namespace lithe

#endif  // LITHE_COMPILER_TRANSFORMS_COUNTERS_H_
