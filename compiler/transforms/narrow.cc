// Computes only the rows that are read: the one token that a classifier takes
// of a Transformer's last layer, or the tokens whose loss is not ignored.
//
// Expects: simplified, attention raised, and maps not yet batched.
// Ensures: the same results, failures of checks and gradients, but for the
// order of sums, and that a row which nothing reads no longer turns an infinite
// value into a NaN gradient.

#include "compiler/passes.h"
#include "compiler/transforms/narrowing.h"
#include "dialects/lithe/queries.h"

namespace lithe {
namespace {

using ir::ShapeOf;
using ir::Size;
using mlir::Value;

void NarrowToSlice(ir::SliceOp slice, simplify::Rewriter& rewriter) {
  const auto axis = static_cast<int>(slice.getAxis());
  const Size all = ShapeOf(slice.getInput())[axis];
  const Size count = ShapeOf(slice)[axis];
  // A longer slice would not repay the copies of what it reads.
  constexpr int64_t kFewOfUnknown = 16;
  if (!ir::IsSurelyAtMost(2 * count, all) &&
      (all.IsStatic() || !ir::IsSurelyAtMost(count, kFewOfUnknown))) {
    return;
  }
  Narrowing::Choice choice = {all, count};
  if (slice.getStep() == 1) choice.start = slice.getStart();
  Narrowing narrowing(slice.getInputMutable(), {axis}, choice, rewriter);
  if (narrowing.TermsOfARow() == 0) return;
  narrowing.Apply([&](Value value, int along) {
    return rewriter.Slice(value, along, slice.getStart(), count,
                          slice.getStep());
  });
  slice.replaceAllUsesWith(slice.getInput());
  slice.erase();
}

Value GatherAlong(ir::Emitter& emit, Value value, int axis, Value indices) {
  auto order = llvm::to_vector(llvm::seq<int64_t>(ir::TypeOf(value).Rank()));
  std::swap(order[0], order[axis]);
  return emit.Transpose(emit.Gather(emit.Transpose(value, order), indices),
                        order);
}

// For a select between a number for each row and a constant.
void NarrowToSelected(ir::SelectOp select, const Size& count,
                      simplify::Rewriter& rewriter) {
  const bool keeps_true = rewriter.FillValue(select.getOnFalse()) != nullptr;
  const ir::TensorType type = select.getType();
  if (!type.IsFloat() || type.Rank() == 0 ||
      (!keeps_true && !rewriter.FillValue(select.getOnTrue()))) {
    return;
  }
  mlir::OpOperand& use =
      keeps_true ? select.getOnTrueMutable() : select.getOnFalseMutable();
  const Size all = type.Count();
  // Trailing dims of 1 are those of a row, as after a sum along it.
  int axes = type.Rank();
  while (axes > 1 && type.getShape()[axes - 1] == 1) --axes;
  Narrowing narrowing(use, {0, axes}, {all, count}, rewriter);
  // Where every row is selected, the copies then cost about a hundredth.
  constexpr int64_t kTermsForACopy = 1024;
  if (all == 1 ||
      !ir::IsSurelyAtMost(kTermsForACopy * narrowing.CopiesOfARow() + 1,
                          narrowing.TermsOfARow())) {
    return;
  }
  ir::Emitter emit(select);
  Value flags = emit.Reshape(select.getCondition(), {all});
  if (!keeps_true) flags = emit.Unary(ir::UnaryKind::kNot, flags);
  const Value rows = IndicesOfTrue(emit, flags, count);
  narrowing.Apply([&](Value value, int axis) {
    return GatherAlong(rewriter, value, axis, rows);
  });
  // Unlike a scatter, a gather tells autodiff which rows are chosen after it.
  // The others get the next selected one, which the select hides.
  const Value places = emit.Cumsum(emit.Cast(flags, emit.getI64Type()), 0,
                                   /*exclusive=*/true, /*reverse=*/false);
  const Value few =
      emit.Unslice(emit.Reshape(use.get(), {count}), 0, 0, count + 1);
  use.set(emit.Reshape(emit.Gather(few, places), type.getShape()));
}

struct NarrowPass : NamedPass<NarrowPass> {
  static constexpr char kName[] = "lithe-narrow";
  static constexpr char kSummary[] = "Computes only the rows that are read";

  void runOnOperation() override {
    mlir::func::FuncOp function = getOperation();
    simplify::Rewriter rewriter(function);
    // In a map or a loop, a size that depends on data would cost more.
    ir::SymbolNamer names(function);
    for (ir::SelectOp select :
         llvm::to_vector(function.front().getOps<ir::SelectOp>())) {
      NarrowToSelected(select, names.Fresh("read_rows"), rewriter);
    }
    llvm::SmallVector<ir::SliceOp> slices;
    function.walk([&](ir::SliceOp slice) { slices.push_back(slice); });
    for (ir::SliceOp slice : llvm::reverse(slices)) {
      if (!rewriter.IsPinned(slice)) NarrowToSlice(slice, rewriter);
    }
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> CreateNarrowPass() {
  return std::make_unique<NarrowPass>();
}

}  // namespace lithe
