// Runs the backward pass below a segment maximum on the rows that won.
//
// Expects: gradients expanded and simplified.
// Ensures: where the gradient of a segment maximum or minimum feeds a product,
// its rows that are all zero are left out of that product, and of the products,
// column sums and elementwise ops that follow.
//
// Each segment has one winner for each column, so in long segments most rows
// get no gradient. A row that is left out no longer turns an infinite weight or
// input into NaN.

#include "compiler/passes.h"
#include "compiler/transforms/narrowing.h"
#include "dialects/lithe/emitter.h"
#include "dialects/lithe/properties.h"
#include "dialects/lithe/queries.h"
#include "dialects/lithe/symbols.h"

namespace lithe {
namespace {

using ir::Reduction;
using ir::Size;
using mlir::Operation;
using mlir::Value;

// Whether `mask` marks the elements that equal their segment's extreme.
bool MarksWinners(Value mask) {
  auto compare = mask.getDefiningOp<ir::CompareOp>();
  if (!compare || compare.getPredicate() != ir::Predicate::kEq) return false;
  return llvm::any_of(compare.getOperands(), [](Value operand) {
    auto gather = operand.getDefiningOp<ir::GatherOp>();
    auto reduce = gather
                      ? gather.getInput().getDefiningOp<ir::SegmentReduceOp>()
                      : nullptr;
    return reduce && reduce.getKind() != Reduction::kSum;
  });
}

// Whether the result is zero wherever the operands that `is_zero` picks are.
bool KeepsZeros(Operation* op, llvm::function_ref<bool(Value)> is_zero) {
  auto zero = [&](Value value) { return is_zero(value) || ir::IsZeros(value); };
  if (llvm::none_of(op->getOperands(), is_zero)) return false;
  if (auto select = mlir::dyn_cast<ir::SelectOp>(op)) {
    return zero(select.getOnTrue()) && zero(select.getOnFalse());
  }
  auto binary = mlir::dyn_cast<ir::BinaryOp>(op);
  return binary && (binary.getKind() == ir::BinaryKind::kMul ||
                    (binary.getKind() == ir::BinaryKind::kAdd &&
                     zero(binary.getLhs()) && zero(binary.getRhs())));
}

// The rows of one matrix that are not all zero, and all that follows from them.
class LiveRows {
 public:
  LiveRows(Value matrix, const Size& count) : emit_(matrix.getDefiningOp()) {
    emit_.setInsertionPointAfterValue(matrix);
    Size total = ir::ShapeOf(matrix).front();
    Value nonzero =
        emit_.Compare(ir::Predicate::kNe, matrix, emit_.FillLike(matrix, 0));
    Value live =
        emit_.Reshape(emit_.Reduce(Reduction::kMax, nonzero, {1}), {total});
    rows_ = IndicesOfTrue(emit_, live, count);
    compact_[matrix] = emit_.Gather(matrix, rows_);
  }

  void RewriteWhatFollows() {
    for (Operation& op : llvm::make_early_inc_range(llvm::make_range(
             emit_.getInsertionPoint(), emit_.getInsertionBlock()->end()))) {
      if (op.getNumResults() != 1) continue;
      emit_.setInsertionPoint(&op);
      emit_.setLoc(op.getLoc());
      if (Value value = Rewrite(&op)) op.getResult(0).replaceAllUsesWith(value);
    }
  }

 private:
  // Elementwise work that made `value` is done again on the live rows alone.
  Value RowsOf(Value value, int depth = 3) {
    if (Value compact = compact_.lookup(value)) return compact;
    Operation* op = value.getDefiningOp();
    const bool is_mask = ir::Is<ir::Elementwise>(op) &&
                         ir::TypeOf(value).getElement().isInteger(1);
    const bool cheap = is_mask || mlir::isa_and_present<ir::FillOp>(op);
    return cheap && depth > 0 ? OnLiveRows(op, depth - 1)
                              : emit_.Gather(value, rows_);
  }

  Value OnLiveRows(Operation* op, int depth = 3) {
    mlir::IRMapping operands;
    for (Value operand : op->getOperands()) {
      operands.map(operand, RowsOf(operand, depth));
    }
    Value result = emit_.clone(*op, operands)->getResult(0);
    result.setType(ir::TypeOf(result).WithDim(0, ir::ShapeOf(rows_).front()));
    return result;
  }

  // The whole matrix, which simplification removes if nothing else needs it.
  Value Expand(Value compact, Operation* replaced) {
    Value whole = emit_.Scatter(Reduction::kSum,
                                emit_.FillLike(replaced->getResult(0), 0),
                                rows_, compact);
    compact_[whole] = compact;
    return whole;
  }

  Value Rewrite(Operation* op) {
    auto is_compact = [&](Value value) { return compact_.contains(value); };
    if (KeepsZeros(op, is_compact)) return Expand(OnLiveRows(op), op);
    if (auto reduce = mlir::dyn_cast<ir::ReduceOp>(op)) {
      if (!is_compact(reduce.getInput()) ||
          reduce.getKind() != Reduction::kSum ||
          reduce.getAxes().front() != 0) {
        return {};
      }
      return emit_.Reduce(Reduction::kSum, RowsOf(reduce.getInput()),
                          reduce.getAxes());
    }
    auto matmul = mlir::dyn_cast<ir::MatmulOp>(op);
    if (!matmul) return {};
    if (is_compact(matmul.getLhs())) {
      return Expand(emit_.Matmul(RowsOf(matmul.getLhs()), matmul.getRhs(),
                                 matmul.getRounds()),
                    op);
    }
    auto transpose = matmul.getLhs().getDefiningOp<ir::TransposeOp>();
    if (!transpose ||
        transpose.getPermutation() != llvm::ArrayRef<int64_t>{1, 0} ||
        (!is_compact(transpose.getInput()) && !is_compact(matmul.getRhs()))) {
      return {};
    }
    Value lhs = emit_.TransposeMatrices(RowsOf(transpose.getInput()));
    return emit_.Matmul(lhs, RowsOf(matmul.getRhs()), matmul.getRounds());
  }

  ir::Emitter emit_;
  Value rows_;
  llvm::DenseMap<Value, Value> compact_;
};

struct SkipZeroRowsPass : NamedPass<SkipZeroRowsPass> {
  static constexpr char kName[] = "lithe-skip-zero-rows";
  static constexpr char kSummary[] =
      "Differentiates only the rows that won a maximum";

  void runOnOperation() override {
    llvm::DenseSet<Value> mostly_zero;
    llvm::SmallVector<Value> matrices;
    getOperation().walk([&](Operation* op) {
      auto select = mlir::dyn_cast<ir::SelectOp>(op);
      bool starts = select && select.getType().Rank() == 2 &&
                    ir::IsZeros(select.getOnFalse()) &&
                    MarksWinners(select.getCondition());
      if (!starts &&
          !KeepsZeros(op, [&](Value it) { return mostly_zero.contains(it); })) {
        return;
      }
      mostly_zero.insert(op->getResult(0));
      if (llvm::any_of(op->getUsers(), llvm::IsaPred<ir::MatmulOp>)) {
        matrices.push_back(op->getResult(0));
      }
    });
    if (matrices.empty()) return;
    ir::SymbolNamer names(getOperation());
    for (Value matrix : matrices) {
      // An earlier matrix may have taken this one's place.
      if (matrix.use_empty()) continue;
      LiveRows(matrix, names.Fresh("live_rows")).RewriteWhatFollows();
    }
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> CreateSkipZeroRowsPass() {
  return std::make_unique<SkipZeroRowsPass>();
}

}  // namespace lithe
