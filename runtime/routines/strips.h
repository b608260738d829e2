// Shares out the lines of a Lithe_LineOp. Lines that lie side by side run
// together, so that memory is read in order.

#ifndef LITHE_RUNTIME_ROUTINES_STRIPS_H_
#define LITHE_RUNTIME_ROUTINES_STRIPS_H_

#include <algorithm>
#include <type_traits>

#include "runtime/call/call.h"
#include "runtime/call/views.h"

namespace lithe::core::routines {

// Element i of line j is at first + i * step + j. It is never empty.
struct Strip {
  static constexpr int64_t kMostLines = 128;

  // Calls `run(lines)`. For one line that is a constant, so that the line's
  // state stays in a register.
  void WithLines(auto run) const {
    lines == 1 ? run(std::integral_constant<int64_t, 1>()) : run(lines);
  }

  int64_t first;
  int64_t length;
  int64_t step;
  int64_t lines;
};

// The call has `tensors` operands of one shape, and then perhaps splits. Its
// first parameter is the axis. `cost` is the cycles for an element.
inline void ForEachStrip(Context* context, const RoutineCall& call, int tensors,
                         int64_t cost,
                         absl::FunctionRef<void(const Strip&)> run) {
  const ShapeView shape = ShapeOf(call.operands[0]);
  const int64_t count = internal::Count(shape);
  if (count == 0) return;
  const int64_t axis = call.parameters[0];
  const int64_t step = internal::Count(shape.subspan(axis + 1));
  const View* splits =
      call.operand_count > tensors ? &call.operands[tensors] : nullptr;
  auto start = [&](int64_t row) {
    return splits ? static_cast<const int64_t*>(splits->data)[row]
                  : row * shape[axis];
  };
  const int64_t across = (step + Strip::kMostLines - 1) / Strip::kMostLines;
  const int64_t strips = across * (splits ? splits->dims[0] - 1
                                          : internal::Count(shape.first(axis)));
  // Rows differ in length, so spare blocks even the threads out.
  const int64_t blocks =
      std::min({strips, count / (kMinParallelCost / cost) + 1,
                WorkerCount(context) * int64_t{8}});
  ParallelFor(context, blocks, [&](int64_t block, int) {
    const int64_t end = strips * (block + 1) / blocks;
    for (int64_t strip = strips * block / blocks; strip < end; ++strip) {
      const int64_t row = strip / across;
      const int64_t column = strip % across * Strip::kMostLines;
      if (start(row) == start(row + 1)) continue;
      run({start(row) * step + column, start(row + 1) - start(row), step,
           std::min(Strip::kMostLines, step - column)});
    }
  });
}

}  // namespace lithe::core::routines

#endif  // LITHE_RUNTIME_ROUTINES_STRIPS_H_
