// Machine code kept on disk from run to run, if LITHE_CACHE_DIR names a folder.

#ifndef LITHE_COMPILER_JIT_CODE_CACHE_H_
#define LITHE_COMPILER_JIT_CODE_CACHE_H_

#include <optional>
#include <string>
#include <vector>

#include "mlir/IR/BuiltinOps.h"
#include "runtime/contract/context.h"

namespace lithe {

// The place of one program, at one CPU level, by this build of the compiler.
class CacheEntry {
 public:
  // Nothing if the cache is off. `module` is as it was traced.
  static std::optional<CacheEntry> For(mlir::ModuleOp module,
                                       core::CpuLevel level);

  // Nothing if the entry is missing or damaged.
  std::optional<std::vector<std::string>> Read() const;
  // A failure costs only the next run's time, so it is a warning.
  void Write(const std::vector<std::string>& objects) const;

 private:
  std::string folder_;
  std::string key_;
};

// A digest of the compiler's sources, which the build generates.
extern const char kCompilerDigest[];

// Of the parts, one after another.
std::string HexDigest(std::initializer_list<llvm::StringRef> parts);

}  // namespace lithe

#endif  // LITHE_COMPILER_JIT_CODE_CACHE_H_
