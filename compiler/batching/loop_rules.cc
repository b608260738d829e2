// The ops that have no batched form.

#include "compiler/batching/rule.h"

namespace lithe::batching {

void AddLoopRules(RuleTable& rules) {
  rules.RunAsLoop<ir::RaggedScanOp, ir::PackRowsOp, ir::AddNoiseOp>();
  rules.RunAsLoop<ir::ArrayCreateOp, ir::ArraySizeOp, ir::ArrayWriteOp,
                  ir::ArrayEraseOp, ir::ArrayReadOp, ir::ArrayAddOp,
                  ir::ArrayFillOp, ir::ArrayStackOp, ir::ArrayConcatOp,
                  ir::ArrayUnstackOp, ir::ArraySplitOp>();
  rules.RunAsLoop<ir::PrintOp, ir::CustomCallOp, ir::CtcBeamSearchOp,
                  ir::SearchSortedOp, ir::FrameSpectraOp, ir::OverlapAddOp>();
  // These never depend on a row, or are gone before a map is batched.
  rules.RunAsLoop<ir::ConstantOp, ir::YieldOp, ir::AllReduceOp, ir::GradientOp,
                  ir::ReadVariableOp, ir::AssignVariableOp>();
}

}  // namespace lithe::batching
