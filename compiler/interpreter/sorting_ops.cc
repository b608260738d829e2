// Interprets lithe.sort.

#include <algorithm>
#include <cmath>

#include "compiler/interpreter/rules.h"
#include "compiler/interpreter/tensor_ops.h"

namespace lithe::interpreter {
namespace {

bool IsLess(Element element, Cell a, Cell b) {
  if (!IsFloat(element)) return a.integer < b.integer;
  return a.real < b.real || (std::isnan(b.real) && !std::isnan(a.real));
}

// Sorts the elements at `places`.
void SortLine(ir::SortOp op, const Step& step,
              const std::vector<int64_t>& places) {
  const Tensor& keys = step.operands[0];
  std::vector<int64_t> order = places;
  llvm::sort(order, [&, descending = op.getDescending()](int64_t a, int64_t b) {
    const Cell first = keys.cells()[descending ? b : a];
    const Cell second = keys.cells()[descending ? a : b];
    return IsLess(keys.element, first, second) ||
           (!IsLess(keys.element, second, first) && a < b);
  });
  for (auto [to, from] : llvm::zip_equal(places, order)) {
    step.result().cells()[to] = step.operands[1].cells()[from];
  }
}

const char* Sort(ir::SortOp op, const Step& step) {
  if (step.result().count() == 0) return nullptr;
  const AroundAxis shape(step.result().dims, op.getAxis());
  std::vector<int64_t> bounds = {0, shape.length};
  if (op.getSplits()) {
    const Tensor& splits = step.operands[2];
    if (!Divides(splits, shape.length))
      return "the splits do not divide their axis";
    bounds.resize(splits.count());
    for (auto [i, bound] : llvm::enumerate(bounds))
      bound = splits.cells()[i].integer;
  }
  for (int64_t line = 0; line < shape.outer * shape.inner; ++line) {
    for (size_t row = 0; row + 1 < bounds.size(); ++row) {
      std::vector<int64_t> places;
      for (int64_t i = bounds[row]; i < bounds[row + 1]; ++i) {
        places.push_back(shape.Offset(line / shape.inner, i) +
                         line % shape.inner);
      }
      SortLine(op, step, places);
    }
  }
  return nullptr;
}

}  // namespace

void AddSortingOps(RuleTable& rules) { rules.Add(Sort); }

}  // namespace lithe::interpreter
