// A hook with which tests find how much a result depends on rounding.

#ifndef LITHE_COMPILER_INTERPRETER_ROUNDING_H_
#define LITHE_COMPILER_INTERPRETER_ROUNDING_H_

#include <cfenv>

namespace lithe::interpreter {

// How this thread's interpreted calls round each operation.
inline thread_local int rounding = FE_TONEAREST;

}  // namespace lithe::interpreter

#endif  // LITHE_COMPILER_INTERPRETER_ROUNDING_H_
