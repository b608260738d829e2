#include "runtime/call/message.h"

#include <cstdlib>
#include <cstring>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "runtime/call/views.h"
#include "runtime/values/format.h"

namespace lithe::core {
namespace {

std::string Format(const Message& message, int64_t position,
                   absl::FunctionRef<std::string(const View&)> show) {
  std::string out;
  for (const char* at = message.text; *at != '\0'; ++at) {
    bool is_brace = *at == '{' || *at == '}';
    if (is_brace && at[1] == *at) {
      out += *at++;
    } else if (std::string_view(at, strnlen(at, 3)) == "{i}") {
      absl::StrAppend(&out, position);
      at += 2;
    } else if (*at == '{' && (at[1] == 's' || at[1] == 'v')) {
      char* end;
      int64_t index = std::strtol(at + 2, &end, 10);
      if (end == at + 2 || *end != '}') {
        out += *at;
        continue;
      }
      out += at[1] == 's' ? absl::StrCat(message.sizes[index])
                          : show(message.values[index]);
      at = end;
    } else {
      out += *at;
    }
  }
  return out;
}

}  // namespace

View ViewOf(const Tensor& tensor) {
  View view = {};
  Describe(tensor, view);
  return view;
}

std::string FormatFailure(const Message& message, int64_t position) {
  return Format(message, position, [&](const View& view) -> std::string {
    int64_t count = internal::Count(ShapeOf(view));
    if (count == 0) return "[]";
    return internal::FormatElement(DTypeOf(view.element), view.data,
                                   position < count ? position : 0);
  });
}

std::string FormatPrint(const Message& message) {
  return Format(message, 0, [](const View& view) {
    return internal::FormatElements(DTypeOf(view.element), ShapeOf(view),
                                    view.data, 0,
                                    internal::IsLong(ShapeOf(view)));
  });
}

}  // namespace lithe::core
