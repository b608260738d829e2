#include "python/bindings/arrays.h"

#include <algorithm>

#include "python/bindings/boxed.h"

namespace lithe::python {
namespace {

static_assert(std::is_same_v<Py_ssize_t, int64_t>);

std::optional<DType> DTypeOfFormat(const char* format) {
  if (format[0] == 0 || format[1] != 0) return std::nullopt;
  switch (format[0]) {
    case 'f':
      return kFloat32;
    case 'd':
      return kFloat64;
    case 'i':
      return kInt32;
    case 'l':
    case 'q':
      return kInt64;
    case '?':
      return kBool;
    default:
      return std::nullopt;
  }
}

const char* FormatOf(DType dtype) {
  switch (dtype) {
    case kFloat32:
      return "f";
    case kFloat64:
      return "d";
    case kInt32:
      return "i";
    case kInt64:
      return "l";
    case kBool:
      break;
  }
  return "?";
}

PyObject* ArrayType() {
  // The interpreter lock guards it; a guard of C++'s could deadlock with that.
  static PyObject* type = nullptr;
  if (type == nullptr) {
    type = PackageAttribute("numpy", "ndarray").release().ptr();
  }
  return type;
}

}  // namespace

std::optional<Tensor> BorrowArray(nb::handle object, Keep keep) {
  if (object.type().ptr() != ArrayType()) return std::nullopt;
  Py_buffer view;
  if (PyObject_GetBuffer(object.ptr(), &view,
                         PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  std::optional<Tensor> borrowed;
  const std::optional<DType> dtype = DTypeOfFormat(view.format);
  if (dtype && reinterpret_cast<uintptr_t>(view.buf) % view.itemsize == 0) {
    absl::StatusOr<Tensor> tensor = Tensor::BorrowBytes(
        *dtype, ShapeView(view.shape, view.ndim), view.buf, view.len,
        keep == Keep::kByTensor ? Share(object) : nullptr);
    if (tensor.ok()) borrowed = *std::move(tensor);
  }
  PyBuffer_Release(&view);
  return borrowed;
}

std::optional<Value> FindValue(nb::handle object) {
  if (const auto* tensor = Boxed<Tensor>::Find(object)) return *tensor;
  if (const auto* ragged = Boxed<RaggedTensor>::Find(object)) return *ragged;
  if (const auto* array = Boxed<TensorArray>::Find(object)) return *array;
  return std::nullopt;
}

nb::object ValueToPython(Value value) {
  if (value.tensor() != nullptr) {
    return Boxed<Tensor>::Make(*std::move(value).As<Tensor>());
  }
  if (value.ragged() != nullptr) {
    return Boxed<RaggedTensor>::Make(*value.ragged());
  }
  return Boxed<TensorArray>::Make(*std::move(value).As<TensorArray>());
}

int GetTensorBuffer(PyObject* object, Py_buffer* view, int flags) {
  Tensor& tensor = *Boxed<Tensor>::Find(object);
  static int64_t nothing = 0;
  void* data = tensor.data() != nullptr ? tensor.mutable_data() : &nothing;
  if (PyBuffer_FillInfo(view, object, data, tensor.byte_size(), /*readonly=*/0,
                        flags) != 0) {
    return -1;
  }
  if ((flags & PyBUF_ND) == 0) return 0;
  view->itemsize = SizeOf(tensor.dtype());
  view->ndim = tensor.rank();
  view->shape = const_cast<int64_t*>(tensor.shape().data());
  if (view->format) view->format = const_cast<char*>(FormatOf(tensor.dtype()));
  if (view->strides == nullptr) return 0;
  view->internal = view->strides = new Py_ssize_t[view->ndim];
  Py_ssize_t stride = view->itemsize;
  for (int axis = view->ndim - 1; axis >= 0; --axis) {
    view->strides[axis] = stride;
    stride *= std::max<int64_t>(view->shape[axis], 1);
  }
  return 0;
}

void ReleaseTensorBuffer(PyObject*, Py_buffer* view) {
  delete[] static_cast<Py_ssize_t*>(view->internal);
}

}  // namespace lithe::python
