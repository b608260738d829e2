// Computes the norms and the weighted sums of the gradients of a map's rows
// without those gradients.
//
// Expects: gradients expanded and simplified; maps and composite ops still
// whole. Batching must follow at once, as it alone keeps apart the rows that
// are marked so.
// Ensures: a large value that is made from small factors, and of which only
// sums of squares and sums over the rows are used, is not stored for all rows.
// Sums are reassociated, so one that is not finite may be NaN in place of an
// infinity, or the other way round.

#include "compiler/passes.h"
#include "compiler/row_gradients/plain_forms.h"
#include "compiler/row_gradients/squares.h"
#include "compiler/row_gradients/sums.h"
#include "compiler/transforms/simplify.h"
#include "dialects/lithe/queries.h"

namespace lithe::row_gradients {
namespace {

using ir::ShapeOf;
using mlir::Operation;
using mlir::Value;

// Each result is an f64 for each row: `[rows]` if stacked, and else a scalar.
class Norms {
 public:
  Norms(const Unstored& unstored, Wholes& wholes)
      : unstored_(unstored), wholes_(wholes) {}

  Value Of(Operation* op) {
    ir::Emitter emit(op);
    const bool stacked = unstored_.IsStacked(op);
    const ir::TensorType type = ir::TypeOf(op->getResult(0));
    const Term each =
        Add(emit, op->getOperand(0), mlir::isa<ir::MatmulOp>(op), stacked);
    return each.SumTo(type.getShape().take_front(each.shape().size()))
        .Cast(type.getElement())
        .Reshape(type.getShape());
  }

 private:
  // The sum of a row's elements, or of their `squares`.
  Term Add(ir::Emitter& emit, Value value, bool squares, bool stacked) {
    if (!unstored_.Contains(value)) return Plain(emit, value, squares, stacked);
    Operation* op = value.getDefiningOp();
    if (op == unstored_.map()) {
      return wholes_.Of(emit, Add(wholes_.inside(), unstored_.Yielded(value),
                                  squares, false));
    }
    if (const std::optional<Scaling> scaling = unstored_.AsScaling(op)) {
      Term factor = unstored_.OfEachRow(emit, scaling->factor, stacked)
                        .Cast(emit.getF64Type());
      if (squares) factor = factor * factor;
      const Term sum = Add(emit, scaling->x, squares, stacked);
      return scaling->divides ? sum / factor : sum * factor;
    }
    if (ir::IsBinary(op, ir::BinaryKind::kMul)) {
      return Add(emit, op->getOperand(0), true, stacked);
    }
    if (auto select = mlir::dyn_cast<ir::SelectOp>(op)) {
      const Term on_true = Add(emit, select.getOnTrue(), squares, stacked);
      const Term on_false = Add(emit, select.getOnFalse(), squares, stacked);
      return Where(unstored_.OfEachRow(emit, select.getCondition(), stacked),
                   on_true, on_false);
    }
    if (squares && !Rearranges(op) && !mlir::isa<ir::UnaryOp, ir::CastOp>(op)) {
      return {emit, FromFactors(value)};
    }
    Term sum = Add(emit, op->getOperand(0), squares, stacked);
    for (Value operand : op->getOperands().drop_front()) {
      sum = sum + Add(emit, operand, squares, stacked);
    }
    return sum;
  }

  static Term Plain(ir::Emitter& emit, Value value, bool squares,
                    bool stacked) {
    const auto rows = ShapeOf(value).take_front(stacked ? 1 : 0);
    if (ir::IsZeros(value)) {
      return {emit, emit.Fill(ir::TensorType::get(rows, emit.getF64Type()), 0)};
    }
    const Term x = Term(emit, value).Cast(emit.getF64Type());
    const ir::Shape ones(x.shape().size() - rows.size(), 1);
    return (squares ? x * x : x)
        .SumTo(internal::Join(rows, ones))
        .Reshape(rows);
  }

  Value FromFactors(Value value) {
    Value& squares = known_[value];
    if (!squares) {
      ir::Emitter emit(value.getDefiningOp());
      squares = SquaresFromFactors(emit, value, unstored_);
    }
    return squares;
  }

  const Unstored& unstored_;
  Wholes& wholes_;
  llvm::DenseMap<Value, Value> known_;
};

// Returns whether the map was replaced.
bool Fold(ir::ScanOp map, IsBound outside, ir::SymbolNamer& namer) {
  const Unstored unstored(map, outside);
  if (unstored.norms().empty() && unstored.sums().empty()) return false;
  Wholes wholes(map, outside, namer);
  Norms norms(unstored, wholes);
  for (Operation* op : unstored.norms()) {
    op->getResult(0).replaceAllUsesWith(norms.Of(op));
  }
  for (Operation* op : unstored.sums()) {
    op->getResult(0).replaceAllUsesWith(SumFromFactors(op, unstored, wholes));
  }
  wholes.Commit();
  return true;
}

struct FoldRowGradientsPass : NamedPass<FoldRowGradientsPass> {
  static constexpr char kName[] = "lithe-fold-row-gradients";
  static constexpr char kSummary[] =
      "Takes norms and sums of the gradients of rows from their factors";

  // One map at a time, inner ones first: the sums of one may be the sources of
  // the map around it, once what they replace is gone.
  void runOnOperation() override {
    UsePlainForms(getOperation());
    RemoveDeadCode(getOperation());
    ir::SymbolNamer namer(getOperation());
    for (bool folded = true; folded;) {
      folded = false;
      WalkInScope(getOperation(), [&](Operation* op, IsBound outside) {
        auto map = mlir::dyn_cast<ir::ScanOp>(op);
        if (folded || !map || !map.getMap()) return;
        folded = Fold(map, outside, namer);
      });
      if (folded) RemoveDeadCode(getOperation());
    }
  }
};

}  // namespace
}  // namespace lithe::row_gradients

std::unique_ptr<mlir::Pass> lithe::CreateFoldRowGradientsPass() {
  return std::make_unique<row_gradients::FoldRowGradientsPass>();
}
