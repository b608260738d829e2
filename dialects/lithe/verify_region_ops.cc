// Verifies the ops of control_ops.td and gradient_ops.td. Dims that may bind a
// symbol depend on the scope, and are left to VerifySymbols.

#include "dialects/lithe/queries.h"
#include "dialects/lithe/verify_rules.h"

namespace lithe::ir {
namespace {

using mlir::success;
using mlir::TypeRange;

bool VerifyRegion(const Rules& rules, mlir::Region& region, size_t arguments,
                  size_t yielded) {
  mlir::Block& block = region.front();
  return rules.Require(!block.empty() && mlir::isa<YieldOp>(block.back()),
                       "region must end in lithe.yield") &&
         rules.Count("block arguments", block.getNumArguments(), arguments) &&
         rules.Count("yielded values", block.back().getNumOperands(), yielded);
}

Size FirstDim(mlir::Type tensor) {
  return mlir::cast<TensorType>(tensor).getShape()[0];
}

// What the two scans share. A trip sees a part of the state whose first dim is
// one of `segments`. `verify_rows(whole, block)` checks the first dims of a
// sequence or an output.
template <typename Op>
bool VerifyScan(Op op, llvm::ArrayRef<Size> segments,
                llvm::function_ref<bool(Size, Size)> verify_rows) {
  const Rules rules(op);
  const size_t states = op.getInits().size();
  mlir::Region& body = op.getBody();
  auto is_symbol = [](const Size& size) { return !size.AsSymbol().empty(); };
  if (!rules.Require(llvm::all_of(segments, is_symbol),
                     "must name the rows of a trip by a symbol") ||
      !rules.Require(op.getNumResults() >= states,
                     "needs a result for each state") ||
      !VerifyRegion(rules, body, states + op.getSequences().size(),
                    op.getNumResults())) {
    return false;
  }
  const TypeRange arguments = body.front().getArgumentTypes();
  const TypeRange yielded = Yielded(body).getTypes();
  const TypeRange results = op.getResultTypes();
  for (size_t i = 0; i < states; ++i) {
    const bool partial = HasSegmentRows(arguments[i], segments);
    if (!rules.Type("last state", results[i], op.getInits()[i].getType()) ||
        !rules.Type("next state", yielded[i], arguments[i]) ||
        !(partial ? rules.SameRows("state", arguments[i], results[i])
                  : rules.Type("state", arguments[i], results[i]))) {
      return false;
    }
  }
  auto verify_blocks = [&](const char* what, TypeRange wholes,
                           TypeRange blocks) {
    return llvm::equal(wholes, blocks, [&](mlir::Type whole, mlir::Type block) {
      return rules.SameRows(what, block, whole) &&
             verify_rows(FirstDim(whole), FirstDim(block));
    });
  };
  return verify_blocks("block of a sequence", op.getSequences().getTypes(),
                       arguments.drop_front(states)) &&
         verify_blocks("block of an output", results.drop_front(states),
                       yielded.drop_front(states));
}

}  // namespace

mlir::LogicalResult CondOp::verify() {
  const Rules rules(*this);
  return success(rules.Integers("condition", getCondition(), 1, 0) &&
                 VerifyRegion(rules, getThenRegion(), 0, getNumResults()) &&
                 VerifyRegion(rules, getElseRegion(), 0, getNumResults()));
}

mlir::LogicalResult WhileOp::verify() {
  const Rules rules(*this);
  const size_t states = getInits().size();
  return success(rules.Integers("condition", getCondition(), 1, 0) &&
                 rules.Count("results", getNumResults(), states) &&
                 VerifyRegion(rules, getBody(), states, states + 1) &&
                 rules.Type("next condition", Yielded(getBody())[0].getType(),
                            getCondition().getType()));
}

mlir::LogicalResult ScanOp::verify() {
  const Rules rules(*this);
  if (!rules.Count("segments", getSegments().size(), getSplits().size()) ||
      !rules.Require(ProveAtMost(0, getTrips()) != Truth::kFalse,
                     "trips must not be negative")) {
    return mlir::failure();
  }
  for (mlir::Value splits : getSplits()) {
    if (!rules.Splits(splits) ||
        !rules.MayEqual("length of splits", ShapeOf(splits)[0],
                        getTrips() + 1)) {
      return mlir::failure();
    }
  }
  return success(VerifyScan(*this, getSegments(), [&](Size whole, Size block) {
    return llvm::is_contained(getSegments(), block) ||
           rules.MayEqual("number of rows", whole, getTrips() * block);
  }));
}

mlir::LogicalResult RaggedScanOp::verify() {
  const Rules rules(*this);
  const Size active = getActive();
  return success(rules.Splits(getSplits()) &&
                 VerifyScan(*this, active, [&](Size, Size block) {
                   return rules.Require(block == active,
                                        "blocks must have the active rows");
                 }));
}

mlir::LogicalResult GradientOp::verify() {
  const Rules rules(*this);
  const size_t sources = getSources().size();
  return success(
      rules.Types("cotangent", getCotangents().getTypes(),
                  getOutputs().getTypes()) &&
      rules.Count("results", getNumResults(),
                  sources + getVariables().size()) &&
      rules.Types("result", getResults().take_front(sources).getTypes(),
                  getSources().getTypes()) &&
      rules.Require(
          llvm::all_of(getResults().drop_front(sources).getTypes(),
                       llvm::IsaPred<TensorType>) &&
              llvm::all_of(getVariables(), [](int64_t v) { return v >= 0; }),
          "needs a number and a tensor result for each variable"));
}

mlir::LogicalResult StopGradientOp::verify() {
  return success(Rules(*this).Result(getInput().getType()));
}

mlir::LogicalResult TapOp::verify() {
  const Rules rules(*this);
  return success(
      rules.Type("anchor", getAnchor().getType(), getInput().getType()) &&
      rules.Result(getInput().getType()));
}

mlir::LogicalResult CustomGradientOp::verify() {
  const Rules rules(*this);
  return success(
      rules.Types("result", getResultTypes(), getOutputs().getTypes()) &&
      VerifyRegion(rules, getBackward(), getNumResults(), getInputs().size()) &&
      rules.Types("cotangent", getBackward().front().getArgumentTypes(),
                  getResultTypes()) &&
      rules.Types("gradient", Yielded(getBackward()).getTypes(),
                  getInputs().getTypes()));
}

mlir::LogicalResult RecomputeOp::verify() {
  return success(VerifyRegion(Rules(*this), getBody(), 0, getNumResults()));
}

mlir::LogicalResult BarrierOp::verify() {
  return success(
      Rules(*this).Types("result", getResultTypes(), getInputs().getTypes()));
}

}  // namespace lithe::ir
