// Rules for ops that move elements.

#include "compiler/transforms/simplify.h"
#include "dialects/lithe/queries.h"
#include "llvm/ADT/TypeSwitch.h"

namespace lithe::simplify {
namespace {

using ir::ShapeOf;
using ir::Size;
using ir::Truth;
using ir::TypeOf;
using mlir::Operation;
using mlir::Value;

bool ChangesNoType(Operation* op) {
  return op->getOperand(0).getType() == op->getResult(0).getType();
}

// However a broadcast of one element is rearranged, it stays one.
Value OfOneElement(Operation* op, Rewriter& rewriter) {
  auto inner = rewriter.Producer<ir::BroadcastOp>(op->getOperand(0));
  if (!inner || TypeOf(inner.getInput()).Count() != 1) return nullptr;
  const llvm::ArrayRef<Size> shape = ShapeOf(op->getResult(0));
  return rewriter.Broadcast(
      rewriter.Reshape(inner.getInput(), ir::Shape(shape.size(), 1)), shape);
}

// Picking along an axis that a broadcast stretched only changes its length.
Value AlongStretchedAxis(Operation* op, int axis, Rewriter& rewriter) {
  auto inner = rewriter.Producer<ir::BroadcastOp>(op->getOperand(0));
  if (!inner || ShapeOf(inner.getInput())[axis] != 1) return nullptr;
  return rewriter.Broadcast(inner.getInput(), ShapeOf(op->getResult(0)));
}

Value Simplify(ir::BroadcastOp op, Rewriter& rewriter) {
  auto inner = rewriter.Producer<ir::BroadcastOp>(op.getInput());
  return inner ? rewriter.Broadcast(inner.getInput(), ShapeOf(op)) : nullptr;
}

Value Simplify(ir::ReshapeOp op, Rewriter& rewriter) {
  auto inner = rewriter.Producer<ir::ReshapeOp>(op.getInput());
  if (inner && ir::ProveEqual(TypeOf(inner.getInput()).Count(),
                              TypeOf(op).Count()) != Truth::kFalse) {
    return rewriter.Reshape(inner.getInput(), ShapeOf(op));
  }
  return OfOneElement(op, rewriter);
}

Value Simplify(ir::TransposeOp op, Rewriter& rewriter) {
  const Value input = op.getInput();
  const llvm::ArrayRef<int64_t> permutation = op.getPermutation();
  if (auto inner = rewriter.Producer<ir::TransposeOp>(input)) {
    return rewriter.Transpose(
        inner.getInput(), llvm::map_to_vector(permutation, [&](int64_t axis) {
          return inner.getPermutation()[axis];
        }));
  }
  if (llvm::is_sorted(llvm::filter_to_vector(permutation, [&](int64_t axis) {
        return ShapeOf(input)[axis] != 1;
      }))) {
    return rewriter.Reshape(input, ShapeOf(op));
  }
  auto product = rewriter.SoleProducer<ir::MatmulOp>(input);
  if (product && ir::SwapsLastTwo(permutation)) {
    const Value lhs = rewriter.TransposeMatrices(product.getRhs());
    return rewriter.Matmul(lhs, rewriter.TransposeMatrices(product.getLhs()),
                           product.getRounds());
  }
  return OfOneElement(op, rewriter);
}

// A slice that provably lies within one input of a concat.
Value SliceOfConcat(ir::SliceOp op, ir::ConcatOp concat, Rewriter& rewriter) {
  const int axis = op.getAxis();
  const Size length = ShapeOf(op)[axis];
  Size start = op.getStart();
  for (Value input : concat.getInputs()) {
    const Size dim = ShapeOf(input)[axis];
    if (ir::ProveAtMost(0, start) != Truth::kTrue) return nullptr;
    if (ir::ProveAtMost(start + (length - 1) * op.getStep() + 1, dim) ==
        Truth::kTrue) {
      return rewriter.Slice(input, axis, start, length, op.getStep());
    }
    start = start - dim;
  }
  return nullptr;
}

Value Simplify(ir::SliceOp op, Rewriter& rewriter) {
  const Value input = op.getInput();
  const uint64_t axis = op.getAxis();
  if (ChangesNoType(op) && op.getStart() == 0 && op.getStep() == 1) {
    return input;
  }
  auto inner = rewriter.Producer<ir::SliceOp>(input);
  int64_t step = 0;
  if (inner && inner.getAxis() == axis &&
      !llvm::MulOverflow(op.getStep(), inner.getStep(), step)) {
    return rewriter.Slice(inner.getInput(), axis,
                          inner.getStart() + op.getStart() * inner.getStep(),
                          ShapeOf(op)[axis], step);
  }
  auto spread = rewriter.Producer<ir::UnsliceOp>(input);
  if (spread && spread.getAxis() == axis &&
      spread.getStart() == op.getStart() && spread.getStep() == op.getStep() &&
      spread.getInput().getType() == op.getType()) {
    return spread.getInput();
  }
  auto concat = rewriter.Producer<ir::ConcatOp>(input);
  if (concat && concat.getAxis() == axis && op.getStep() > 0) {
    return SliceOfConcat(op, concat, rewriter);
  }
  return AlongStretchedAxis(op, axis, rewriter);
}

Value Simplify(ir::UnsliceOp op, Rewriter&) {
  const bool whole = ChangesNoType(op) && op.getStart() == 0;
  return whole && op.getStep() == 1 ? op.getInput() : nullptr;
}

Value Simplify(ir::ConcatOp op, Rewriter& rewriter) {
  const auto inputs = llvm::filter_to_vector(op.getInputs(), [&](Value input) {
    return ShapeOf(input)[op.getAxis()] != 0;
  });
  if (inputs.size() == 1) return inputs[0];
  if (inputs.empty() || inputs.size() == op.getInputs().size()) return nullptr;
  return rewriter.Concat(inputs, op.getAxis());
}

// What `value` is a slice or reshape of, if each row comes from that row.
Value RowsBehind(Value value, Rewriter& rewriter) {
  auto slice = rewriter.Producer<ir::SliceOp>(value);
  if (slice && slice.getAxis() > 0) return slice.getInput();
  auto reshape = rewriter.Producer<ir::ReshapeOp>(value);
  return reshape && TypeOf(reshape.getInput()).Rank() > 0 &&
                 ShapeOf(reshape.getInput())[0] == ShapeOf(reshape)[0]
             ? reshape.getInput()
             : Value();
}

// A lookup in a part of each row of a variable takes the rows first, so that
// its gradient is a scatter into the variable's own.
Value LookUpFirst(ir::GatherOp op, Rewriter& rewriter) {
  const Value behind = RowsBehind(op.getInput(), rewriter);
  if (!behind) return nullptr;
  Value table = behind;
  while (Value next = RowsBehind(table, rewriter)) table = next;
  if (!table.getDefiningOp<ir::ReadVariableOp>()) return nullptr;
  const Value rows = rewriter.Gather(behind, op.getIndices());
  auto slice = op.getInput().getDefiningOp<ir::SliceOp>();
  return slice ? rewriter.Slice(rows, slice.getAxis(), slice.getStart(),
                                ShapeOf(op)[slice.getAxis()], slice.getStep())
               : rewriter.Reshape(rows, ShapeOf(op));
}

Value Simplify(ir::GatherOp op, Rewriter& rewriter) {
  if (const Value reordered = LookUpFirst(op, rewriter)) return reordered;
  auto inner = rewriter.Producer<ir::GatherOp>(op.getInput());
  if (!inner) return AlongStretchedAxis(op, 0, rewriter);
  if (ir::InverseOrder(op.getIndices()) == inner.getIndices() &&
      inner.getInput().getType() == op.getType()) {
    return inner.getInput();
  }
  // Indices are cheaper to reorder than rows.
  if (TypeOf(op).Rank() > 1 && rewriter.SoleProducer<ir::GatherOp>(inner)) {
    return rewriter.Gather(
        inner.getInput(), rewriter.Gather(inner.getIndices(), op.getIndices()));
  }
  return nullptr;
}

Value Simplify(ir::ScatterOp op, Rewriter& rewriter) {
  if (ShapeOf(op.getIndices())[0] == 0) return op.getBase();
  if (op.getKind() != ir::Reduction::kSum) return nullptr;
  if (rewriter.IsFill(op.getUpdates(), 0)) return op.getBase();
  const Value inverse = ir::InverseOrder(op.getIndices());
  if (inverse && rewriter.IsFill(op.getBase(), 0) &&
      op.getUpdates().getType() == op.getType()) {
    return rewriter.Gather(op.getUpdates(), inverse);
  }
  return nullptr;
}

}  // namespace

Value SimplifyIndexing(Operation* op, Rewriter& rewriter) {
  return llvm::TypeSwitch<Operation*, Value>(op)
      .Case<ir::BroadcastOp, ir::ReshapeOp, ir::TransposeOp, ir::SliceOp,
            ir::UnsliceOp, ir::ConcatOp, ir::GatherOp, ir::ScatterOp>(
          [&](auto typed) { return Simplify(typed, rewriter); })
      .Default(Value());
}

}  // namespace lithe::simplify
