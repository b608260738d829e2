// DLPack's exchange table, by which a framework describes a tensor without
// running Python code.

#ifndef LITHE_PYTHON_BINDINGS_DLPACK_H_
#define LITHE_PYTHON_BINDINGS_DLPACK_H_

#include <optional>

#include "python/bindings/casters.h"

namespace lithe::python {

// The elements of `object` in place, if its class has such a table and Lithe
// can use them as they are. The caller keeps `object` alive.
std::optional<Tensor> BorrowExchanged(nb::handle object);

}  // namespace lithe::python

#endif  // LITHE_PYTHON_BINDINGS_DLPACK_H_
