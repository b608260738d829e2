#include "compiler/interpreter/non_finite.h"

#include <cmath>

#include "dialects/lithe/ops.h"
#include "dialects/lithe/origin.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace lithe::interpreter {
namespace {

enum class Flaw { kNone, kInfinity, kNaN };

Flaw FlawAt(const Tensor& tensor, int64_t position) {
  if (!IsFloat(tensor.element)) return Flaw::kNone;
  const double x = tensor.cells()[position].real;
  if (std::isfinite(x)) return Flaw::kNone;
  return std::isnan(x) ? Flaw::kNaN : Flaw::kInfinity;
}

Flaw WorstFlaw(const Tensor& tensor) {
  Flaw worst = Flaw::kNone;
  for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
    worst = std::max(worst, FlawAt(tensor, i));
  }
  return worst;
}

// `flaw_of` looks at the part of a tensor that is in question.
mlir::Operation* Blame(mlir::Operation* op, llvm::ArrayRef<Tensor> operands,
                       const Tensor& result,
                       llvm::function_ref<Flaw(const Tensor&)> flaw_of) {
  const Flaw made = flaw_of(result);
  if (made == Flaw::kNone) return nullptr;
  Flaw given = Flaw::kNone;
  for (const Tensor& operand : operands) {
    const Flaw flaw = flaw_of(operand);
    if (flaw != Flaw::kNone && operand.culprit) return operand.culprit;
    given = std::max(given, flaw);
  }
  return made > given ? op : nullptr;
}

// Whether the op's own infinities are what it was asked for.
bool MeansItsInfinities(mlir::Operation* op) {
  auto reduces = mlir::dyn_cast<ir::Reduces>(op);
  return op->getNumOperands() == 0 ||
         (reduces && (reduces.getKind() == ir::Reduction::kMax ||
                      reduces.getKind() == ir::Reduction::kMin));
}

}  // namespace

mlir::Operation* FindCulprit(mlir::Operation* op,
                             llvm::ArrayRef<Tensor> operands,
                             const Tensor& result) {
  if (!IsFloat(result.element)) return nullptr;
  if (!op->hasTrait<ir::Elementwise>()) {
    mlir::Operation* culprit = Blame(op, operands, result, WorstFlaw);
    return culprit == op && MeansItsInfinities(op) ? nullptr : culprit;
  }
  const bool selects = mlir::isa<ir::SelectOp>(op);
  for (int64_t i = 0, count = result.count(); i < count; ++i) {
    const llvm::ArrayRef<Tensor> used =
        selects ? operands[operands[0].cells()[i].integer ? 1 : 2] : operands;
    mlir::Operation* culprit = Blame(
        op, used, result, [i](const Tensor& each) { return FlawAt(each, i); });
    if (culprit != nullptr) return culprit;
  }
  return nullptr;
}

mlir::Operation* FindCulprit(mlir::Operation* source, const Tensor& given) {
  return WorstFlaw(given) == Flaw::kNaN ? source : nullptr;
}

absl::Status CheckUse(const Tensor& tensor, mlir::Operation* user) {
  // Autodiff saves the insides of an op for its gradient through these.
  if (tensor.culprit == nullptr || user->getNumRegions() > 0 ||
      user->hasTrait<ir::HandsOn>()) {
    return absl::OkStatus();
  }
  const ir::Origin origin = ir::OriginOf(tensor.culprit->getLoc());
  const bool given =
      mlir::isa<mlir::func::FuncOp, ir::ReadVariableOp>(tensor.culprit);
  if (!given && !mlir::isa<mlir::func::ReturnOp, ir::AssignVariableOp>(user) &&
      ir::OriginOf(user->getLoc()).forward == origin.forward) {
    return absl::OkStatus();
  }
  const Flaw flaw = WorstFlaw(tensor);
  if (flaw == Flaw::kNone) return absl::OkStatus();
  if (given) {
    return absl::InvalidArgumentError(
        Describe(user) + ": got NaN from " +
        (mlir::isa<ir::ReadVariableOp>(tensor.culprit) ? "a variable"
                                                       : "an argument"));
  }
  return absl::InvalidArgumentError(
      Describe(tensor.culprit) +
      (origin.is_gradient ? ": its gradient produced " : ": produced ") +
      (flaw == Flaw::kNaN ? "NaN" : "an infinity"));
}

std::string Describe(mlir::Operation* op) {
  const ir::Origin origin = ir::OriginOf(op->getLoc());
  std::string text;
  for (const std::string& part : {origin.line, origin.scope}) {
    if (!part.empty()) text += part + ": ";
  }
  return text +
         (origin.op.empty() ? op->getName().getStringRef().str() : origin.op);
}

}  // namespace lithe::interpreter
