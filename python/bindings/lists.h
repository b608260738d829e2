// Quick conversions of Python's numbers and of its simplest lists. Each gives
// nothing where lithe/_convert.py has to convert, or to say what is wrong.

#ifndef LITHE_PYTHON_BINDINGS_LISTS_H_
#define LITHE_PYTHON_BINDINGS_LISTS_H_

#include <optional>

#include "python/bindings/casters.h"

namespace lithe::python {

// A scalar, if `dtype` can hold the number.
std::optional<Tensor> NumberAs(PyObject* number, DType dtype);

// A vector from numbers; or a tensor array, or a tensor whose second axis alone
// is ragged, from rows that are arrays or such vectors.
std::optional<Value> ListAs(PyObject* list, const Spec& spec);

}  // namespace lithe::python

#endif  // LITHE_PYTHON_BINDINGS_LISTS_H_
