// Between the public element types and those that generated code passes.

#ifndef LITHE_RUNTIME_CONTRACT_ELEMENTS_H_
#define LITHE_RUNTIME_CONTRACT_ELEMENTS_H_

#include "lithe/dtype.h"
#include "runtime/contract/context.h"

namespace lithe::core {

// These switches have no default, so that a new type fails to compile.

constexpr Element ElementOf(DType dtype) {
  switch (dtype) {
    case kFloat32:
      return Element::kF32;
    case kFloat64:
      return Element::kF64;
    case kInt32:
      return Element::kI32;
    case kInt64:
      return Element::kI64;
    case kBool:
      return Element::kBool;
    case kBFloat16:
      return Element::kBF16;
  }
  __builtin_unreachable();
}

// Of the elements of a tensor.
constexpr DType DTypeOf(Element element) {
  switch (element) {
    case Element::kF32:
      return kFloat32;
    case Element::kF64:
      return kFloat64;
    case Element::kI32:
      return kInt32;
    case Element::kI64:
      return kInt64;
    case Element::kBool:
      return kBool;
    case Element::kBF16:
      return kBFloat16;
    case Element::kArray:
      break;
  }
  __builtin_trap();
}

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_CONTRACT_ELEMENTS_H_
