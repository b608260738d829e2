// The text of failed checks and of print, shared with the interpreter.

#ifndef LITHE_RUNTIME_CALL_MESSAGE_H_
#define LITHE_RUNTIME_CALL_MESSAGE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "lithe/tensor.h"
#include "runtime/contract/context.h"
#include "runtime/contract/elements.h"

namespace lithe::core {

// A view that is valid while `tensor` lives.
View ViewOf(const Tensor& tensor);

// The text of a check that failed at a row-major `position`.
std::string FormatFailure(const Message& message, int64_t position);

// The text of a print, which shows whole values.
std::string FormatPrint(const Message& message);

// Sends a line to the print sink. An error is to fail the call.
absl::Status PrintLine(std::string_view line);

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_CALL_MESSAGE_H_
