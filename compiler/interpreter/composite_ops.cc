#include "compiler/interpreter/composite_ops.h"

#include "compiler/interpreter/rules.h"
#include "compiler/interpreter/tensor_ops.h"

namespace lithe::interpreter {
namespace {

template <typename Op>
void Add(RuleTable& rules) {
  rules.Add([](Op op, const Step& step) {
    const char* flaw = Compute(op, Frame{op, step.operands, step.results});
    for (const Tensor& result : step.results) {
      Generate(result, [&](int64_t i) { return result.cells()[i]; });
    }
    return flaw;
  });
}

}  // namespace

void AddCompositeOps(RuleTable& rules) {
  Add<ir::ConvOp>(rules);
  Add<ir::ConvGradOp>(rules);
  Add<ir::PoolOp>(rules);
  Add<ir::PoolGradOp>(rules);
  Add<ir::AttentionOp>(rules);
  Add<ir::AttentionGradOp>(rules);
  Add<ir::NormOp>(rules);
  Add<ir::NormGradOp>(rules);
}

}  // namespace lithe::interpreter
