#include "lithe/expr.h"

#include "absl/strings/str_cat.h"
#include "compiler/tracer/nodes.h"
#include "lithe/tensor.h"

namespace lithe {

using internal::Describe;
using internal::ExprNode;
using internal::OpContext;
using internal::SizeNode;
using internal::Traced;

Expr ExprNode::Wrap(ExprNode node) {
  Expr expr;
  expr.node_ = std::make_shared<ExprNode>(std::move(node));
  return expr;
}

Expr ExprNode::LostMask(Birth birth) {
  // With two axes, code that looks for a mask of steps finds this one.
  return Wrap({std::move(birth), {}, kBool, {1, 1}});
}

Expr::Expr(const Tensor& constant, Location loc) {
  OpContext op("Constant", loc);
  if (!op.ok()) return;
  ir::Emitter& emit = op.emit();
  const llvm::ArrayRef<int64_t> dims(constant.shape().data(), constant.rank());
  const auto type = ir::TensorType::get(
      ir::Shape(dims.begin(), dims.end()),
      internal::ElementTypeOf(constant.dtype(), emit.getContext()));
  *this =
      op.Result(VisitDType(constant.dtype(), [&]<typename T>(T) -> mlir::Value {
        const llvm::ArrayRef<T> elements(constant.data<T>(), constant.size());
        if (elements.size() > 1) {
          return ir::ConstantOp::create(
              emit, type,
              internal::ElementsAttrOf(
                  mlir::RankedTensorType::get(dims, type.getElement()),
                  elements));
        }
        const T only = elements.empty() ? T() : elements[0];
        return type.IsFloat() ? emit.Fill(type, only)
                              : emit.FillInteger(type, only);
      }));
}

Expr::Expr(const SizeExpr& size, Location loc)
    : Expr(Operand(size, loc).ToExpr()) {}

DType Expr::dtype() const { return node_ ? node_->dtype : kFloat32; }

int Expr::rank() const { return node_ ? node_->shape.size() : 0; }

SizeExpr Expr::dim(int axis, Location loc) const {
  if (axis >= -rank() && axis < rank() && !is_ragged_axis(axis)) {
    return SizeNode::Wrap(node_->shape[axis < 0 ? axis + rank() : axis],
                          node_->birth.trace);
  }
  OpContext op("dim", loc);
  op.Get(*this);
  op.Fail(absl::StrCat("axis ", axis, " of ", ToString(),
                       is_ragged_axis(axis)
                           ? " is ragged, so it has row lengths and no one dim"
                           : " is out of range"));
  return SizeNode::Empty();
}

ShapeExpr Expr::shape(Location loc) const {
  ShapeExpr dims;
  for (int axis = 0; axis < rank(); ++axis) dims.push_back(dim(axis, loc));
  return dims;
}

std::string Expr::ToString() const {
  return node_ ? Describe(node_->dtype, node_->shape) : "empty";
}

std::string_view Expr::producer() const {
  return node_ ? node_->birth.producer : std::string_view();
}

Expr Expr::WithProducer(std::string_view name) const {
  Expr renamed = *this;
  if (node_ != nullptr) {
    auto node = std::make_shared<ExprNode>(*node_);
    node->birth.producer = name;
    renamed.node_ = std::move(node);
  }
  return renamed;
}

int Expr::ragged_rank() const { return node_ ? node_->value.ragged.size() : 0; }

bool Expr::is_ragged_axis(int axis) const {
  if (axis < 0) axis += rank();
  return axis >= 0 && axis < rank() && node_->shape[axis].IsVarying();
}

Expr Expr::flat_values(Location loc) const {
  if (!is_ragged()) return *this;
  OpContext op("flat_values", loc);
  if (internal::ProbabilitiesOf(*this)) {
    return internal::MoveProbabilities(
        {*this}, [](const auto& one) { return one[0].flat_values(); });
  }
  if (internal::HasMask(*this)) return internal::FlattenMasked(*this);
  return op.Result(op.Get(*this).values).WithProducer(producer());
}

Expr Expr::WithFlatValues(const Expr& values, Location loc) const {
  if (!is_ragged()) return values;
  OpContext op("WithFlatValues", loc);
  if (internal::ProbabilitiesOf(values)) {
    return internal::MoveProbabilities({values},
                                       [rows = *this](const auto& one) {
                                         return rows.WithFlatValues(one[0]);
                                       });
  }
  if (internal::HasMask(values))
    return internal::UnflattenMasked(*this, values);
  const Traced rows = op.Get(WithMask({}));
  mlir::Value flat = op.GetDense(values, "the flat values");
  if (!op.ok()) return {};
  if (values.rank() == 0) return op.Fail("the flat values cannot be a scalar");
  flat = op.MatchDim(flat, 0, rows.ragged.back().total,
                     "the rows hold {s1} values, but got {s0}");
  return op.Result(rows.WithValues(flat)).WithProducer(values.producer());
}

Expr Operand::ToExpr(std::optional<DType> meets) const {
  if (expr() != nullptr) return *expr();
  OpContext op("Constant", location_);
  return op.Result(op.Get(*this, meets));
}

}  // namespace lithe
