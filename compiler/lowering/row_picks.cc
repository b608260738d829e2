#include "compiler/lowering/row_picks.h"

#include "compiler/formulas/term.h"
#include "dialects/lithe/properties.h"
#include "dialects/lithe/queries.h"

namespace lithe::lowering {
namespace {

using internal::Term;
using ir::BinaryKind;
using ir::Predicate;
using ir::ShapeOf;
using ir::Size;
using ir::TypeOf;
using mlir::Operation;
using mlir::Value;

// The same integers in the same order, before reshapes and widening.
Value Source(Value value) {
  while (true) {
    value = ir::BeforeReshapes(value);
    Operation* op = value.getDefiningOp();
    if (!mlir::isa_and_present<ir::CheckSizesOp>(op) &&
        !(mlir::isa_and_present<ir::CastOp>(op) &&
          TypeOf(op->getOperand(0)).getElement().isInteger(32) &&
          TypeOf(value).getElement().isInteger(64))) {
      return value;
    }
    value = op->getOperand(0);
  }
}

bool IsFill(Value value, int64_t number) {
  auto fill = Source(value).getDefiningOp<ir::FillOp>();
  auto integer = fill ? mlir::dyn_cast<mlir::IntegerAttr>(fill.getValue())
                      : mlir::IntegerAttr();
  return integer && integer.getInt() == number;
}

bool Compares(Value test, Predicate predicate, Value value, int64_t number) {
  auto compare = test.getDefiningOp<ir::CompareOp>();
  return compare && compare.getPredicate() == predicate &&
         Source(compare.getLhs()) == Source(value) &&
         IsFill(compare.getRhs(), number);
}

// Whether the elements are 0, 1, 2...
bool CountsUp(Value value) {
  value = Source(value);
  if (auto check = value.getDefiningOp<ir::CheckOp>()) {
    return CountsUp(check.getInput());
  }
  // As an index that may count from the end.
  if (auto select = value.getDefiningOp<ir::SelectOp>()) {
    Value test = select.getCondition();
    if (ir::IsBinary(test.getDefiningOp(), BinaryKind::kAnd)) {
      test = test.getDefiningOp()->getOperand(0);
    }
    return Compares(test, Predicate::kLt, select.getOnFalse(), 0) &&
           CountsUp(select.getOnFalse());
  }
  auto iota = value.getDefiningOp<ir::IotaOp>();
  return iota && ShapeOf(iota)[iota.getAxis()] == TypeOf(iota).Count();
}

bool IsCheckedBelow(Value value, int64_t limit) {
  auto check = Source(value).getDefiningOp<ir::CheckOp>();
  Operation* both = check ? check.getOk().getDefiningOp() : nullptr;
  return ir::IsBinary(both, BinaryKind::kAnd) &&
         Compares(both->getOperand(0), Predicate::kGe, check.getInput(), 0) &&
         Compares(both->getOperand(1), Predicate::kLt, check.getInput(), limit);
}

// The column of each row, if `indices` are `row * columns + column`.
Value PickedColumns(Value indices, int64_t columns) {
  Operation* sum = Source(indices).getDefiningOp();
  if (!ir::IsBinary(sum, BinaryKind::kAdd)) return nullptr;
  Operation* starts = Source(sum->getOperand(0)).getDefiningOp();
  const bool picks = ir::IsBinary(starts, BinaryKind::kMul) &&
                     CountsUp(starts->getOperand(0)) &&
                     IsFill(starts->getOperand(1), columns) &&
                     IsCheckedBelow(sum->getOperand(1), columns);
  return picks ? sum->getOperand(1) : Value();
}

bool IsComputed(Value value) {
  while (auto slice = value.getDefiningOp<ir::SliceOp>()) {
    value = ir::BeforeReshapes(slice.getInput());
  }
  Operation* op = value.getDefiningOp();
  return ir::Is<ir::Elementwise>(op) ||
         mlir::isa_and_present<ir::MatmulOp, ir::FillOp>(op);
}

}  // namespace

void ComparePickedColumns(Operation* op, int64_t columns) {
  auto scatter = mlir::dyn_cast<ir::ScatterOp>(op);
  if (scatter ? scatter.getKind() != ir::Reduction::kSum
              : !mlir::isa<ir::GatherOp>(op)) {
    return;
  }
  const Value flat = op->getOperand(0);
  const Value source = ir::BeforeReshapes(flat);
  const Size rows = ShapeOf(op->getOperand(1)).front();
  if (!TypeOf(flat).IsFloat() || ShapeOf(flat).front() != rows * columns ||
      TypeOf(flat).Count() != rows * columns || !IsComputed(source)) {
    return;
  }
  const Value picked = PickedColumns(op->getOperand(1), columns);
  if (!picked) return;

  ir::Emitter emit(op);
  const ir::Shape shape = {rows, columns};
  auto fill = source.getDefiningOp<ir::FillOp>();
  const Term matrix(
      emit, fill ? ir::FillOp::create(emit, fill.getType().WithShape(shape),
                                      fill.getValue())
                 : emit.Reshape(source, shape));
  const Term is_picked =
      internal::Iota(emit, shape, 1)
          .Equals(Term(emit, picked).ToInt64().Reshape({rows, 1}));
  Value value;
  if (scatter) {
    const Term updates = Term(emit, scatter.getUpdates()).Reshape({rows, 1});
    value = Where(is_picked, matrix + updates, matrix);
  } else {
    value = emit.Reduce(ir::Reduction::kSum, Where(is_picked, matrix, 0), {1});
  }
  for (Operation* user : llvm::make_early_inc_range(op->getUsers())) {
    if (mlir::isa<ir::ReshapeOp>(user)) user->setOperand(0, value);
  }
  const Value result = op->getResult(0);
  if (!result.use_empty()) {
    op->replaceAllUsesWith(
        mlir::ValueRange(emit.Reshape(value, ShapeOf(result))));
  }
  op->erase();
}

}  // namespace lithe::lowering
