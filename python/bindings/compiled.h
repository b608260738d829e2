// One trace of a Python function.

#ifndef LITHE_PYTHON_BINDINGS_COMPILED_H_
#define LITHE_PYTHON_BINDINGS_COMPILED_H_

#include <vector>

#include "python/bindings/casters.h"

namespace lithe::python {

struct Compiled {
  Compiled(Function traced, bool is_declared)
      : function(std::move(traced)),
        signature(function.signature()),
        declared(is_declared) {}

  Function function;
  Signature signature;
  // False if the signature came from the arguments of a call.
  bool declared;
};

// Defines FunctionBase, whose calls run no Python code if they can help it.
void BindQuickCalls(nb::module_& core);

// Runs the function without the interpreter lock.
std::vector<Value> Call(const Compiled& compiled,
                        const std::vector<Value>& arguments);

}  // namespace lithe::python

#endif  // LITHE_PYTHON_BINDINGS_COMPILED_H_
