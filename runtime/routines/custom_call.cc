// Calls a user's C function. The parameters are the number of results, then the
// addresses of the text that starts a failure, of the function's name, and of
// the function, if it was linked. Then come the address of the message that
// ends a failure, and how many of the last operands are only for that to show.

#include <cstring>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "runtime/call/call_state.h"
#include "runtime/call/custom_functions.h"
#include "runtime/call/message.h"
#include "runtime/call/views.h"
#include "runtime/routines/routines.h"

namespace lithe::core::routines {
namespace {

constexpr size_t kMessageSize = 1024;

lithe_dtype TypeInC(Element element) {
  switch (element) {
    case Element::kF32:
      return LITHE_FLOAT32;
    case Element::kF64:
      return LITHE_FLOAT64;
    case Element::kI32:
      return LITHE_INT32;
    case Element::kI64:
      return LITHE_INT64;
    case Element::kBF16:
      return LITHE_BFLOAT16;
    case Element::kBool:
    case Element::kArray:
      break;
  }
  return LITHE_BOOL;
}

int Call(lithe_op_function* function, const RoutineCall& call, char* message) {
  const int64_t result_count = call.parameters[0];
  const int64_t input_count = call.operand_count - call.parameters[5];
  absl::InlinedVector<lithe_op_tensor, 8> tensors;
  const auto add = [&](const View& view) {
    tensors.push_back({view.data, view.dims, internal::Count(ShapeOf(view)),
                       static_cast<int32_t>(view.rank), TypeInC(view.element)});
  };
  for (int64_t i = 0; i < input_count; ++i) add(call.operands[i]);
  for (int64_t i = 0; i < result_count; ++i) {
    const View& result = call.results[i];
    add(result);
    if (BytesOf(result) != 0) std::memset(result.data, 0, BytesOf(result));
  }
  const lithe_op_call arguments = {
      tensors.data(), input_count, tensors.data() + input_count,
      result_count,   message,     kMessageSize};
  return function(&arguments);
}

}  // namespace

void CustomCall(Context* context, const RoutineCall& call) {
  const auto* where = reinterpret_cast<const char*>(call.parameters[1]);
  const auto* name = reinterpret_cast<const char*>(call.parameters[2]);
  auto* function = reinterpret_cast<lithe_op_function*>(call.parameters[3]);
  if (function == nullptr) function = FindCustomFunction(name);
  if (function == nullptr) {
    CallState::Of(context).Fail([&] {
      return absl::FailedPreconditionError(
          absl::StrCat(where, "this process has no function for the op; call ",
                       "RegisterCustomOp(\"", name, "\", function) first"));
    });
  }
  char message[kMessageSize] = {};
  if (const int status = Call(function, call, message); status != 0) {
    CallState::Of(context).Fail([&] {
      const std::string text(message, strnlen(message, kMessageSize));
      const Message note = {reinterpret_cast<const char*>(call.parameters[4]),
                            nullptr, call.operands};
      return absl::InvalidArgumentError(
          where +
          (text.empty() ? "its function returned " + std::to_string(status)
                        : text) +
          FormatFailure(note, 0));
    });
  }
  // Compiled code takes a bool to be 0 or 1.
  for (int64_t i = 0; i < call.parameters[0]; ++i) {
    const View& result = call.results[i];
    if (result.element != Element::kBool) continue;
    auto* bytes = static_cast<unsigned char*>(result.data);
    for (int64_t at = BytesOf(result); at-- > 0;) bytes[at] = bytes[at] != 0;
  }
}

}  // namespace lithe::core::routines
