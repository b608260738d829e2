// The text of failed checks and of print, shared with the interpreter.

#ifndef LITHE_RUNTIME_CORE_MESSAGE_H_
#define LITHE_RUNTIME_CORE_MESSAGE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "lithe/tensor.h"
#include "runtime/core/context.h"

namespace lithe::core {

// The two enums list the element types in one order.
constexpr Element ElementOf(DType dtype) { return static_cast<Element>(dtype); }
constexpr DType DTypeOf(Element element) { return static_cast<DType>(element); }

// A view that is valid while `tensor` lives.
View ViewOf(const Tensor& tensor);

// The text of a check that failed at a row-major `position`.
std::string FormatFailure(const Message& message, int64_t position);

// The text of a print, which shows whole values.
std::string FormatPrint(const Message& message);

// Sends a line to the print sink.
void PrintLine(std::string_view line);

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_CORE_MESSAGE_H_
