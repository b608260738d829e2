// One trace of a function, and its code once that is compiled.

#ifndef LITHE_COMPILER_FUNCTION_SPECIALIZATION_H_
#define LITHE_COMPILER_FUNCTION_SPECIALIZATION_H_

#include <atomic>

#include "compiler/function/traced_function.h"
#include "runtime/system/fork.h"

namespace lithe::internal {

class KeptCode;

class Specialization {
 public:
  Specialization(TracedFunction traced, const TraceOptions& options)
      : traced_(std::move(traced)),
        backend_(options.backend),
        dump_directory_(options.dump_directory) {}

  const TracedFunction& traced() const { return traced_; }
  bool compiled() const { return compiled_.load(std::memory_order_acquire); }

  // The first caller compiles, or finds the code in `kept`, and the others wait
  // for it.
  const absl::StatusOr<core::Executable>& executable(KeptCode* kept = nullptr) {
    if (!compiled()) CompileOnce(kept);
    return executable_;
  }

 private:
  void CompileOnce(KeptCode* kept);
  absl::StatusOr<core::Executable> Compile(KeptCode* kept) const;

  const TracedFunction traced_;
  const Backend backend_;
  const std::string dump_directory_;
  core::LongMutex mutex_;
  std::atomic<bool> compiled_ = false;
  absl::StatusOr<core::Executable> executable_;
};

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_FUNCTION_SPECIALIZATION_H_
