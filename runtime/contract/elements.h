// Between the public element types and those that generated code passes.

#ifndef LITHE_RUNTIME_CONTRACT_ELEMENTS_H_
#define LITHE_RUNTIME_CONTRACT_ELEMENTS_H_

#include "lithe/dtype.h"
#include "runtime/contract/context.h"

namespace lithe::core {

// The two enums list the element types in one order.
constexpr Element ElementOf(DType dtype) { return static_cast<Element>(dtype); }
constexpr DType DTypeOf(Element element) { return static_cast<DType>(element); }

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_CONTRACT_ELEMENTS_H_
