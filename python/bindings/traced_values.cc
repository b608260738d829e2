// Conversions of traced values, and what lithe/exprs.py, sizes.py and
// tensor_array_expr.py are built on.

#include "compiler/function/embedding.h"
#include "python/bindings/boxed.h"

namespace lithe::python {

template <>
bool Is<SizeExpr>(nb::handle object) {
  return Boxed<SizeExpr>::Find(object) != nullptr || Is<AnyInt>(object);
}
template <>
SizeExpr From<SizeExpr>(nb::handle object) {
  if (const SizeExpr* size = Boxed<SizeExpr>::Find(object)) return *size;
  if (!Is<Expr>(object)) return From<AnyInt>(object);
  RequireTrace("a traced size");
  SizeExpr size = ToSize(From<Operand>(object));
  CheckTrace();
  return size;
}
template <>
nb::object ToPython<SizeExpr>(const SizeExpr& value) {
  if (value.static_value()) return nb::int_(*value.static_value());
  return Boxed<SizeExpr>::Make(value);
}

template <>
bool Is<Expr>(nb::handle object) {
  return Boxed<Expr>::Find(object) != nullptr;
}
template <>
Expr From<Expr>(nb::handle object) {
  if (const Expr* expr = Boxed<Expr>::Find(object)) return *expr;
  if (object.is_none()) return {};
  RequireTrace("an op");
  Expr expr = From<Operand>(object).ToExpr();
  CheckTrace();
  return expr;
}
template <>
nb::object ToPython<Expr>(const Expr& value) {
  return value.empty() ? nb::none() : Boxed<Expr>::Make(value);
}

template <>
bool Is<Operand>(nb::handle object) {
  return Is<Expr>(object) || Is<SizeExpr>(object) || Is<Variable>(object) ||
         PyFloat_Check(object.ptr()) || PyBool_Check(object.ptr()) ||
         Is<Tensor>(object);
}
template <>
Operand From<Operand>(nb::handle object) {
  const Location loc = CallerLocation();
  PyObject* raw = object.ptr();
  if (const Expr* expr = Boxed<Expr>::Find(object)) return {*expr, loc};
  if (const auto* size = Boxed<SizeExpr>::Find(object)) return {*size, loc};
  if (const auto* read = Boxed<Variable>::Find(object)) return {*read, loc};
  if (const Tensor* known = Boxed<Tensor>::Find(object)) return {*known, loc};
  if (PyBool_Check(raw)) return {raw == Py_True, loc};
  if (PyFloat_Check(raw)) return {PyFloat_AsDouble(raw), loc};
  if (PyLong_Check(raw)) return {From<AnyInt>(object), loc};
  return From<Operand>(PackageAttribute("lithe.exprs", "_to_operand")(object));
}
template <>
nb::object ToPython<Operand>(const Operand& value) {
  return ToPython(value.ToExpr());
}

template <>
bool Is<TensorArrayExpr>(nb::handle object) {
  return Boxed<TensorArrayExpr>::Find(object) != nullptr;
}
template <>
TensorArrayExpr From<TensorArrayExpr>(nb::handle object) {
  return Boxed<TensorArrayExpr>::Get(object);
}
template <>
nb::object ToPython<TensorArrayExpr>(const TensorArrayExpr& value) {
  return value.empty() ? nb::none() : Boxed<TensorArrayExpr>::Make(value);
}

template <>
bool Is<AnyExpr>(nb::handle object) {
  return Is<Expr>(object) || Is<TensorArrayExpr>(object);
}
template <>
AnyExpr From<AnyExpr>(nb::handle object) {
  if (Is<TensorArrayExpr>(object)) return From<TensorArrayExpr>(object);
  return From<Expr>(object);
}
template <>
nb::object ToPython<AnyExpr>(const AnyExpr& value) {
  return std::visit([](const auto& each) { return ToPython(each); }, value);
}

namespace {

using Object = nb::handle;

// The result of an op, or its error.
template <typename T>
nb::object Traced(const T& result) {
  CheckTrace();
  return ToPython(result);
}

const Expr& ExprOf(Object x) { return Boxed<Expr>::Get(x); }

std::optional<SizeExpr> OptionalSize(Object size) {
  return size.is_none() ? std::nullopt : std::optional(From<SizeExpr>(size));
}

Subscript SubscriptFrom(Object object) {
  if (Is<Expr>(object)) return From<Expr>(object);
  if (!nb::isinstance<nb::slice>(object)) return From<SizeExpr>(object);
  const nb::object step = object.attr("step");
  return Slice(OptionalSize(object.attr("start")),
               OptionalSize(object.attr("stop")),
               step.is_none() ? 1 : From<AnyInt>(step).value());
}

SizeExpr Combine(char symbol, const SizeExpr& lhs, const SizeExpr& rhs) {
  switch (symbol) {
    case '+':
      return lhs + rhs;
    case '-':
      return lhs - rhs;
    case '*':
      return lhs * rhs;
    case '/':
      return lhs / rhs;
    case '%':
      return lhs % rhs;
    case '<':
      return MinSize(lhs, rhs);
    default:
      return MaxSize(lhs, rhs);
  }
}

void BindSizes(nb::module_& core) {
  Boxed<SizeExpr>::Define(core, "lithe._lithe.core.SizeExprBase");
  Def(core, "size_text", [](Object x) { return From<SizeExpr>(x).ToString(); });
  Def(core, "size_trace",
      [](Object x) { return internal::TraceIdOf(From<SizeExpr>(x)); });
  Def(core, "size_combine",
      [](std::string_view symbol, Object lhs, Object rhs) {
        RequireTrace("arithmetic on an unknown size");
        // The operators of sizes report the line of the nearest scope.
        const Scope line("", CallerLocation());
        return Traced(
            Combine(symbol[0], From<SizeExpr>(lhs), From<SizeExpr>(rhs)));
      });
  Def(core, "provably_equal", [](Object lhs, Object rhs) {
    return ProvablyEqual(From<SizeExpr>(lhs), From<SizeExpr>(rhs));
  });
  Def(core, "provably_different", [](Object lhs, Object rhs) {
    return ProvablyDifferent(From<SizeExpr>(lhs), From<SizeExpr>(rhs));
  });
  Def(core, "to_size", [](Object x) {
    RequireTrace("lithe.to_size");
    return Traced(ToSize(From<Operand>(x)));
  });
}

void BindExprs(nb::module_& core) {
  Boxed<Expr>::Define(core, "lithe._lithe.core.ExprBase");
  Def(core, "to_expr", [](Object x, Object meets) {
    RequireTrace("an op");
    return Traced(From<Operand>(x).ToExpr(
        meets.is_none() ? std::nullopt : std::optional(From<DType>(meets))));
  });
  Def(core, "expr_dtype", [](Object x) { return ExprOf(x).dtype(); });
  Def(core, "expr_type", [](Object x) { return ExprOf(x).ToString(); });
  Def(core, "expr_shape", [](Object x) {
    const Expr& expr = ExprOf(x);
    nb::list dims;
    for (int axis = 0; axis < expr.rank(); ++axis) {
      dims.append(expr.is_ragged_axis(axis) ? nb::none()
                                            : ToPython(expr.dim(axis)));
    }
    return nb::tuple(dims);
  });
  Def(core, "expr_dim", [](Object x, int axis) {
    RequireTrace("dim");
    return Traced(ExprOf(x).dim(axis, CallerLocation()));
  });
  Def(core, "expr_producer",
      [](Object x) { return TextToPython(ExprOf(x).producer()); });
  Def(core, "expr_with_producer", [](Object x, std::string_view name) {
    return ExprOf(x).WithProducer(name);
  });
  Def(core, "expr_mask", [](Object x) { return ExprOf(x).mask(); });
  Def(core, "expr_with_mask", [](Object x, Object mask) {
    return ExprOf(x).WithMask(From<Expr>(mask));
  });
  Def(core, "expr_flat_values", [](Object x) {
    RequireTrace("flat_values");
    return Traced(ExprOf(x).flat_values(CallerLocation()));
  });
  Def(core, "expr_with_flat_values", [](Object x, Object values) {
    RequireTrace("with_flat_values");
    return Traced(
        ExprOf(x).WithFlatValues(From<Expr>(values), CallerLocation()));
  });
  Def(core, "expr_index", [](Object x, Object subscripts) {
    RequireTrace("indexing");
    std::vector<Subscript> axes;
    for (Object each : subscripts) axes.push_back(SubscriptFrom(each));
    return Traced(ExprOf(x)[Subscripts(std::move(axes), CallerLocation())]);
  });
  Def(core, "assign", [](Object variable, Object value, int sign) {
    RequireTrace("lithe.assign");
    auto* assign = sign == 0 ? Assign : sign > 0 ? AssignAdd : AssignSub;
    assign(From<Variable>(variable), From<Operand>(value));
    CheckTrace();
  });
}

const TensorArrayExpr& ArrayInTrace(Object x) {
  RequireTrace("TensorArrayExpr");
  return Boxed<TensorArrayExpr>::Get(x);
}

void BindArrayExprs(nb::module_& core) {
  using Held = Boxed<TensorArrayExpr>;
  Held::Define(core, "lithe._lithe.core.TensorArrayExprBase");
  Def(core, "array_expr", [](Object type, Object dims, Object size) {
    RequireTrace("TensorArrayExpr");
    ElementShape shape;
    for (const nb::object& dim : Items(dims))
      shape.push_back(OptionalSize(dim));
    const DType dtype = From<DType>(type);
    return Traced(
        size.is_none()
            ? TensorArrayExpr::Growing(dtype, shape, CallerLocation())
            : TensorArrayExpr::Fixed(dtype, shape, From<Operand>(size)));
  });
  Def(core, "array_expr_unstack", [](Object x) {
    RequireTrace("TensorArrayExpr");
    return Traced(TensorArrayExpr::Unstack(From<Operand>(x)));
  });
  Def(core, "array_expr_dtype", [](Object x) { return Held::Get(x).dtype(); });
  Def(core, "array_expr_type",
      [](Object x) { return Held::Get(x).ToString(); });
  Def(core, "array_expr_element_shape",
      [](Object x) { return Held::Get(x).element_shape(); });
  Def(core, "array_expr_size",
      [](Object x) { return Traced(ArrayInTrace(x).Size(CallerLocation())); });
  Def(core, "array_expr_read", [](Object x, Object index) {
    return Traced(ArrayInTrace(x).Read(From<Operand>(index)));
  });
  Def(core, "array_expr_write", [](Object x, Object index, Object value) {
    return Traced(
        ArrayInTrace(x).Write(From<Operand>(index), From<Operand>(value)));
  });
  Def(core, "array_expr_append", [](Object x, Object value) {
    return Traced(ArrayInTrace(x).Append(From<Operand>(value)));
  });
  Def(core, "array_expr_stack",
      [](Object x) { return Traced(ArrayInTrace(x).Stack(CallerLocation())); });
  Def(core, "array_expr_concat", [](Object x) {
    return Traced(ArrayInTrace(x).Concat(CallerLocation()));
  });
  Def(core, "array_expr_to_ragged", [](Object x) {
    return Traced(ArrayInTrace(x).ToRagged(CallerLocation()));
  });
}

}  // namespace

void BindTracedValues(nb::module_& core) {
  BindSizes(core);
  BindExprs(core);
  BindArrayExprs(core);
}

}  // namespace lithe::python
