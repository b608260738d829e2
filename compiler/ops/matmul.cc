// The matrix product.

#include "compiler/masks/rules.h"
#include "compiler/ops/broadcast.h"
#include "compiler/tracer/precision.h"
#include "lithe/ops.h"

namespace lithe {

using internal::Describe;
using internal::Elements;
using internal::InsertAxis;
using internal::kMapOrPad;
using internal::MultiplyLastAxis;
using internal::MultiplyMatrices;
using internal::Named;
using internal::OpContext;
using internal::Traced;
using ir::ShapeOf;
using mlir::Value;

Expr Matmul(const Operand& a, const Operand& b, const MatmulOptions& options) {
  OpContext op("Matmul", a.location());
  if (masked::HaveMasks({a, b})) return masked::Matmul(a, b, options);
  auto operands = GetOperands(op, {{"a", &a}, {"b", &b}}, Elements::kNumbers);
  if (!op.ok()) return {};
  Named& lhs = operands[0];
  Named& rhs = operands[1];
  // With one matrix on the right, every leading axis of the left is its rows.
  bool one_matrix = rhs.value.rank() <= 2;
  bool left_vector = lhs.value.rank() == 1;
  bool right_vector = rhs.value.rank() == 1;
  int left_axes = options.transpose_a || !(one_matrix || left_vector) ? 2 : 1;
  int right_axes = options.transpose_b || !right_vector ? 2 : 1;
  if (!RequireUniformTail(op, lhs, left_axes, kMapOrPad) ||
      !RequireUniformTail(op, rhs, right_axes, kMapOrPad)) {
    return {};
  }

  ir::Emitter& emit = op.emit();
  std::string mismatch =
      "the inner dims must match, but " + Describe(lhs, rhs) +
      (options.transpose_a || options.transpose_b ? ", before transposing"
                                                  : "") +
      ": {s0} against {s1}";
  Value& left = lhs.value.values;
  Value& right = rhs.value.values;
  if (options.transpose_a) left = emit.TransposeMatrices(left);
  if (options.transpose_b) right = emit.TransposeMatrices(right);
  if (left_vector) lhs.value = InsertAxis(emit, lhs.value, 0);
  if (right_vector) rhs.value = InsertAxis(emit, rhs.value, 1);
  int right_inner = ShapeOf(right).size() - 2;
  if (ShapeOf(left).back().IsStatic()) {
    right = op.MatchDim(right, right_inner, ShapeOf(left).back(), mismatch);
  } else {
    left = op.MatchDim(left, ShapeOf(left).size() - 1,
                       ShapeOf(right)[right_inner], mismatch);
  }
  if (!op.ok()) return {};

  // The product of two vectors is a sum like any other.
  const PrecisionScope of_a_sum(left_vector && right_vector
                                    ? Precision::kFloat32
                                    : Precision::kUnspecified);
  const internal::UserProducts products(op);
  Traced product;
  if (one_matrix) {
    product = lhs.value.WithValues(MultiplyLastAxis(emit, left, right));
  } else {
    auto pair = Align(op, operands, /*own_axes=*/2);
    if (!pair) return {};
    product =
        pair->With(MultiplyMatrices(emit, pair->terms[0], pair->terms[1]));
  }
  ir::Shape shape(ShapeOf(product.values));
  if (left_vector) shape.erase(shape.end() - 2);
  if (right_vector) shape.pop_back();
  return op.Result(product.WithValues(emit.Reshape(product.values, shape)));
}

}  // namespace lithe
