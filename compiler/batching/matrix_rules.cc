// Batching rules for products, factorisations and Fourier transforms.

#include "compiler/batching/rule.h"

namespace lithe::batching {
namespace {

using internal::Join;
using internal::MoveAxes;
using ir::Shape;
using ir::ShapeOf;
using ir::Size;
using mlir::Operation;
using mlir::Value;

// Gives `apply` the lines on `axis` of all rows' matrices, stacked as the rows
// of `[batch..., lines, width]`, and sets `result` from what it returns. Only
// that axis may vary.
void OnAllLines(Batcher& b, Value matrices, int axis, Value result,
                llvm::function_ref<Value(Value)> apply) {
  ir::Emitter& emit = b.emit();
  const Dims shape = ShapeOf(matrices);
  const int batch = static_cast<int>(shape.size()) - 2;
  Shape dims = Join({b.rows().Items(shape)}, shape);
  if (b.rows().Varies(shape[axis])) dims[axis + 1] = 1;
  // From `[items, batch..., rows, columns]` to `[batch..., items, lines,
  // width]`.
  auto swap = [&](Value x) {
    return axis == batch ? x : emit.TransposeMatrices(x);
  };
  const Value stacked =
      MoveAxes(emit, swap(emit.Reshape(b.Flat(matrices), dims)), 0, 1, batch);
  const Value applied = apply(emit.Reshape(
      stacked, Join(shape.take_front(batch),
                    {dims[0] * dims[axis + 1], ShapeOf(stacked).back()})));
  const Value parted = emit.Reshape(
      applied, Join(ShapeOf(stacked).drop_back(), {ShapeOf(applied).back()}));
  b.SetFlat(result, swap(MoveAxes(emit, parted, batch, 1, 0)));
}

// Each pair is a product of its own, so that its gradients round as well.
Value RoundedTerms(const Term& left, Value right) {
  ir::Emitter& emit = left.emit();
  const Shape single = Join(left.shape(), {1, 1});
  const Value rhs = emit.Reshape(emit.Broadcast(right, left.shape()), single);
  return emit.Reshape(emit.Matmul(left.Reshape(single), rhs, /*rounds=*/true),
                      left.shape());
}

// A product as a sum of elementwise products.
internal::ValueList ByElements(ir::Emitter& emit, ir::MatmulOp op) {
  const Dims lhs = ShapeOf(op.getLhs());
  const Dims rhs = ShapeOf(op.getRhs());
  const Term left(emit,
                  emit.Broadcast(emit.Reshape(op.getLhs(), Join(lhs, {1})),
                                 Join(lhs, {rhs.back()})));
  const Value right = emit.Reshape(
      op.getRhs(), Join(Join(rhs.drop_back(2), {1}), rhs.take_back(2)));
  const Value terms =
      op.getRounds() ? RoundedTerms(left, right) : Value(left * right);
  const int64_t inner = op.getType().Rank() - 1;
  return {emit.Reshape(emit.Reduce(ir::Reduction::kSum, terms, {inner}),
                       ShapeOf(op))};
}

bool BatchMatmul(ir::MatmulOp op, Batcher& b) {
  ir::Emitter& emit = b.emit();
  const Value lhs = op.getLhs();
  const Value rhs = op.getRhs();
  const int rank = op.getType().Rank();
  if (b.IsShared(rhs)) {
    OnAllLines(b, lhs, rank - 2, op, [&](Value lines) {
      return emit.Matmul(lines, b.Of(rhs), op.getRounds());
    });
    return true;
  }
  if (b.IsShared(lhs)) {
    OnAllLines(b, rhs, rank - 1, op, [&](Value lines) {
      return emit.Matmul(lines, emit.TransposeMatrices(b.Of(lhs)),
                         op.getRounds());
    });
    return true;
  }
  const Size m = ShapeOf(op)[rank - 2];
  const Size n = ShapeOf(op)[rank - 1];
  const Size k = ShapeOf(lhs).back();
  const bool varies = b.rows().Varies(Dims{m, n, k});
  const bool is_term = op.getRounds() && m == 1 && n == 1 && k == 1;
  // With a vector, there are no more terms than an operand or the result has
  // elements.
  if (!is_term &&
      (k == 1 || (m == 1 && n == 1) || (varies && (m == 1 || n == 1)))) {
    b.RunInstead(op, [&](ir::Emitter& one) { return ByElements(one, op); });
    return true;
  }
  if (varies) return false;
  b.CloneFlat(op, b.FlatOperands(op));
  return true;
}

// For an op whose first operand has `kOwnAxes` axes after its batch axes.
template <int kOwnAxes>
bool BatchStack(Operation* op, Batcher& b) {
  const size_t batch = ShapeOf(op->getOperand(0)).size() - kOwnAxes;
  auto varies = [&](Value value) {
    return b.rows().Varies(ShapeOf(value).drop_front(batch));
  };
  if (llvm::any_of(op->getOperands(), varies) ||
      llvm::any_of(op->getResults(), varies)) {
    return false;
  }
  b.CloneFlat(op, b.FlatOperands(op));
  return true;
}

// The last operand is the right-hand side. A shared matrix solves for the
// columns of all rows at once.
bool BatchSolve(Operation* op, Batcher& b) {
  const mlir::OperandRange matrix = op->getOperands().drop_back();
  if (!llvm::all_of(matrix, [&](Value value) { return b.IsShared(value); })) {
    return BatchStack<2>(op, b);
  }
  ir::Emitter& emit = b.emit();
  const Value rhs = op->getOperands().back();
  OnAllLines(b, rhs, ir::TypeOf(rhs).Rank() - 1, op->getResult(0),
             [&](Value lines) {
               auto operands = llvm::map_to_vector(
                   matrix, [&](Value value) { return b.Of(value); });
               operands.push_back(emit.TransposeMatrices(lines));
               Operation* copy = emit.clone(*op);
               copy->setOperands(operands);
               copy->getResult(0).setType(operands.back().getType());
               return emit.TransposeMatrices(copy->getResult(0));
             });
  return true;
}

}  // namespace

void AddMatrixRules(RuleTable& rules) {
  rules.Add(BatchMatmul);
  rules.AddForAll<ir::CholeskyOp, ir::CholeskyGradOp, ir::LuOp, ir::QrOp,
                  ir::EighOp, ir::SvdOp, ir::RfftAdjointOp>(BatchStack<2>);
  rules.AddForAll<ir::RfftOp>(BatchStack<1>);
  rules.AddForAll<ir::TriangularSolveOp, ir::LuSolveOp>(BatchSolve);
}

}  // namespace lithe::batching
