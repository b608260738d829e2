// The op interface behind which gradient rules sit.

#ifndef LITHE_COMPILER_AUTODIFF_RULE_H_
#define LITHE_COMPILER_AUTODIFF_RULE_H_

#include "compiler/autodiff/activity.h"
#include "compiler/autodiff/pullback.h"

namespace lithe::autodiff {

class Differentiable;

// The names here are the ones that mlir::OpInterface looks for.
struct DifferentiableTraits {
  struct Concept {
    void (*pull)(mlir::Operation*, Pullback&);
    void (*connect)(mlir::Operation*, Dependences&);
  };
  template <typename Op>
  struct Model;
  template <typename Rule>
  struct FallbackModel : Concept {
    using Interface = Differentiable;
    FallbackModel() : Concept{Rule::Pull, Rule::Connect} {}
  };
  template <typename Rule, typename Op>
  struct ExternalModel : FallbackModel<Rule> {
    using ConcreteEntity = Op;
  };
};

class Differentiable
    : public mlir::OpInterface<Differentiable, DifferentiableTraits> {
 public:
  using OpInterface::OpInterface;

  // Emits the op's contributions to the cotangents of what it uses. It is
  // called only if one of its results has a cotangent.
  void Pull(Pullback& pullback) { getImpl()->pull(*this, pullback); }
  // States how the op's results and block arguments depend on other values.
  void Connect(Dependences& graph) { getImpl()->connect(*this, graph); }
};

template <typename Op>
void ConnectOperands(Op op, Dependences& graph) {
  graph.ConnectAll(op->getOperands(), op->getResults());
}

template <typename Op, void (*kPull)(Op, Pullback&),
          void (*kConnect)(Op, Dependences&) = ConnectOperands<Op>>
void AttachRule(mlir::MLIRContext& context) {
  struct Rule : Differentiable::ExternalModel<Rule, Op> {
    static void Pull(mlir::Operation* op, Pullback& pullback) {
      kPull(mlir::cast<Op>(op), pullback);
    }
    static void Connect(mlir::Operation* op, Dependences& graph) {
      kConnect(mlir::cast<Op>(op), graph);
    }
  };
  Op::template attachInterface<Rule>(context);
}

// For an op that is gone before any backward pass reaches it.
template <typename Op>
void PullNever(Op op, Pullback& pullback) {
  pullback.Refuse(op);
}

// Each file NAME_rules.cc of this folder defines AttachNameRules.
#define LITHE_FILE(name, Name) \
  void Attach##Name##Rules(mlir::MLIRContext& context);
#include "gradient_rules.inc"
#undef LITHE_FILE

}  // namespace lithe::autodiff

#endif  // LITHE_COMPILER_AUTODIFF_RULE_H_
