// The C functions of users' own ops, by name, for the JIT and the interpreter.
// A compiled library refers to their symbols instead.

#ifndef LITHE_RUNTIME_CALL_CUSTOM_FUNCTIONS_H_
#define LITHE_RUNTIME_CALL_CUSTOM_FUNCTIONS_H_

#include <string_view>

#include "lithe/c_op.h"

namespace lithe::core {

// Returns whether the name now has that function. It keeps its first one.
bool AddCustomFunction(std::string_view name, lithe_op_function* function);

// Null unless it was added: a file must not reach the process's other
// functions.
lithe_op_function* FindCustomFunction(std::string_view name);

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_CALL_CUSTOM_FUNCTIONS_H_
