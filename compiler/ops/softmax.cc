// Softmax, and the ops that share its exponentials.

#include "compiler/masks/rules.h"
#include "compiler/ops/groups.h"
#include "lithe/nn_ops.h"

namespace lithe {
namespace {

using internal::AtLeast;
using internal::AtMost;
using internal::Elements;
using internal::Groups;
using internal::Iota;
using internal::Named;
using internal::OpContext;
using internal::Term;
using internal::Traced;
using internal::ValueList;
using ir::UnaryKind;
using mlir::Value;

// The logits less the maximum of their group, and their exponentials. The shift
// cancels in every result, so it has no gradient.
struct Exponentials {
  explicit Exponentials(const Groups& groups)
      : groups(groups),
        shift(FiniteMaximum(groups)),
        shifted(groups.values() - groups.Spread(shift)),
        exps(shifted.Apply(UnaryKind::kExp)),
        sum(groups.Sum(exps)),
        divisor(AtLeast(sum, 1)) {}

  static Term FiniteMaximum(const Groups& groups) {
    Term maximum =
        groups.Reduce(ir::Reduction::kMax, groups.values().StopGradient());
    return AtMost(AtLeast(maximum, maximum.Lowest()), maximum.Highest());
  }

  // The probabilities times one factor for each group.
  Term ProbabilitiesTimes(const Term& factor) const {
    return exps * groups.Spread(factor / divisor);
  }
  Term LogProbabilities() const {
    return shifted - groups.Spread(divisor.Apply(UnaryKind::kLog));
  }

  const Groups& groups;
  Term shift;
  Term shifted;
  Term exps;
  Term sum;
  // The sum is at least 1, from the maximum, unless every logit is -inf. Then
  // it is 0, and dividing by 1 gives zeros.
  Term divisor;
};

Expr Normalize(const char* name, const Operand& logits, int axis,
               llvm::function_ref<Term(const Exponentials&)> formula) {
  OpContext op(name, logits.location());
  if (masked::IsPadded(logits)) {
    return masked::Normalize(logits, axis, [&](const Operand& bare) {
      return Normalize(name, bare, axis, formula);
    });
  }
  Named input = GetOperand(op, logits, "logits", Elements::kFloats);
  auto groups = Groups::Along(op, input, axis);
  if (!groups) return {};
  return op.Result(input.value.WithValues(formula(Exponentials(*groups))));
}

}  // namespace

Expr Softmax(const Operand& logits, int axis) {
  const Expr probabilities =
      Normalize("Softmax", logits, axis, [](const Exponentials& e) {
        const Groups& groups = e.groups;
        Term y = e.ProbabilitiesTimes(e.sum.Like(1));
        return WithGradient({groups.values()}, y, [&](Term g) -> ValueList {
          return {y * (g - groups.Spread(groups.Sum(g * y)))};
        });
      });
  return masked::Softmax(logits, axis, probabilities);
}

Expr LogSoftmax(const Operand& logits, int axis) {
  return Normalize("LogSoftmax", logits, axis, [](const Exponentials& e) {
    return WithGradient({e.groups.values()}, e.LogProbabilities(),
                        [&](Term g) -> ValueList {
                          return {g - e.ProbabilitiesTimes(e.groups.Sum(g))};
                        });
  });
}

Expr ReduceLogSumExp(const Operand& x, const Axes& axes,
                     const ReduceOptions& options) {
  if (masked::IsPadded(x))
    return masked::Reduce("ReduceLogSumExp", ReduceLogSumExp,
                          masked::Neutral::kLowest, x, axes, options);
  OpContext op("ReduceLogSumExp", x.location());
  auto groups =
      Groups::Along(op, GetOperand(op, x, "x", Elements::kFloats), axes);
  if (!groups) return {};
  Exponentials e(*groups);
  Term result = WithGradient(
      {groups->values()}, e.sum.Apply(UnaryKind::kLog) + e.shift,
      [&](Term g) -> ValueList { return {e.ProbabilitiesTimes(g)}; });
  return op.Result(groups->Result(result, options.keepdims));
}

Expr SoftmaxCrossEntropy(const Operand& labels, const Operand& logits) {
  OpContext op("SoftmaxCrossEntropy", labels.location());
  internal::RefuseProbabilities(logits);
  if (masked::IsPadded(labels) || masked::IsPadded(logits))
    return masked::ClassCrossEntropy(/*sparse=*/false, labels, logits);
  auto operands = GetOperands(op, {{"labels", &labels}, {"logits", &logits}},
                              Elements::kFloats);
  if (!op.ok()) return {};
  Traced matched = MatchLeading(op, operands[0], operands[1],
                                "labels must have the shape of logits", 0);
  auto groups = Groups::Along(op, operands[1], -1);
  if (!groups) return {};

  Exponentials e(*groups);
  Term label(op.emit(), matched.values);
  Term log_p = e.LogProbabilities();
  // A class that is ruled out by a logit of -inf and a label of 0 adds nothing.
  Term loss = -groups->Sum(Where(label.Differs(0), label * log_p, 0));
  loss =
      WithGradient({label, groups->values()}, loss, [&](Term g) -> ValueList {
        Term spread = groups->Spread(g);
        return {-spread * log_p,
                e.ProbabilitiesTimes(g * groups->Sum(label)) - spread * label};
      });
  return op.Result(groups->Result(loss, /*keepdims=*/false));
}

Expr SparseSoftmaxCrossEntropy(const Operand& labels, const Operand& logits) {
  OpContext op("SparseSoftmaxCrossEntropy", labels.location());
  internal::RefuseProbabilities(logits);
  if (masked::IsPadded(labels) || masked::IsPadded(logits))
    return masked::ClassCrossEntropy(/*sparse=*/true, labels, logits);
  Named ids = GetOperand(op, labels, "labels", Elements::kIntegers);
  Named scores = GetOperand(op, logits, "logits", Elements::kFloats);
  if (!RequireUniformTail(op, scores, 1, "it holds the classes")) return {};
  Traced matched = MatchLeading(
      op, ids, scores,
      "labels must have the shape of logits without its last axis", 1);
  llvm::ArrayRef<ir::Size> shape = ir::ShapeOf(scores.value.values);
  Value checked = CheckIndices(
      op, matched.values, shape.back(),
      "label {v0} at position {i} is out of range for {s0} classes; number "
      "the classes from 0, give the logits a unit for each, and mask any "
      "padding");
  auto groups = Groups::Along(op, scores, -1);
  if (!groups) return {};

  Exponentials e(*groups);
  Term label = Term(op.emit(), checked).Reshape(e.sum.shape());
  auto is_label = [&] {
    return Iota(op.emit(), shape, shape.size() - 1)
        .Cast(label.type().getElement())
        .Equals(label);
  };
  Term loss = e.divisor.Apply(UnaryKind::kLog) -
              groups->Sum(Where(is_label(), e.shifted, 0));
  loss = WithGradient({groups->values()}, loss, [&](Term g) -> ValueList {
    return {e.ProbabilitiesTimes(g) - Where(is_label(), groups->Spread(g), 0)};
  });
  return op.Result(groups->Result(loss, /*keepdims=*/false));
}

}  // namespace lithe
