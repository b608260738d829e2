#include "python/bindings/arrays.h"

#include <algorithm>
#include <map>
#include <string_view>

#include "python/bindings/boxed.h"
#include "python/bindings/dlpack.h"

namespace lithe::python {
namespace {

static_assert(std::is_same_v<Py_ssize_t, int64_t>);

std::optional<DType> DTypeOfFormat(const char* format) {
  // That of the arrays in which lithe/_bfloat16.py holds the bits.
  if (std::string_view(format) == "T{H:bfloat16:}") return kBFloat16;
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
    case kBFloat16:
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

// The start and the end of each read-only array that a tensor uses. The
// interpreter lock guards it.
std::multimap<uintptr_t, uintptr_t>& ReadOnlyRanges() {
  static auto* const ranges = new std::multimap<uintptr_t, uintptr_t>;
  return *ranges;
}

bool IsReadOnly(const void* data) {
  const auto address = reinterpret_cast<uintptr_t>(data);
  const auto& ranges = ReadOnlyRanges();
  // The nearest comes first, and is nearly always the one.
  return std::any_of(std::reverse_iterator(ranges.upper_bound(address)),
                     ranges.rend(),
                     [&](const auto& range) { return address < range.second; });
}

// Never null.
void* StartOf(Tensor& tensor) {
  static int64_t nothing = 0;
  return tensor.data() != nullptr ? tensor.mutable_data() : &nothing;
}

std::shared_ptr<const void> OwnerOf(nb::handle array, const Py_buffer& view) {
  if (view.readonly == 0) return Share(array);
  const auto start = reinterpret_cast<uintptr_t>(view.buf);
  const auto range = ReadOnlyRanges().emplace(start, start + view.len);
  return SharedObject(array.inc_ref().ptr(), [range](PyObject* held) {
    WithLock([&] {
      ReadOnlyRanges().erase(range);
      Py_DECREF(held);
    });
  });
}

// NumPy takes any byte but 0 for true, and compiled code only 1.
bool IsWellFormed(const Tensor& tensor) {
  if (tensor.dtype() != kBool) return true;
  const auto* bytes = static_cast<const uint8_t*>(tensor.data());
  uint8_t bits = 0;
  for (int64_t i = 0, size = tensor.size(); i < size; ++i) bits |= bytes[i];
  return bits <= 1;
}

std::optional<Tensor> BorrowBuffer(nb::handle object, Keep keep) {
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
        keep == Keep::kByTensor ? OwnerOf(object, view) : nullptr);
    if (tensor.ok()) borrowed = *std::move(tensor);
  }
  PyBuffer_Release(&view);
  return borrowed;
}

}  // namespace

std::optional<Tensor> BorrowArray(nb::handle object, Keep keep) {
  std::optional<Tensor> borrowed;
  if (object.type().ptr() == ArrayType()) {
    borrowed = BorrowBuffer(object, keep);
  } else if (keep == Keep::kByCaller && !Boxed<Tensor>::Find(object)) {
    borrowed = BorrowExchanged(object);
  }
  if (borrowed && !IsWellFormed(*borrowed)) borrowed.reset();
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

nb::object MemoryOf(Tensor& tensor) {
  void* data = StartOf(tensor);
  return nb::make_tuple(reinterpret_cast<uintptr_t>(data), IsReadOnly(data));
}

int GetTensorBuffer(PyObject* object, Py_buffer* view, int flags) {
  Tensor& tensor = *Boxed<Tensor>::Find(object);
  if (tensor.dtype() == kBFloat16 && (flags & PyBUF_FORMAT) != 0) {
    view->obj = nullptr;
    PyErr_SetString(PyExc_BufferError,
                    "a buffer has no format for bfloat16; use DLPack, or cast "
                    "the tensor to float32");
    return -1;
  }
  void* data = StartOf(tensor);
  if (PyBuffer_FillInfo(view, object, data, tensor.byte_size(),
                        IsReadOnly(data), flags) != 0) {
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
