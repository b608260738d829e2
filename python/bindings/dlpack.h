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

// Has a DLPack capsule of uint16 say bfloat16, or the other way round, so that
// NumPy can carry the bits. Returns whether it was of that type.
bool RelabelExchanged(nb::handle capsule, bool as_bfloat16);

}  // namespace lithe::python

#endif  // LITHE_PYTHON_BINDINGS_DLPACK_H_
