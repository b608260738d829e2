// Decides comparisons of positions by their bounds, as in the masks and index
// checks that code makes from a range.

#include "compiler/transforms/simplify.h"
#include "dialects/lithe/queries.h"

namespace lithe::simplify {
namespace {

using ir::Size;
using mlir::Value;

// Of all the elements of an integer tensor.
struct Bounds {
  Size least;
  Size most;
};

// Null if arithmetic on the number might overflow.
std::optional<Bounds> Exactly(const Size& number) {
  if (!llvm::isInt<32>(number.constant())) return std::nullopt;
  return Bounds{number, number};
}

std::optional<Bounds> BoundsOf(Value value, const Rewriter& rewriter,
                               int depth = 8) {
  mlir::Operation* op = value.getDefiningOp();
  const mlir::Type element = ir::TypeOf(value).getElement();
  if (op == nullptr || depth == 0 ||
      (!element.isInteger(32) && !element.isInteger(64))) {
    return std::nullopt;
  }
  if (auto iota = mlir::dyn_cast<ir::IotaOp>(op)) {
    return Bounds{0, ir::ShapeOf(iota)[iota.getAxis()] - 1};
  }
  if (const mlir::TypedAttr fill = rewriter.FillValue(value)) {
    return Exactly(mlir::cast<mlir::IntegerAttr>(fill).getInt());
  }
  if (auto size = mlir::dyn_cast<ir::SizeOp>(op))
    return Exactly(size.getValue());
  const bool casts = mlir::isa<ir::CastOp>(op);
  if (!casts && (!op->hasTrait<ir::Copies>() || op->getNumOperands() != 1)) {
    return std::nullopt;
  }
  auto bounds = BoundsOf(op->getOperand(0), rewriter, depth - 1);
  const bool may_wrap = bounds && casts && element.isInteger(32) &&
                        (!ir::IsSurelyAtMost(INT32_MIN, bounds->least) ||
                         !ir::IsSurelyAtMost(bounds->most, INT32_MAX));
  return may_wrap ? std::nullopt : bounds;
}

}  // namespace

Value ComparePositions(mlir::Operation* op, Rewriter& rewriter) {
  using enum ir::Predicate;
  auto compare = mlir::dyn_cast<ir::CompareOp>(op);
  if (!compare || llvm::is_contained({kEq, kNe}, compare.getPredicate())) {
    return nullptr;
  }
  auto lower = BoundsOf(compare.getLhs(), rewriter);
  auto upper = BoundsOf(compare.getRhs(), rewriter);
  if (!lower || !upper) return nullptr;
  const ir::Predicate predicate = compare.getPredicate();
  if (predicate == kGt || predicate == kGe) std::swap(lower, upper);
  const int gap = predicate == kLt || predicate == kGt ? 1 : 0;
  if (ir::IsSurelyAtMost(lower->most + gap, upper->least)) {
    return rewriter.FillLike(compare, 1);
  }
  return ir::IsSurelyAtMost(upper->most + 1, lower->least + gap)
             ? rewriter.FillLike(compare, 0)
             : nullptr;
}

}  // namespace lithe::simplify
