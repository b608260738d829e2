// Tensors that share memory with NumPy's arrays.

#ifndef LITHE_PYTHON_BINDINGS_ARRAYS_H_
#define LITHE_PYTHON_BINDINGS_ARRAYS_H_

#include <optional>

#include "python/bindings/casters.h"

namespace lithe::python {

enum class Keep { kByCaller, kByTensor };

// The elements of `object` in place, if it is a NumPy array whose type and
// layout Lithe can use as they are. `keep` says who keeps it alive. With
// kByCaller it may also be a tensor of the kind that dlpack.h reads.
std::optional<Tensor> BorrowArray(nb::handle object, Keep keep);

// The value, if `object` is a Tensor, a RaggedTensor or a TensorArray.
std::optional<Value> FindValue(nb::handle object);
nb::object ValueToPython(Value value);

// The buffer protocol of Tensor. What was lent as read-only stays so.
int GetTensorBuffer(PyObject* object, Py_buffer* view, int flags);
void ReleaseTensorBuffer(PyObject* object, Py_buffer* view);

// The address of the elements and whether they are read-only, as NumPy's array
// interface has them.
nb::object MemoryOf(Tensor& tensor);

}  // namespace lithe::python

#endif  // LITHE_PYTHON_BINDINGS_ARRAYS_H_
