// What lithe/nn/_copies.py needs to take a module apart and put it together.

#ifndef LITHE_PYTHON_BINDINGS_MODULES_H_
#define LITHE_PYTHON_BINDINGS_MODULES_H_

#include "python/bindings/casters.h"

namespace lithe::python {

void BindModules(nb::module_& core);

}  // namespace lithe::python

#endif  // LITHE_PYTHON_BINDINGS_MODULES_H_
