#include "compiler/row_gradients/plain_forms.h"

#include "compiler/formulas/term.h"
#include "compiler/transforms/regions.h"
#include "dialects/lithe/queries.h"

namespace lithe::row_gradients {
namespace {

using ir::ShapeOf;
using mlir::Operation;
using mlir::Value;

bool IsArithmetic(mlir::Region& region, mlir::TypeRange results) {
  return llvm::equal(ir::Yielded(region).getTypes(), results) &&
         llvm::all_of(results, llvm::IsaPred<ir::TensorType>) &&
         llvm::all_of(region.front().without_terminator(), [](Operation& op) {
           return ir::CanRunAnywhere(&op) && (op.hasTrait<ir::Elementwise>() ||
                                              op.hasTrait<ir::Indexing>());
         });
}

bool IsInMap(Operation* op) {
  auto scan = mlir::dyn_cast<ir::ScanOp>(op->getParentOp());
  return scan && scan.getMap();
}

void SeparateKernelGradient(ir::ConvGradOp op) {
  if (!IsInMap(op) || op.getResult(0).use_empty()) return;
  op.getResult(1).replaceAllUsesWith(ir::Emitter(op).clone(*op)->getResult(1));
}

void BranchToSelect(ir::CondOp op) {
  if (!IsInMap(op) || !IsArithmetic(op.getThenRegion(), op.getResultTypes()) ||
      !IsArithmetic(op.getElseRegion(), op.getResultTypes())) {
    return;
  }
  const auto on_true = Unwrap(op.getThenRegion());
  const auto on_false = Unwrap(op.getElseRegion());
  ir::Emitter emit(op);
  for (auto [result, a, b] : llvm::zip(op.getResults(), on_true, on_false)) {
    result.replaceAllUsesWith(
        internal::Where({emit, op.getCondition()}, {emit, a}, b));
  }
  op.erase();
}

void WeighFromTheLeft(ir::MatmulOp op) {
  auto moved = ir::BeforeReshapes(op.getLhs()).getDefiningOp<ir::TransposeOp>();
  if (!moved || op.getType().Rank() != 2 || ShapeOf(op)[1] != 1) return;
  const ir::Size count = ShapeOf(op.getRhs())[0];
  if (moved.getPermutation().back() != 0 ||
      !llvm::is_sorted(moved.getPermutation().drop_back()) ||
      ShapeOf(moved).back() != count) {
    return;
  }
  ir::Emitter emit(op);
  const Value weights = emit.Reshape(op.getRhs(), {1, count});
  const Value slices = emit.Reshape(moved.getInput(), {count, ShapeOf(op)[0]});
  op.replaceAllUsesWith(
      emit.Reshape(emit.Matmul(weights, slices, op.getRounds()), ShapeOf(op)));
  op.erase();
}

// The one row of which all rows of `matrix` are copies, or null.
Value OnlyRow(Value matrix) {
  auto broadcast = ir::BeforeReshapes(matrix).getDefiningOp<ir::BroadcastOp>();
  if (!broadcast || ShapeOf(broadcast).empty()) return nullptr;
  const Value row = broadcast.getInput();
  const ir::Size width = ShapeOf(matrix)[1];
  return ShapeOf(broadcast).back() == width && ShapeOf(row).back() == width &&
                 ir::TypeOf(row).Count() == width
             ? row
             : nullptr;
}

// Below a mean over its steps, a row has one cotangent for all of them. Its
// weight's gradient is then one outer product, whose norm costs next to
// nothing.
void SumTermsFirst(ir::MatmulOp op) {
  auto moved = op.getLhs().getDefiningOp<ir::TransposeOp>();
  if (!moved || op.getType().Rank() != 2 || op.getRounds() ||
      !ir::SwapsLastTwo(moved.getPermutation())) {
    return;
  }
  Value sides[] = {moved.getInput(), op.getRhs()};
  const ir::Size terms = ShapeOf(op.getRhs())[0];
  const int repeated = OnlyRow(sides[0]) ? 0 : 1;
  const Value only = OnlyRow(sides[repeated]);
  if (!only || terms == 1) return;
  ir::Emitter emit(op);
  internal::Term row(emit, emit.Reshape(only, {1, ShapeOf(only).back()}));
  // The mean of no steps has an infinite cotangent, which is in no term.
  if (ir::ProveAtMost(1, terms) != ir::Truth::kTrue) {
    row = Where(internal::Term(emit, emit.SizeValue(terms)) > 0, row, 0);
  }
  sides[repeated] = row;
  sides[1 - repeated] =
      emit.Reduce(ir::Reduction::kSum, sides[1 - repeated], {0});
  op->setOperands({emit.Reshape(sides[0], {ShapeOf(op)[0], 1}), sides[1]});
}

}  // namespace

void UsePlainForms(Operation* root) {
  root->walk([](Operation* op) {
    if (auto cond = mlir::dyn_cast<ir::CondOp>(op)) return BranchToSelect(cond);
    if (auto conv = mlir::dyn_cast<ir::ConvGradOp>(op)) {
      return SeparateKernelGradient(conv);
    }
    if (auto product = mlir::dyn_cast<ir::MatmulOp>(op)) {
      if (IsInMap(op)) SumTermsFirst(product);
      if (!op->getParentOfType<ir::Loop>()) WeighFromTheLeft(product);
    }
  });
}

}  // namespace lithe::row_gradients
