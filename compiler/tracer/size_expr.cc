#include "compiler/tracer/nodes.h"
#include "lithe/expr.h"
#include "llvm/Support/CheckedArithmetic.h"

namespace lithe {

using internal::OpContext;
using internal::SizeNode;

ir::Size SizeNode::ValueOf(const SizeExpr& size) {
  return size.node_ ? size.node_->size : size.constant_;
}

SizeExpr SizeNode::Wrap(const ir::Size& size, uint64_t trace) {
  if (size.IsStatic()) return size.constant();
  SizeExpr wrapped;
  wrapped.node_ = std::make_shared<SizeNode>(SizeNode{size, trace});
  return wrapped;
}

namespace {

// Operators have no location of their own.
constexpr Location kNearestScope;

// Static sizes combine outside a trace too.
SizeExpr Combine(
    const char* name, const SizeExpr& lhs, const SizeExpr& rhs,
    llvm::function_ref<ir::Size(const ir::Size&, const ir::Size&)> combine) {
  if (lhs.static_value() && rhs.static_value()) {
    return combine(*lhs.static_value(), *rhs.static_value()).constant();
  }
  OpContext op(name, kNearestScope);
  const ir::Size left = op.GetSize(lhs);
  return op.ResultSize(combine(left, op.GetSize(rhs)));
}

SizeExpr Overflow(const char* name, const SizeExpr& lhs, const SizeExpr& rhs) {
  OpContext(name, kNearestScope)
      .Fail("the sizes " + lhs.ToString() + " and " + rhs.ToString() +
            " overflow 64 bits");
  return SizeNode::Empty();
}

int64_t ConstantTerm(const SizeExpr& size) {
  return SizeNode::ValueOf(size).constant();
}

ir::Truth Compare(const SizeExpr& lhs, const SizeExpr& rhs) {
  const SizeNode* left = SizeNode::Of(lhs);
  const SizeNode* right = SizeNode::Of(rhs);
  if (left && right && (left->trace != right->trace || left->trace == 0)) {
    return ir::Truth::kUnknown;
  }
  return ir::ProveEqual(SizeNode::ValueOf(lhs), SizeNode::ValueOf(rhs));
}

}  // namespace

int64_t SizeExpr::RequireStatic(Location loc) const {
  if (node_ == nullptr) return constant_;
  OpContext("RequireStatic", loc)
      .Fail("the size [" + ToString() +
            "] is not known until the call; declare that dim in the "
            "signature, or branch on it with Cond");
  return 1;
}

std::string SizeExpr::ToString() const {
  return SizeNode::ValueOf(*this).ToString();
}

SizeExpr operator+(const SizeExpr& lhs, const SizeExpr& rhs) {
  if (!llvm::checkedAdd(ConstantTerm(lhs), ConstantTerm(rhs))) {
    return Overflow("Add", lhs, rhs);
  }
  return Combine("Add", lhs, rhs, std::plus());
}

SizeExpr operator-(const SizeExpr& lhs, const SizeExpr& rhs) {
  return lhs + rhs * -1;
}

SizeExpr operator*(const SizeExpr& lhs, const SizeExpr& rhs) {
  if (!llvm::checkedMul(ConstantTerm(lhs), ConstantTerm(rhs))) {
    return Overflow("Multiply", lhs, rhs);
  }
  return Combine("Multiply", lhs, rhs, std::multiplies());
}

SizeExpr operator/(const SizeExpr& lhs, const SizeExpr& rhs) {
  if (!ProvablyDifferent(rhs, 0)) {
    OpContext op("Divide", kNearestScope);
    const ir::Size divisor = op.GetSize(rhs);
    if (op.ok()) {
      op.CheckSizes(op.emit().Carrier({}), divisor, ir::Predicate::kNe, 0,
                    "a size is divided by 0");
    }
    if (!op.ok()) return SizeNode::Empty();
  }
  return Combine("Divide", lhs, rhs, ir::Size::FloorDiv);
}

SizeExpr operator%(const SizeExpr& lhs, const SizeExpr& rhs) {
  return lhs - lhs / rhs * rhs;
}

SizeExpr MinSize(const SizeExpr& lhs, const SizeExpr& rhs) {
  return Combine("MinSize", lhs, rhs, ir::Size::Min);
}

SizeExpr MaxSize(const SizeExpr& lhs, const SizeExpr& rhs) {
  return Combine("MaxSize", lhs, rhs, ir::Size::Max);
}

bool ProvablyEqual(const SizeExpr& lhs, const SizeExpr& rhs) {
  return Compare(lhs, rhs) == ir::Truth::kTrue;
}

bool ProvablyDifferent(const SizeExpr& lhs, const SizeExpr& rhs) {
  return Compare(lhs, rhs) == ir::Truth::kFalse;
}

}  // namespace lithe
