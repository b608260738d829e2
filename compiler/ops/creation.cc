// Ops that make values from shapes and scalars.

#include "compiler/masks/rules.h"
#include "compiler/ops/operands.h"
#include "compiler/ops/rows.h"
#include "lithe/ops.h"

namespace lithe {
namespace {

using internal::AtLeast;
using internal::Describe;
using internal::Elements;
using internal::ElementTypeOf;
using internal::Iota;
using internal::Join;
using internal::Named;
using internal::OpContext;
using internal::Quotient;
using internal::Term;
using internal::Traced;
using ir::ShapeOf;
using ir::Size;
using mlir::Value;

Value FillWith(OpContext& op, llvm::ArrayRef<Size> shape, const Operand& value,
               DType dtype) {
  Value scalar = GetScalar(op, value, "the value", dtype);
  if (!op.ok()) return {};
  if (auto fill = scalar.getDefiningOp<ir::FillOp>(); fill && !value.expr()) {
    return ir::FillOp::create(op.emit(), ir::TypeOf(scalar).WithShape(shape),
                              fill.getValue());
  }
  return op.emit().Broadcast(scalar, shape);
}

Operand ZeroOrOne(bool one, DType dtype, Location loc) {
  return dtype == kBool ? Operand(one, loc) : Operand(one ? 1 : 0, loc);
}

Expr ZerosOrOnesLike(const char* name, bool one, const Operand& like,
                     std::optional<DType> dtype) {
  OpContext op(name, like.location());
  DType type = dtype.value_or(OpContext::CommonType({&like}));
  return FullLike(like, ZeroOrOne(one, type, like.location()), type);
}

// The length of a range whose bounds are known only at the call.
Size CountSteps(OpContext& op, Term start, Term limit, Term delta) {
  Term step(op.emit(),
            op.Check(delta.Differs(0), delta, "delta must not be 0"));
  Term count = step;
  if (start.type().IsFloat()) {
    count = ((limit - start) / step).Apply(ir::UnaryKind::kCeil);
    Term finite = count.Apply(ir::UnaryKind::kAbs) <= count.Highest();
    count = Term(op.emit(),
                 op.Check(finite, count,
                          "there is no finite range from {v0} to {v1} by {v2}",
                          {start, limit, delta}));
  } else {
    count = -Quotient(start.ToInt64() - limit.ToInt64(), step.ToInt64());
  }
  return op.BindSize(AtLeast(count.ToInt64(), 0), "steps",
                     "the length of a range");
}

// Compares positions on a new last axis of `width` with each element of `x`.
Term CompareWithPositions(const Term& x, ir::Predicate predicate,
                          const Size& width) {
  Term positions = Iota(x.emit(), Join(x.shape(), {width}), x.shape().size());
  return positions.Cast(x.type().getElement())
      .Compare(predicate, x.Reshape(Join(x.shape(), {1})));
}

}  // namespace

Expr Constant(const Operand& value, DType dtype) {
  OpContext op("Constant", value.location());
  return op.Result(GetScalar(op, value, "the value", dtype));
}

Expr Full(const ShapeExpr& shape, const Operand& value,
          std::optional<DType> dtype) {
  OpContext op("Full", value.location());
  ir::Shape dims = GetDims(op, shape);
  return op.Result(FillWith(op, dims, value,
                            dtype.value_or(OpContext::CommonType({&value}))));
}

Expr Zeros(const ShapeExpr& shape, DType dtype, Location loc) {
  OpContext op("Zeros", loc);
  return Full(shape, ZeroOrOne(false, dtype, loc), dtype);
}

Expr Ones(const ShapeExpr& shape, DType dtype, Location loc) {
  OpContext op("Ones", loc);
  return Full(shape, ZeroOrOne(true, dtype, loc), dtype);
}

Expr FullLike(const Operand& like, const Operand& value,
              std::optional<DType> dtype) {
  OpContext op("FullLike", like.location());
  if (masked::HasMask(like))
    return masked::Like(like, FullLike(masked::Bare(like), value, dtype));
  Traced model = op.Get(like);
  if (!op.ok()) return {};
  return op.Result(model.WithValues(FillWith(op, ShapeOf(model.values), value,
                                             dtype.value_or(model.dtype()))));
}

Expr ZerosLike(const Operand& like, std::optional<DType> dtype) {
  return ZerosOrOnesLike("ZerosLike", false, like, dtype);
}

Expr OnesLike(const Operand& like, std::optional<DType> dtype) {
  return ZerosOrOnesLike("OnesLike", true, like, dtype);
}

Expr Range(const Operand& limit) {
  return Range(Operand(0, limit.location()), limit);
}

Expr Range(const Operand& start, const Operand& limit, const Operand& delta) {
  OpContext op("Range", start.location());
  auto operands =
      GetOperands(op, {{"start", &start}, {"limit", &limit}, {"delta", &delta}},
                  Elements::kNumbers);
  llvm::SmallVector<Term> bounds;
  for (const Named& operand : operands) {
    if (operand.value.rank() != 0) {
      return op.Fail("needs scalars, but " + Describe(operand));
    }
    bounds.emplace_back(op.emit(), operand.value.values);
  }
  if (!op.ok()) return {};

  std::optional<Size> first = op.GetIfSize(start);
  std::optional<Size> last = op.GetIfSize(limit);
  std::optional<Size> step = op.GetIfSize(delta);
  if (step == Size(0)) return op.Fail("delta must not be 0");
  Size count = first && last && step && step->IsStatic()
                   ? AtLeast(0 - Quotient(*first - *last, *step), 0)
                   : CountSteps(op, bounds[0], bounds[1], bounds[2]);
  Term range = Iota(op.emit(), {count}).Cast(bounds[0].type().getElement());
  if (step != Size(1)) range = range * bounds[2];
  if (first != Size(0)) range = range + bounds[0];
  return op.Result(Value(range));
}

Expr OneHot(const Operand& indices, const SizeExpr& depth, DType dtype,
            const OneHotOptions& options) {
  OpContext op("OneHot", indices.location());
  if (masked::HasMask(indices))
    return masked::Like(
        indices, OneHot(FillPadding(*indices.expr()), depth, dtype, options));
  Traced ids = GetOperand(op, indices, "indices", Elements::kIntegers).value;
  Size width = GetDim(op, depth, "the depth");
  if (!options.zeros_out_of_range) {
    ids.values =
        CheckIndices(op, ids.values, width,
                     "index {v0} at position {i} is out of range for a depth "
                     "of {s0}; indices count from 0, and the option "
                     "zeros_out_of_range gives such an index a row of zeros");
  }
  if (!op.ok()) return {};
  Term hot =
      CompareWithPositions({op.emit(), ids.values}, ir::Predicate::kEq, width);
  return op.Result(
      ids.WithValues(hot.Cast(ElementTypeOf(dtype, op.emit().getContext()))));
}

Expr SequenceMask(const Operand& lengths,
                  const std::optional<SizeExpr>& width) {
  OpContext op("SequenceMask", lengths.location());
  if (masked::HasMask(lengths))
    return masked::Like(lengths,
                        SequenceMask(FillPadding(*lengths.expr()), width));
  Traced input = GetOperand(op, lengths, "lengths", Elements::kIntegers).value;
  if (!op.ok()) return {};
  Term values(op.emit(), input.values);
  Size steps = width ? GetDim(op, *width, "the width") : Longest(op, values);
  if (!op.ok()) return {};
  return op.Result(input.WithValues(
      CompareWithPositions(values, ir::Predicate::kLt, steps)));
}

SizeExpr ElementCount(const Operand& x) {
  OpContext op("ElementCount", x.location());
  if (masked::IsPadded(x)) return ToSize(ReduceSum(OnesLike(x, kInt64)));
  Traced input = op.Get(x);
  if (!op.ok()) return {};
  return op.ResultSize(ir::TypeOf(input.values).Count());
}

}  // namespace lithe
