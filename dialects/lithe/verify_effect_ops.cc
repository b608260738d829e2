// Verifies the ops of effect_ops.td.

#include "dialects/lithe/custom_names.h"
#include "dialects/lithe/verify_rules.h"

namespace lithe::ir {
namespace {

using mlir::success;

// Whether each placeholder of a core::Message has something to show.
bool VerifyMessage(const Rules& rules, llvm::StringRef text, size_t sizes,
                   size_t values) {
  while (!text.empty()) {
    if (text.consume_front("{{") || text.consume_front("{i}")) continue;
    if (!text.consume_front("{")) {
      text = text.drop_front();
      continue;
    }
    const size_t count = text.consume_front("s")   ? sizes
                         : text.consume_front("v") ? values
                                                   : 0;
    size_t index = 0;
    if (text.consumeInteger(10, index) || index >= count ||
        !text.consume_front("}")) {
      return rules.Require(false, "message has a placeholder with no value");
    }
  }
  return true;
}

bool VerifyVariable(const Rules& rules, int64_t variable, mlir::Value value) {
  return rules.Require(variable >= 0, "variable number must not be negative") &&
         rules.Require(
             llvm::all_of(ShapeOf(value),
                          [](const Size& dim) { return dim.IsStatic(); }),
             "variable must have a static shape");
}

}  // namespace

mlir::LogicalResult CheckOp::verify() {
  const Rules rules(*this);
  auto fits = [&](mlir::Value shown) {
    return ShapeOf(shown) == ShapeOf(getOk()) || TypeOf(shown).Count() == 1;
  };
  return success(
      rules.Integers("ok", getOk(), 1, TypeOf(getOk()).Rank()) &&
      rules.Result(getInput().getType()) &&
      rules.Require(llvm::all_of(getShown(), fits),
                    "shown values need the shape of ok, or one element") &&
      VerifyMessage(rules, getMessage(), getSizes().size(), getShown().size()));
}

mlir::LogicalResult CheckSizesOp::verify() {
  // The counts may provably differ, where the check is sure to fail.
  const Rules rules(*this);
  return success(rules.SameElement(getInput(), getResult()) &&
                 VerifyMessage(rules, getMessage(), getSizes().size(), 0));
}

mlir::LogicalResult PrintOp::verify() {
  return success(VerifyMessage(Rules(*this), getMessage(), getSizes().size(),
                               getShown().size()));
}

mlir::LogicalResult CustomCallOp::verify() {
  const Rules rules(*this);
  return success(
      rules.Require(IsCustomOpName(getCallee()),
                    "callee must be a C identifier") &&
      rules.Require(getNumResults() > 0, "needs a result") &&
      rules.Require(getHidden().value_or(0) <= getNumOperands(),
                    "hides more inputs than it has") &&
      VerifyMessage(rules, getNote().value_or(""), 0, getNumOperands()));
}

mlir::LogicalResult AllReduceOp::verify() {
  const auto summable = [](mlir::Value input) {
    return !TypeOf(input).getElement().isInteger(1) &&
           llvm::all_of(ShapeOf(input), std::mem_fn(&Size::IsStatic));
  };
  const Rules rules(*this);
  return success(
      rules.Require(llvm::equal(getOperandTypes(), getResultTypes()),
                    "results need the types of the inputs") &&
      rules.Require(llvm::all_of(getInputs(), summable),
                    "inputs need static shapes, and may not be i1") &&
      rules.Require(
          !mlir::isa<LitheDialect>((*this)->getParentOp()->getDialect()),
          "may not stand in a region"));
}

mlir::LogicalResult ReadVariableOp::verify() {
  return success(VerifyVariable(Rules(*this), getVariable(), getResult()));
}

mlir::LogicalResult AssignVariableOp::verify() {
  return success(VerifyVariable(Rules(*this), getVariable(), getValue()));
}

}  // namespace lithe::ir
