// Interprets the op of update_ops.td.

#include <algorithm>

#include "compiler/interpreter/rules.h"

namespace lithe::interpreter {
namespace {

const char* UpdateSlice(ir::UpdateSliceOp op, const Step& step) {
  const Tensor& base = step.operands[0];
  const Tensor& update = step.operands[1];
  const Dims starts = llvm::map_to_vector<4>(op.getStarts(), step.value_of);
  for (auto [start, part, whole] : llvm::zip(starts, update.dims, base.dims)) {
    if (start < 0 || start > whole - part) return "the slice is out of range";
  }
  std::copy_n(base.cells(), base.count(), step.result().cells());
  for (int64_t from = 0; from < update.count(); ++from) {
    int64_t to = 0;
    int64_t stride = 1;
    int64_t rest = from;
    for (size_t axis = starts.size(); axis-- > 0; rest /= update.dims[axis]) {
      to += (starts[axis] + rest % update.dims[axis]) * stride;
      stride *= base.dims[axis];
    }
    step.result().cells()[to] = update.cells()[from];
  }
  return nullptr;
}

}  // namespace

void AddUpdateOps(RuleTable& rules) { rules.Add(UpdateSlice); }

}  // namespace lithe::interpreter
