// One function of a file, ready to call.

#ifndef LITHE_TOOLS_LITHE_CALLABLE_H_
#define LITHE_TOOLS_LITHE_CALLABLE_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lithe/library.h"

namespace lithe::command {

struct Callable {
  // An export or a ".mlir" file goes through the JIT; a shared library is
  // loaded. `checkpoint`, unless it is empty, gives the variables.
  static absl::StatusOr<Callable> Open(const std::string& path,
                                       const std::string& function,
                                       const std::string& checkpoint);

  ProgramState state;
  Signature signature;
  std::function<absl::StatusOr<std::vector<Value>>(const std::vector<Value>&)>
      call;
};

}  // namespace lithe::command

#endif  // LITHE_TOOLS_LITHE_CALLABLE_H_
