// What lithe-schedule decides, as attributes that code generation reads.
//
// A schedule says how work may be divided and what it costs, in terms of sizes.
// The runtime, which knows the sizes and the threads, then counts the blocks.

#ifndef LITHE_COMPILER_SCHEDULING_SCHEDULE_H_
#define LITHE_COMPILER_SCHEDULING_SCHEDULE_H_

#include <optional>

#include "dialects/kernel/ops.h"

namespace lithe::scheduling {

inline constexpr int64_t kPieceColumns = 256;
inline constexpr int64_t kPartColumns = 1024;

// What the items of a kernel's work are.
enum class Split {
  kRows,
  kColumns,   // Pieces of kPieceColumns of its one row.
  kElements,  // The same, once all its values are seen as one row.
  kNone,      // There is one item.
  kParts,     // Parts of kPartColumns of each of its rows, which may be few.
};

struct Work {
  ir::Size items;
  ir::Size cycles_per_item;
};

// A kernel with a product has none: the runtime cuts the product.
struct KernelSchedule {
  Split split = Split::kRows;
  Work work;
  int64_t max_blocks_per_thread = 4;
  // For a scatter whose base is in memory, the work if it turns out to write
  // over that. The items are then its updates if they are sorted or
  // distinct, or else there is one.
  std::optional<Work> in_place;
};

void SetSchedule(kernel::FusedOp op, const KernelSchedule& schedule);
std::optional<KernelSchedule> ScheduleOf(kernel::FusedOp op);

// A scan with neither of these runs its trips in turn.
struct ParallelTrips {
  ir::Size cycles;
};
// Each thread takes a block of the rows through all trips.
struct RowBlocks {
  // A symbol. Inside a block it counts that block's rows.
  ir::Size rows;
  ir::Size cycles_per_trip;
};

void SetSchedule(ir::ScanOp op, const ParallelTrips& schedule);
void SetSchedule(ir::ScanOp op, const RowBlocks& schedule);
std::optional<ParallelTrips> ParallelTripsOf(ir::ScanOp op);
std::optional<RowBlocks> RowBlocksOf(ir::ScanOp op);

// The input of `op` that is the base of its scatter, if there is one.
mlir::Value ScatterBaseOf(kernel::FusedOp op);

}  // namespace lithe::scheduling

#endif  // LITHE_COMPILER_SCHEDULING_SCHEDULE_H_
