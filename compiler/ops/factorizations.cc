// Factorisations of matrices.

#include "compiler/ops/matrix_stack.h"
#include "compiler/ops/rows.h"
#include "lithe/linalg.h"
#include "runtime/routines/optional.h"

namespace lithe {
namespace internal {

MatrixStack::MatrixStack(OpContext& op, const Operand& x,
                         const std::string& role, Matrices kind)
    : op_(op),
      operand_(GetOperand(op, mask_.Take(x, 2, /*identity=*/true), role,
                          Elements::kFloats)) {
  core::routines::LinkLinalg();
  if (!RequireUniformTail(op, operand_, 2, kMapOrPad) ||
      kind != Matrices::kSquare) {
    return;
  }
  mlir::Value& values = operand_.value.values;
  const bool keeps_columns = ColumnCount(values).IsStatic();
  values =
      op.MatchDim(values, ir::TypeOf(values).Rank() - (keeps_columns ? 2 : 1),
                  keeps_columns ? ColumnCount(values) : RowCount(values),
                  "needs square matrices, but " + Describe(operand_) +
                      ": {s0} against {s1}");
}

Expr MatrixStack::Result(mlir::Value values, int own_axes) const {
  return mask_.Give(op_.Result(operand_.value.WithValues(values)), own_axes);
}

mlir::Value MatrixStack::Check(mlir::Value ok, mlir::Value guarded,
                               const std::string& problem,
                               mlir::Value shown) const {
  const Traced& x = operand_.value;
  const llvm::ArrayRef<ir::Size> batch = ir::ShapeOf(ok);
  ValueList values;
  if (shown) values.push_back(shown);
  std::string place;
  for (int axis = 0; axis < x.rank() - 2; ++axis) {
    absl::StrAppend(&place, axis == 0 ? "" : ", ", "{v", values.size(), "}");
    if (!x.is_ragged() || axis > x.flat_axis()) {
      values.push_back(op_.emit().Iota(batch, axis - x.flat_axis()));
      continue;
    }
    ir::Shape column(batch.size(), 1);
    column[0] = batch[0];
    values.push_back(op_.emit().Broadcast(
        PositionOnAxis(op_.emit(), x.ragged, axis).Reshape(column), batch));
  }
  return op_.Check(ok, guarded,
                   "the matrix " + operand_.role +
                       (place.empty() ? "" : "[" + place + "]") + " " + problem,
                   values);
}

}  // namespace internal

namespace {

using namespace internal;  // NOLINT: the parts of ops.

Term AsLower(const Term& x, const TriangleOptions& options) {
  return options.upper ? Transposed(x) : x;
}

}  // namespace

Expr Cholesky(const Operand& a, const TriangleOptions& options) {
  OpContext op("Cholesky", a.location());
  const MatrixStack stack(op, a, "a", Matrices::kSquare);
  if (!op.ok()) return {};
  ir::Emitter& emit = op.emit();
  const Term x = AsLower(stack.term(), options);
  auto cholesky = ir::CholeskyOp::create(
      emit, x.type(), WithLastDims(x, 2, {}).WithElement(emit.getI64Type()), x);
  const Term failure(emit, cholesky.getFailure());
  const mlir::Value factor = stack.Check(
      failure.Equals(0), cholesky.getFactor(),
      "is not positive definite, or not finite: its leading minor of order "
      "{v0} is not; add a small multiple of the identity to it, or use float64",
      failure);
  return stack.Result(AsLower({emit, factor}, options), 2);
}

QrResult Qr(const Operand& a, const QrOptions& options) {
  OpContext op("Qr", a.location());
  const MatrixStack stack(op, a, "a", Matrices::kAny);
  if (!op.ok()) return {};
  const Term x = stack.term();
  const ir::Size inner = options.complete
                             ? RowCount(x)
                             : ir::Size::Min(RowCount(x), ColumnCount(x));
  auto qr = ir::QrOp::create(op.emit(), WithLastDims(x, 1, {inner}),
                             WithLastDims(x, 2, {inner, ColumnCount(x)}), x);
  return {stack.Result(qr.getQ(), 2), stack.Result(qr.getR(), 2)};
}

EighResult Eigh(const Operand& a, const TriangleOptions& options) {
  OpContext op("Eigh", a.location());
  const MatrixStack stack(op, a, "a", Matrices::kSquare);
  if (!op.ok()) return {};
  ir::EighOp eigh = EighOf(AsLower(stack.term(), options));
  return {stack.Result(eigh.getValues(), 1),
          stack.Result(eigh.getVectors(), 2)};
}

Expr Eigvalsh(const Operand& a, const TriangleOptions& options) {
  OpContext op("Eigvalsh", a.location());
  const MatrixStack stack(op, a, "a", Matrices::kSquare);
  if (!op.ok()) return {};
  const Term x = AsLower(stack.term(), options);
  return stack.Result(
      ir::EighOp::create(op.emit(), WithLastDims(x, 1, {}), mlir::Type(), x)
          .getValues(),
      1);
}

SvdResult Svd(const Operand& a, const SvdOptions& options) {
  OpContext op("Svd", a.location());
  const MatrixStack stack(op, a, "a", Matrices::kAny);
  if (!op.ok()) return {};
  ir::SvdOp svd = SvdOf(stack.term(), options.full_matrices);
  return {stack.Result(svd.getVectors()[0], 2),
          stack.Result(svd.getValues(), 1),
          stack.Result(op.emit().TransposeMatrices(svd.getVectors()[1]), 2)};
}

Expr Svdvals(const Operand& a) {
  OpContext op("Svdvals", a.location());
  const MatrixStack stack(op, a, "a", Matrices::kAny);
  if (!op.ok()) return {};
  const Term x = stack.term();
  const ir::Size count = ir::Size::Min(RowCount(x), ColumnCount(x));
  return stack.Result(ir::SvdOp::create(op.emit(), WithLastDims(x, 2, {count}),
                                        mlir::TypeRange(), x)
                          .getValues(),
                      1);
}

}  // namespace lithe
