// Interprets lithe.sort.

#include <algorithm>

#include "compiler/interpreter/lines.h"
#include "compiler/interpreter/rules.h"

namespace lithe::interpreter {
namespace {

// Sorts the elements at `places`.
void SortLine(ir::SortOp op, const Step& step, llvm::ArrayRef<int64_t> places) {
  const Tensor& keys = step.operands[0];
  std::vector<int64_t> order = places;
  llvm::sort(order, [&, descending = op.getDescending()](int64_t a, int64_t b) {
    const Cell first = keys.cells()[descending ? b : a];
    const Cell second = keys.cells()[descending ? a : b];
    return SortsBefore(keys.element, first, second) ||
           (!SortsBefore(keys.element, second, first) && a < b);
  });
  for (auto [to, from] : llvm::zip_equal(places, order)) {
    step.result().cells()[to] = step.operands[1].cells()[from];
  }
}

const char* Sort(ir::SortOp op, const Step& step) {
  return ForEachLine(
      step.result().dims, op.getAxis(),
      op.getSplits() ? &step.operands[2] : nullptr,
      [&](llvm::ArrayRef<int64_t> places) { SortLine(op, step, places); });
}

}  // namespace

void AddSortingOps(RuleTable& rules) { rules.Add(Sort); }

}  // namespace lithe::interpreter
