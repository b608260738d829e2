// Interprets the ops that compute each element alone.

#include "compiler/interpreter/rules.h"
#include "compiler/interpreter/scalar.h"
#include "compiler/interpreter/tensor_ops.h"

namespace lithe::interpreter {
namespace {

// `formula` takes the element type of the first operand, and an element of the
// first and of the last.
template <typename Formula>
void MapElements(const Step& step, Formula formula) {
  const Element element = step.operands.front().element;
  const Cell* first = step.operands.front().cells();
  const Cell* last = step.operands.back().cells();
  Generate(step.result(),
           [&](int64_t i) { return formula(element, first[i], last[i]); });
}

}  // namespace

void AddElementwiseOps(RuleTable& rules) {
  rules.Add([](ir::UnaryOp op, const Step& s) {
    MapElements(s, [kind = op.getKind()](Element element, Cell x, Cell) {
      return Apply(kind, element, x);
    });
  });
  rules.Add([](ir::BinaryOp op, const Step& s) {
    MapElements(s, [kind = op.getKind()](Element element, Cell a, Cell b) {
      return Apply(kind, element, a, b);
    });
  });
  rules.Add([](ir::CompareOp op, const Step& s) {
    MapElements(s, [test = op.getPredicate()](Element element, Cell a, Cell b) {
      return Cell{Compare(test, element, a, b)};
    });
  });
  rules.Add([](ir::CastOp, const Step& s) {
    MapElements(s, [to = s.result().element](Element from, Cell x, Cell) {
      return Convert(from, to, x);
    });
  });
  rules.Add([](ir::SelectOp, const Step& s) {
    const Cell* condition = s.operands[0].cells();
    const Cell* on_true = s.operands[1].cells();
    const Cell* on_false = s.operands[2].cells();
    Generate(s.result(), [&](int64_t i) {
      return condition[i].integer != 0 ? on_true[i] : on_false[i];
    });
  });
}

}  // namespace lithe::interpreter
