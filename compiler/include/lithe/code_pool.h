// For code that traces again and again, since only a trace shows what a lambda
// computes, but that should compile each program once.

#ifndef LITHE_CODE_POOL_H_
#define LITHE_CODE_POOL_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "lithe/any_int.h"
#include "lithe/function.h"

namespace lithe {
namespace internal {
class KeptCode;
}

// The machine code of the `capacity` programs that were used last. It holds no
// variables. Copies share the code, and any thread may use them.
class CodePool {
 public:
  explicit CodePool(AnyInt capacity = 32);

  // As function.Compile(), unless the pool has code from a trace of the same
  // ops, constants and source lines. The variables may be others.
  absl::Status Compile(const Function& function) const;

  // How often the pool lacked the machine code.
  int64_t compile_count() const;

 private:
  std::shared_ptr<internal::KeptCode> kept_;
};

// A digest of what the latest trace computes, and of the names of its
// variables. Source lines and messages do not count. It is the same in every
// process, but not in every release.
absl::StatusOr<std::string> Fingerprint(const Function& function);

}  // namespace lithe

#endif  // LITHE_CODE_POOL_H_
