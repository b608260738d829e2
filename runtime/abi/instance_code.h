// The variant of a library that an Instance runs, bound to its variables.

#ifndef LITHE_RUNTIME_ABI_INSTANCE_CODE_H_
#define LITHE_RUNTIME_ABI_INSTANCE_CODE_H_

#include <string_view>
#include <vector>

#include "lithe/library.h"
#include "runtime/abi/descriptor.h"
#include "runtime/executable/executable.h"

namespace lithe::internal {

struct InstanceCode {
  static const InstanceCode& Of(const Instance& instance) {
    return *instance.code_;
  }

  const lithe_library* library;
  core::CpuLevel level;
  // In the order of the library's functions.
  std::vector<core::Executable> functions;
};

// Nothing else of a library may be read before this has passed.
absl::Status CheckVersion(const lithe_library& library);

absl::StatusOr<int64_t> FunctionIndex(const lithe_library& library,
                                      std::string_view name);

}  // namespace lithe::internal

#endif  // LITHE_RUNTIME_ABI_INSTANCE_CODE_H_
