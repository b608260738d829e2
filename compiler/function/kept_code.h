// What the copies of a CodePool share.

#ifndef LITHE_COMPILER_FUNCTION_KEPT_CODE_H_
#define LITHE_COMPILER_FUNCTION_KEPT_CODE_H_

#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "compiler/function/traced_function.h"
#include "compiler/jit/jit.h"

namespace lithe::internal {

class KeptCode {
 public:
  explicit KeptCode(int64_t capacity) : capacity_(capacity) {}

  // Covers everything that decides the machine code.
  static std::string KeyOf(const TracedFunction& traced);

  std::optional<JitCode> Find(const std::string& key);
  void Add(const std::string& key, const JitCode& code);
  int64_t added_count() const;

 private:
  const int64_t capacity_;
  mutable std::mutex mutex_;
  std::list<std::pair<std::string, JitCode>> entries_;  // Latest first.
  int64_t added_count_ = 0;
};

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_FUNCTION_KEPT_CODE_H_
