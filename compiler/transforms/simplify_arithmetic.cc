// Rules for ops that compute. None changes where a NaN or an infinity appears.

#include "compiler/transforms/simplify.h"
#include "dialects/lithe/queries.h"

namespace lithe::simplify {
namespace {

using ir::BinaryKind;
using ir::ShapeOf;
using ir::Size;
using ir::TypeOf;
using mlir::dyn_cast;
using mlir::isa;
using mlir::Operation;
using mlir::Value;

bool IsAdd(Operation* op) { return ir::IsBinary(op, BinaryKind::kAdd); }

// The identities of `x kind y` for a constant `y`.
Value WithConstant(BinaryKind kind, Value x, Value y, Rewriter& rewriter) {
  const bool zero = rewriter.IsFill(y, 0);
  const bool one = rewriter.IsFill(y, 1);
  switch (kind) {
    case BinaryKind::kAdd:
    case BinaryKind::kSub:
      return zero ? x : nullptr;
    case BinaryKind::kMul:
    case BinaryKind::kAnd:
      if (zero && !TypeOf(x).IsFloat()) return y;
      return one ? x : nullptr;
    case BinaryKind::kDiv:
    case BinaryKind::kFloorDiv:
      return one ? x : nullptr;
    case BinaryKind::kPow:
      if (rewriter.IsFill(y, 2)) return rewriter.Mul(x, x);
      return one ? x : nullptr;
    case BinaryKind::kOr:
      return zero ? x : one ? y : nullptr;
    default:
      return nullptr;
  }
}

// The terms of a tree of sums that nothing else uses, from left to right.
llvm::SmallVector<Value> TermsOf(ir::BinaryOp sum, const Rewriter& rewriter) {
  llvm::SmallVector<Value> terms;
  llvm::SmallVector<Value> pending = {sum.getRhs(), sum.getLhs()};
  while (!pending.empty()) {
    const Value value = pending.pop_back_val();
    auto inner = rewriter.SoleProducer<ir::BinaryOp>(value);
    if (IsAdd(inner)) {
      pending.append({inner.getRhs(), inner.getLhs()});
    } else {
      terms.push_back(value);
    }
  }
  return terms;
}

// The gradient of a split is a sum of unslices, which is a concat.
Value ConcatOfTiles(ir::BinaryOp sum, Rewriter& rewriter) {
  Operation* user = sum->hasOneUse() ? *sum->user_begin() : nullptr;
  if (IsAdd(user) && user->getBlock() == sum->getBlock()) return nullptr;
  llvm::SmallVector<Value> terms = TermsOf(sum, rewriter);
  // The term that starts at each place of each axis.
  llvm::DenseMap<std::pair<int, mlir::Attribute>, int> starts;
  for (auto [i, term] : llvm::enumerate(terms)) {
    auto tile = rewriter.Producer<ir::UnsliceOp>(term);
    if (tile && tile.getStep() == 1) {
      starts.try_emplace({tile.getAxis(), tile.getStartAttr()}, i);
    }
  }
  if (starts.size() < 2) return nullptr;
  for (auto [axis, dim] : llvm::enumerate(ShapeOf(sum))) {
    llvm::SmallVector<int> used;
    llvm::SmallVector<Value> tiles;
    Size end = 0;
    while (end != dim) {
      auto next = starts.find({axis, ir::SizeAttr::get(sum.getContext(), end)});
      if (next == starts.end()) break;
      used.push_back(next->second);
      tiles.push_back(terms[used.back()].getDefiningOp()->getOperand(0));
      starts.erase(next);
      end = end + ShapeOf(tiles.back())[axis];
    }
    if (end != dim || tiles.size() < 2) continue;
    for (int i : used) terms[i] = nullptr;
    terms[used.front()] = rewriter.Concat(tiles, axis);
    Value total;
    for (Value term : terms) {
      if (term) total = total ? rewriter.Add(total, term) : term;
    }
    return total;
  }
  return nullptr;
}

// Whether `value` is a loop's state, perhaps already added to on this trip.
bool IsAccumulator(Value value, const Rewriter& rewriter) {
  if (!isa<ir::Loop>(value.getParentBlock()->getParentOp())) {
    return false;
  }
  return isa<mlir::BlockArgument>(value) ||
         rewriter.Producer<ir::ScatterOp>(value);
}

// Adds a few rows to `x` without touching the others.
Value AddSparse(Value x, Value sparse, Rewriter& rewriter) {
  auto scatter = rewriter.SoleProducer<ir::ScatterOp>(sparse);
  if (scatter && scatter.getKind() == ir::Reduction::kSum &&
      rewriter.IsFill(scatter.getBase(), 0)) {
    return rewriter.Scatter(ir::Reduction::kSum, x, scatter.getIndices(),
                            scatter.getUpdates());
  }
  auto row = rewriter.SoleProducer<ir::UnsliceOp>(sparse);
  if (row && row.getAxis() == 0 && ShapeOf(row.getInput())[0] == 1 &&
      IsAccumulator(x, rewriter)) {
    const Value index =
        rewriter.Reshape(rewriter.SizeValue(row.getStart()), Size(1));
    return rewriter.Scatter(ir::Reduction::kSum, x, index, row.getInput());
  }
  return nullptr;
}

Value SimplifyBinary(ir::BinaryOp op, Rewriter& rewriter) {
  const BinaryKind kind = op.getKind();
  const Value lhs = op.getLhs();
  const Value rhs = op.getRhs();
  if (Value same = WithConstant(kind, lhs, rhs, rewriter)) return same;
  if (kind == BinaryKind::kAdd || kind == BinaryKind::kMul ||
      kind == BinaryKind::kAnd || kind == BinaryKind::kOr) {
    if (Value same = WithConstant(kind, rhs, lhs, rewriter)) return same;
  }
  if (kind != BinaryKind::kAdd) return nullptr;
  if (Value concat = ConcatOfTiles(op, rewriter)) return concat;
  if (Value scatter = AddSparse(lhs, rhs, rewriter)) return scatter;
  return AddSparse(rhs, lhs, rewriter);
}

// Computes on the small operands, and broadcasts the result instead.
Value BeforeBroadcast(Operation* op, Rewriter& rewriter) {
  std::optional<llvm::ArrayRef<Size>> shape;
  for (Value operand : op->getOperands()) {
    if (rewriter.FillValue(operand)) continue;
    auto broadcast = rewriter.Producer<ir::BroadcastOp>(operand);
    if (!broadcast || (shape && *shape != ShapeOf(broadcast.getInput()))) {
      return nullptr;
    }
    shape = ShapeOf(broadcast.getInput());
  }
  if (!shape) return nullptr;
  llvm::SmallVector<Value, 3> operands;
  for (Value operand : op->getOperands()) {
    const mlir::TypedAttr element = rewriter.FillValue(operand);
    operands.push_back(
        element ? rewriter.FillWith(TypeOf(operand).WithShape(*shape), element)
                : operand.getDefiningOp()->getOperand(0));
  }
  Operation* small = rewriter.clone(*op);
  small->setOperands(operands);
  Value result = small->getResult(0);
  result.setType(TypeOf(result).WithShape(*shape));
  return rewriter.Broadcast(result, ShapeOf(op->getResult(0)));
}

// Whether the result is a `matrix` of copies of the input's rows.
bool RepeatsRows(ir::BroadcastOp op, llvm::ArrayRef<Size> matrix) {
  const llvm::ArrayRef<Size> from = ShapeOf(op.getInput()), to = ShapeOf(op);
  return from != to && from.back() == matrix[1] && to.back() == matrix[1] &&
         ir::Product(to.drop_back()) == matrix[0];
}

// Multiplies each distinct row of a matrix once, and repeats the results. Such
// rows come from a first state of zeros, and from the gradient of a mean.
Value OfRepeatedRows(ir::MatmulOp op, Rewriter& rewriter) {
  // A row that is repeated no times must not reach the other's gradient.
  if (rewriter.BeforeAutodiff()) return nullptr;
  if (op.getType().Rank() != 2 || ShapeOf(op)[0] == 1) return nullptr;
  const Value lhs = op.getLhs();
  const Size terms = ShapeOf(lhs)[1], columns = ShapeOf(op)[1];
  const auto times_rhs = [&](Value rows) {
    Operation* small = rewriter.clone(*op);
    small->setOperand(0, rows);
    small->getResult(0).setType(op.getType().WithDim(0, ShapeOf(rows)[0]));
    return small->getResult(0);
  };
  if (rewriter.IsFill(lhs, 0)) {
    return rewriter.Broadcast(
        times_rhs(rewriter.Fill(TypeOf(lhs).WithDim(0, 1), 0)), ShapeOf(op));
  }
  auto reshape = rewriter.Producer<ir::ReshapeOp>(lhs);
  auto broadcast =
      rewriter.Producer<ir::BroadcastOp>(reshape ? reshape.getInput() : lhs);
  if (!broadcast || !RepeatsRows(broadcast, ShapeOf(lhs))) return nullptr;
  ir::Shape from(ShapeOf(broadcast.getInput())), to(ShapeOf(broadcast));
  const Value distinct = times_rhs(
      rewriter.Reshape(broadcast.getInput(),
                       {ir::Product(llvm::ArrayRef(from).drop_back()), terms}));
  from.back() = to.back() = columns;
  return rewriter.Reshape(
      rewriter.Broadcast(rewriter.Reshape(distinct, from), to), ShapeOf(op));
}

Value Identity(Operation* op, Rewriter& rewriter) {
  if (auto binary = dyn_cast<ir::BinaryOp>(op)) {
    return SimplifyBinary(binary, rewriter);
  }
  if (auto unary = dyn_cast<ir::UnaryOp>(op)) {
    auto inner = rewriter.Producer<ir::UnaryOp>(unary.getInput());
    const ir::UnaryKind kind = unary.getKind();
    if (inner && inner.getKind() == kind &&
        (kind == ir::UnaryKind::kNeg || kind == ir::UnaryKind::kNot)) {
      return inner.getInput();
    }
  } else if (auto select = dyn_cast<ir::SelectOp>(op)) {
    if (rewriter.IsFill(select.getCondition(), 0)) return select.getOnFalse();
    if (rewriter.IsFill(select.getCondition(), 1) ||
        select.getOnTrue() == select.getOnFalse()) {
      return select.getOnTrue();
    }
  } else if (auto attention = dyn_cast<ir::AttentionOp>(op)) {
    if (attention.getAllowed() && rewriter.IsFill(attention.getAllowed(), 1)) {
      auto unmasked = mlir::cast<ir::AttentionOp>(rewriter.clone(*op));
      unmasked.getAllowedMutable().clear();
      return unmasked;
    }
  } else if (op->hasTrait<ir::TypeDecides>()) {
    const Value input = op->getOperand(0);
    if (input.getType() == op->getResult(0).getType()) return input;
  }
  return nullptr;
}

}  // namespace

Value SimplifyArithmetic(Operation* op, Rewriter& rewriter) {
  if (Value same = Identity(op, rewriter)) return same;
  if (auto product = dyn_cast<ir::MatmulOp>(op)) {
    return OfRepeatedRows(product, rewriter);
  }
  return op->hasTrait<ir::Elementwise>() ? BeforeBroadcast(op, rewriter)
                                         : nullptr;
}

}  // namespace lithe::simplify
