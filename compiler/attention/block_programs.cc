#include "compiler/attention/block_programs.h"

#include <cmath>

#include "compiler/attention/softmax_pattern.h"
#include "compiler/autodiff/markers.h"
#include "compiler/autodiff/pullback.h"
#include "compiler/formulas/element_program.h"
#include "dialects/lithe/queries.h"
#include "runtime/attention/routines.h"

namespace lithe::attention {
namespace {

using formulas::ProgramDraft;
using internal::Term;
using ir::BinaryKind;
using ir::UnaryKind;
using mlir::ArrayAttr;
using mlir::Operation;
using mlir::Value;

ArrayAttr WithoutMarkers(ProgramDraft& draft) {
  ir::SymbolNamer namer(draft.function());
  autodiff::RemoveMarkers(draft.function(), namer);
  return draft.Encode();
}

bool IsHideUnless(ir::CustomGradientOp op) {
  auto select = op.getOutputs()[0].getDefiningOp<ir::SelectOp>();
  return select && op.getInputs().size() == 1 &&
         select.getOnTrue() == op.getInputs()[0] &&
         FillOf(select.getOnFalse()) == -HUGE_VAL &&
         ir::Yielded(op.getBackward())[0] == op.getBackward().getArgument(0);
}

// Bounds the values of a program, whose first input then stands for a bound on
// the magnitude of that input. Rounding keeps the order of its operands.
class Bounds {
 public:
  explicit Bounds(ProgramDraft& draft)
      : emit_(draft.block().getTerminator()),
        input_(draft.block().getArgument(0)),
        dependent_{input_} {
    for (Operation& op : draft.block()) {
      if (llvm::any_of(op.getOperands(),
                       [&](Value it) { return Varies(it); })) {
        dependent_.insert_range(op.getResults());
      }
    }
  }

  Term Highest(Value x) { return Bound(x, /*of_magnitude=*/false); }

  // Whether `x` is the input itself, in value and in gradient, wherever it is
  // not faint.
  bool OnlyHides(Value x) {
    if (x == input_) return true;
    Operation* op = x.getDefiningOp();
    if (auto custom = mlir::dyn_cast_if_present<ir::CustomGradientOp>(op)) {
      return IsHideUnless(custom) && OnlyHides(custom.getOutputs()[0]);
    }
    if (ir::IsBinary(op, BinaryKind::kAdd)) {
      const int side = Varies(op->getOperand(0)) ? 0 : 1;
      return OnlyHides(op->getOperand(side)) &&
             Chooses(op->getOperand(1 - side),
                     [](Value it) { return FillOf(it) == 0; });
    }
    return mlir::isa_and_present<ir::SelectOp>(op) &&
           Chooses(x, [&](Value it) { return OnlyHides(it); });
  }

 private:
  bool Varies(Value x) const { return dependent_.contains(x); }

  // Whether the sides alone choose between faint constants and such values.
  bool Chooses(Value x, llvm::function_ref<bool(Value)> is_such) {
    if (auto select = x.getDefiningOp<ir::SelectOp>()) {
      return !Varies(select.getCondition()) &&
             Chooses(select.getOnTrue(), is_such) &&
             Chooses(select.getOnFalse(), is_such);
    }
    return FillOf(x).value_or(0) < core::attention::kFaint || is_such(x);
  }

  Term Bound(Value x, bool of_magnitude) {
    auto& known = of_magnitude ? magnitudes_ : highests_;
    if (!known.contains(x)) {
      const Value bound = Derive(Term(emit_, x), of_magnitude);
      known[x] = bound;
    }
    return {emit_, known[x]};
  }

  Term Derive(const Term& x, bool of_magnitude) {
    if (Value(x) == input_) return x;
    if (!Varies(x)) return of_magnitude ? x.Apply(UnaryKind::kAbs) : x;
    Operation* op = Value(x).getDefiningOp();
    auto same = [&](int i) { return Bound(op->getOperand(i), of_magnitude); };
    auto magnitude = [&](int i) { return Bound(op->getOperand(i), true); };
    if (auto select = mlir::dyn_cast<ir::SelectOp>(op)) {
      const Term first = same(1);
      return Varies(select.getCondition())
                 ? AtLeast(first, same(2))
                 : Where({emit_, select.getCondition()}, first, same(2));
    }
    if (mlir::isa<ir::CastOp>(op) && ir::TypeOf(op->getOperand(0)).IsFloat()) {
      return same(0).Cast(x.type().getElement());
    }
    if (auto unary = mlir::dyn_cast<ir::UnaryOp>(op)) {
      const UnaryKind kind = unary.getKind();
      if (kind == UnaryKind::kNeg || kind == UnaryKind::kAbs) {
        return magnitude(0);
      }
      // The product keeps a NaN.
      if (kind == UnaryKind::kTanh || kind == UnaryKind::kSigmoid) {
        return magnitude(0) * 0 + 1.001;
      }
    }
    auto binary = mlir::dyn_cast<ir::BinaryOp>(op);
    if (!binary) return x.Like(HUGE_VAL);
    const BinaryKind kind = binary.getKind();
    const bool is_fixed = !Varies(binary.getRhs());
    const bool keeps_order =
        kind == BinaryKind::kAdd || kind == BinaryKind::kMax ||
        (!of_magnitude && (kind == BinaryKind::kMin ||
                           (kind == BinaryKind::kSub && is_fixed))) ||
        ((kind == BinaryKind::kMul || kind == BinaryKind::kDiv) &&
         FillOf(binary.getRhs()) > 0);
    const Term lhs = keeps_order ? same(0) : magnitude(0);
    if (keeps_order) return lhs.Apply(kind, same(1));
    if (kind == BinaryKind::kSub) return lhs + magnitude(1);
    if (kind == BinaryKind::kMin) return AtLeast(lhs, magnitude(1));
    if (kind == BinaryKind::kMul || (kind == BinaryKind::kDiv && is_fixed)) {
      return lhs.Apply(kind, magnitude(1));
    }
    return x.Like(HUGE_VAL);
  }

  ir::Emitter emit_;
  Value input_;
  llvm::DenseSet<Value> dependent_;
  llvm::DenseMap<Value, Value> highests_;
  llvm::DenseMap<Value, Value> magnitudes_;
};

}  // namespace

ArrayAttr ValueProgram(mlir::Location location, ArrayAttr stage) {
  ProgramDraft draft(location, stage);
  return WithoutMarkers(draft);
}

ArrayAttr GradientProgram(mlir::Location location, ArrayAttr stage,
                          llvm::ArrayRef<int> wanted) {
  ProgramDraft draft(location, stage);
  mlir::Block& block = draft.block();
  llvm::SmallVector<autodiff::Seed> sources = {{block.getArgument(0), nullptr}};
  for (int index : wanted)
    sources.push_back({block.getArgument(index), nullptr});
  const ir::TensorType type = ir::TypeOf(block.getArgument(0));
  const Value cotangent = draft.AddInput(type.getElement());

  ir::Emitter emit(block.getTerminator());
  ir::SymbolNamer namer(draft.function());
  autodiff::Pullback pullback(emit, namer, /*outer=*/nullptr);
  for (Operation& op : block.without_terminator()) pullback.Append(&op);
  llvm::SmallVector<Value> outputs =
      pullback.Run({{draft.outputs()[0], cotangent}}, sources);
  if (wanted.empty() && outputs[0] == cotangent) return nullptr;
  for (Value& output : outputs) {
    output = output ? emit.Cast(output, type.getElement()) : emit.Fill(type, 0);
  }
  block.getTerminator()->setOperands(outputs);
  return WithoutMarkers(draft);
}

Ceiling CeilingOf(mlir::Location location, ArrayAttr stage) {
  ProgramDraft marked(location, stage);
  // Then the program is its own ceiling, and the two share their code.
  if (Bounds(marked).OnlyHides(marked.outputs()[0])) {
    return {WithoutMarkers(marked), true};
  }
  ProgramDraft draft(location, WithoutMarkers(marked));
  const Value highest = Bounds(draft).Highest(draft.outputs()[0]);
  draft.block().getTerminator()->setOperand(0, highest);
  return {draft.Encode(), false};
}

}  // namespace lithe::attention
