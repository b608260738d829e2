// Conversions of types, specs and host values. Whatever is not in Lithe's form
// already goes through lithe/_convert.py.

#include "absl/strings/str_cat.h"
#include "python/bindings/arrays.h"
#include "python/bindings/boxed.h"

namespace lithe::python {
namespace {

nb::object Converted(const char* function, nb::handle object) {
  return PackageAttribute("lithe._convert", function)(object);
}

bool IsInstance(nb::handle object, const char* module, const char* name) {
  const int is =
      PyObject_IsInstance(object.ptr(), PackageAttribute(module, name).ptr());
  if (is < 0) PyErr_Clear();
  return is > 0;
}

// These follow the order of Spec::Kind.
constexpr const char* kSpecClasses[] = {"TensorSpec", "RaggedTensorSpec",
                                        "TensorArraySpec"};

Dim DimFrom(nb::handle dim) {
  if (dim.is_none()) return None;
  if (nb::isinstance<nb::str>(dim)) return nb::cast<std::string>(dim);
  if (Is<AnyInt>(dim)) return From<AnyInt>(dim);
  return Ragged(nb::cast<std::string>(dim.attr("name")));
}

nb::object DimToPython(const Dim& dim) {
  if (dim.is_static()) return nb::int_(dim.size());
  const nb::object name = TextToPython(dim.name());
  if (dim.is_ragged()) return PackageAttribute("lithe.specs", "Ragged")(name);
  return dim.name().empty() ? nb::none() : name;
}

}  // namespace

template <>
bool Is<AnyInt>(nb::handle object) {
  return !PyBool_Check(object.ptr()) &&
         (PyLong_Check(object.ptr()) || IsInstance(object, "numpy", "integer"));
}
template <>
AnyInt From<AnyInt>(nb::handle object) {
  if (PyBool_Check(object.ptr()) || PyIndex_Check(object.ptr()) == 0) {
    RaiseTypeError(
        absl::StrCat("expected an integer, got ", nb::repr(object).c_str()));
  }
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  if (overflow != 0) {
    Raise(absl::InvalidArgumentError(
        absl::StrCat(nb::repr(object).c_str(), " does not fit in 64 bits")));
  }
  return value;
}
template <>
nb::object ToPython<AnyInt>(const AnyInt& value) {
  return nb::int_(value.value());
}

template <>
bool Is<DType>(nb::handle object) {
  return TryFromPython([&] { From<DType>(object); });
}
template <>
DType From<DType>(nb::handle object) {
  return static_cast<DType>(
      nb::cast<int>(PackageAttribute("lithe.dtypes", "_number_of")(object)));
}
template <>
nb::object ToPython<DType>(const DType& value) {
  return PackageAttribute("lithe.dtypes", "_ALL")[static_cast<int>(value)];
}

template <>
bool Is<Spec>(nb::handle object) {
  return IsInstance(object, "lithe.specs", "Spec");
}
template <>
Spec From<Spec>(nb::handle object) {
  for (int kind = 0; kind < std::ssize(kSpecClasses); ++kind) {
    if (!IsInstance(object, "lithe.specs", kSpecClasses[kind])) continue;
    std::vector<Dim> dims;
    for (nb::handle dim : object.attr("shape")) dims.push_back(DimFrom(dim));
    return Spec(static_cast<Spec::Kind>(kind),
                nb::cast<std::string>(object.attr("name")),
                From<DType>(object.attr("dtype")), std::move(dims));
  }
  RaiseTypeError(absl::StrCat(
      "expected a TensorSpec, a RaggedTensorSpec or a TensorArraySpec, got ",
      nb::inst_name(object).c_str()));
}
template <>
nb::object ToPython<Spec>(const Spec& value) {
  nb::list dims;
  for (const Dim& dim : value.dims()) dims.append(DimToPython(dim));
  return PackageAttribute("lithe.specs",
                          kSpecClasses[static_cast<int>(value.kind())])(
      dims, ToPython(value.dtype()), TextToPython(value.name()));
}

template <>
bool Is<Tensor>(nb::handle object) {
  return Boxed<Tensor>::Find(object) || IsInstance(object, "numpy", "ndarray");
}
template <>
Tensor From<Tensor>(nb::handle object) {
  if (const Tensor* tensor = Boxed<Tensor>::Find(object)) return *tensor;
  std::optional<Tensor> tensor = BorrowArray(object, Keep::kByTensor);
  if (!tensor) {
    tensor = BorrowArray(Converted("to_array", object), Keep::kByTensor);
  }
  if (!tensor) RaiseTypeError("the array has too many axes for a tensor");
  return *std::move(tensor);
}
template <>
nb::object ToPython<Tensor>(const Tensor& value) {
  return Boxed<Tensor>::Make(value);
}

template <>
bool Is<RaggedTensor>(nb::handle object) {
  return Boxed<RaggedTensor>::Find(object) != nullptr;
}
template <>
RaggedTensor From<RaggedTensor>(nb::handle object) {
  return Boxed<RaggedTensor>::Get(Converted("to_ragged", object));
}
template <>
nb::object ToPython<RaggedTensor>(const RaggedTensor& value) {
  return Boxed<RaggedTensor>::Make(value);
}

template <>
bool Is<TensorArray>(nb::handle object) {
  return Boxed<TensorArray>::Find(object) != nullptr;
}
template <>
TensorArray From<TensorArray>(nb::handle object) {
  if (const auto* array = Boxed<TensorArray>::Find(object)) return *array;
  return ListFrom<Tensor>(object);
}
template <>
nb::object ToPython<TensorArray>(const TensorArray& value) {
  return Boxed<TensorArray>::Make(value);
}

template <>
bool Is<Value>(nb::handle object) {
  return FindValue(object) || Is<Tensor>(object);
}
template <>
Value From<Value>(nb::handle object) {
  if (std::optional<Value> value = FindValue(object)) return *std::move(value);
  if (auto tensor = BorrowArray(object, Keep::kByTensor)) return *tensor;
  const nb::object converted = Converted("to_value", object);
  if (std::optional<Value> value = FindValue(converted)) return *value;
  return From<Tensor>(converted);
}
template <>
nb::object ToPython<Value>(const Value& value) {
  return ValueToPython(value);
}

template <>
bool Is<Fields>(nb::handle object) {
  return IsInstance(object, "collections.abc", "Mapping");
}
template <>
Fields From<Fields>(nb::handle object) {
  Fields fields;
  for (nb::handle item : Converted("to_fields", object).attr("items")()) {
    fields.Set(nb::cast<std::string>(item[0]), From<Value>(item[1]));
  }
  return fields;
}
template <>
nb::object ToPython<Fields>(const Fields& value) {
  nb::dict fields;
  for (const auto& [name, each] : value) {
    fields[TextToPython(name)] = ValueToPython(each);
  }
  return fields;
}

template <>
bool Is<Variable>(nb::handle object) {
  return Boxed<Variable>::Find(object) != nullptr;
}
template <>
Variable From<Variable>(nb::handle object) {
  return Boxed<Variable>::Get(object);
}
template <>
nb::object ToPython<Variable>(const Variable& value) {
  return PackageAttribute("lithe.variables", "_LIVE")
      .attr("setdefault")(value.id(), Boxed<Variable>::Make(value));
}

}  // namespace lithe::python
