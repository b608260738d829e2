#include "python/bindings/lists.h"

#include <cmath>

#include "python/bindings/arrays.h"

namespace lithe::python {
namespace {

template <typename T>
bool Read(PyObject* number, T& element) {
  if constexpr (std::is_same_v<T, bool>) {
    element = number == Py_True;
    return PyBool_Check(number);
  } else if (PyLong_CheckExact(number)) {
    int overflow = 0;
    const int64_t whole = PyLong_AsLongLongAndOverflow(number, &overflow);
    element = static_cast<T>(whole);
    return overflow == 0 &&
           (!std::is_same_v<T, int32_t> || std::in_range<int32_t>(whole));
  } else if constexpr (IsFloat(kDTypeOf<T>)) {
    if (!PyFloat_CheckExact(number)) return false;
    const double real = PyFloat_AsDouble(number);
    element = static_cast<T>(real);
    return !std::isinf(element) || std::isinf(real);
  }
  return false;
}

std::optional<Tensor> VectorAs(PyObject* list, DType dtype) {
  const Py_ssize_t size = PyList_Size(list);
  absl::StatusOr<Tensor> vector = Tensor::Uninitialized(dtype, {size});
  const bool fits = vector.ok() && VisitDType(dtype, [&]<typename T>(T) {
                      T* elements = vector->mutable_data<T>();
                      for (Py_ssize_t i = 0; i < size; ++i) {
                        if (!Read(PyList_GetItem(list, i), elements[i]))
                          return false;
                      }
                      return true;
                    });
  return fits ? std::optional(*std::move(vector)) : std::nullopt;
}

}  // namespace

std::optional<Tensor> NumberAs(PyObject* number, DType dtype) {
  return VisitDType(dtype, [&]<typename T>(T element) {
    return Read(number, element) ? std::optional(Tensor::Scalar(element))
                                 : std::nullopt;
  });
}

std::optional<Value> ListAs(PyObject* list, const Spec& spec) {
  if (!PyList_CheckExact(list)) return std::nullopt;
  if (spec.kind() == Spec::Kind::kTensor) {
    return spec.rank() == 1 ? VectorAs(list, spec.dtype()) : std::nullopt;
  }
  const bool is_array = spec.kind() == Spec::Kind::kTensorArray;
  if (!is_array && (spec.ragged_rank() != 1 || !spec.dims()[1].is_ragged())) {
    return std::nullopt;
  }
  std::vector<Tensor> rows;
  for (Py_ssize_t i = 0; i < PyList_Size(list); ++i) {
    PyObject* item = PyList_GetItem(list, i);
    // A ragged tensor copies its rows at once.
    std::optional<Tensor> row =
        PyList_CheckExact(item)
            ? VectorAs(item, spec.dtype())
            : BorrowArray(item, is_array ? Keep::kByTensor : Keep::kByCaller);
    if (!row || row->dtype() != spec.dtype() ||
        row->rank() != spec.rank() - (is_array ? 0 : 1)) {
      return std::nullopt;
    }
    rows.push_back(*std::move(row));
  }
  if (is_array) return rows;
  absl::StatusOr<RaggedTensor> ragged = RaggedTensor::FromTensors(rows, 1);
  return ragged.ok() ? std::optional<Value>(*std::move(ragged)) : std::nullopt;
}

}  // namespace lithe::python
