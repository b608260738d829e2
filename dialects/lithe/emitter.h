// Builds lithe ops and infers their types, for the tracer and the passes.

#ifndef LITHE_DIALECTS_LITHE_EMITTER_H_
#define LITHE_DIALECTS_LITHE_EMITTER_H_

#include "dialects/lithe/ops.h"

namespace lithe::ir {

// Operands must already fit the op. A request that would change nothing, such
// as a reshape to the same shape, returns the operand and emits no op.
class Emitter : public mlir::ImplicitLocOpBuilder {
 public:
  using Value = mlir::Value;
  using mlir::ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  // Inserts before `op`, with its location.
  explicit Emitter(mlir::Operation* op)
      : mlir::ImplicitLocOpBuilder(op->getLoc(), op) {}

  // `value` is converted to the element type.
  Value Fill(TensorType type, double value);
  Value FillInteger(TensorType type, int64_t value);
  Value FillLike(Value like, double value) { return Fill(TypeOf(like), value); }
  // The result of reducing nothing.
  Value Identity(TensorType type, Reduction kind);
  Value Iota(llvm::ArrayRef<Size> shape, int axis);
  // An i64 scalar.
  Value SizeValue(const Size& size);
  // The empty tensor `[dims..., 0]`, of i1.
  Value Carrier(llvm::ArrayRef<Size> dims);
  Value BindSize(Value scalar, const Size& symbol);

  Value Unary(UnaryKind kind, Value x);
  Value Binary(BinaryKind kind, Value lhs, Value rhs);
  Value Add(Value lhs, Value rhs) { return Binary(BinaryKind::kAdd, lhs, rhs); }
  Value Sub(Value lhs, Value rhs) { return Binary(BinaryKind::kSub, lhs, rhs); }
  Value Mul(Value lhs, Value rhs) { return Binary(BinaryKind::kMul, lhs, rhs); }
  Value Div(Value lhs, Value rhs) { return Binary(BinaryKind::kDiv, lhs, rhs); }
  Value Compare(Predicate predicate, Value lhs, Value rhs);
  Value Select(Value condition, Value on_true, Value on_false);
  Value Cast(Value x, mlir::Type element);
  // The nearest bf16 to each element, as f32.
  Value RoundToBFloat16(Value x) {
    return Cast(Cast(x, getBF16Type()), getF32Type());
  }

  // Adds leading axes first if `shape` has more.
  Value Broadcast(Value x, llvm::ArrayRef<Size> shape);
  Value Reshape(Value x, llvm::ArrayRef<Size> shape);
  Value Transpose(Value x, llvm::ArrayRef<int64_t> permutation);
  // Swaps the last two axes.
  Value TransposeMatrices(Value x);
  // `length` is the result's dim on `axis`.
  Value Slice(Value x, int axis, const Size& start, const Size& length,
              int64_t step = 1);
  Value Unslice(Value x, int axis, const Size& start, const Size& length,
                int64_t step = 1);
  Value Gather(Value x, Value indices);
  Value Scatter(Reduction kind, Value base, Value indices, Value updates);
  Value Concat(mlir::ValueRange inputs, int axis);

  Value Reduce(Reduction kind, Value x, llvm::ArrayRef<int64_t> axes);
  Value SegmentReduce(Reduction kind, Value x, Value splits);
  // A product that stands for another, or for its gradient, `rounds` if that
  // one does.
  Value Matmul(Value lhs, Value rhs, bool rounds = false);
  Value Cumsum(Value x, int axis, bool exclusive, bool reverse);
  Value RowIds(Value splits, const Size& total);
};

}  // namespace lithe::ir

#endif  // LITHE_DIALECTS_LITHE_EMITTER_H_
