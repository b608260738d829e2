#include "compiler/tracer/probabilities.h"

#include "compiler/tracer/logarithms.h"
#include "compiler/tracer/nodes.h"
#include "lithe/masks.h"

namespace lithe {
namespace internal {
namespace {

Expr WithNote(const Expr& x, std::shared_ptr<const Probabilities> note) {
  if (x.empty()) return x;
  ExprNode node = *ExprNode::Of(x);
  node.probabilities = std::move(note);
  return ExprNode::Wrap(std::move(node)).WithMask(x.mask());
}

}  // namespace

const Probabilities* ProbabilitiesOf(const Operand& x) {
  const ExprNode* node = x.expr() ? ExprNode::Of(*x.expr()) : nullptr;
  return node ? node->probabilities.get() : nullptr;
}

Expr AsProbabilities(const Expr& x, Probabilities note) {
  return WithNote(x, std::make_shared<Probabilities>(std::move(note)));
}

Expr NotProbabilities(const Expr& x) { return WithNote(x, nullptr); }

Expr MoveProbabilities(const std::vector<Expr>& operands, ListOp op) {
  std::vector<Expr> plain;
  for (const Expr& operand : operands) {
    plain.push_back(NotProbabilities(operand));
  }
  return MovedFrom(op(plain), operands, op);
}

Expr MovedFrom(const Expr& moved, const std::vector<Expr>& operands,
               ListOp op) {
  auto logarithms = [operands, op = std::move(op)](LogScale scale) {
    std::vector<Expr> each;
    for (const Expr& operand : operands) {
      if (each.emplace_back(Logarithms(operand, scale)).empty()) return Expr();
    }
    return op(each);
  };
  return AsProbabilities(
      moved, {ProbabilitiesOf(operands[0])->source, std::move(logarithms)});
}

void RefuseProbabilities(const Operand& logits) {
  if (const Probabilities* note = ProbabilitiesOf(logits)) {
    OpContext("", logits.location())
        .Fail("takes logits, but these come from " + std::string(note->source) +
              ", so they are probabilities already. Remove that activation");
  }
}

}  // namespace internal

std::string_view ProbabilitySource(const Expr& x) {
  const internal::Probabilities* note = internal::ProbabilitiesOf(x);
  return note ? note->source : std::string_view();
}

}  // namespace lithe
