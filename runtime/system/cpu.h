// Which instruction sets this machine can run.

#ifndef LITHE_RUNTIME_SYSTEM_CPU_H_
#define LITHE_RUNTIME_SYSTEM_CPU_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "runtime/contract/context.h"

namespace lithe::core {

// "x86-64", "x86-64-v3", "x86-64-v4" or "neon".
const char* CpuLevelName(CpuLevel level);
// The error lists the names.
absl::StatusOr<CpuLevel> ParseCpuLevel(std::string_view name);

// Whether the processor and the operating system can run code of this level.
bool CpuSupports(CpuLevel level);

// For tuning only: it must not change a result.
bool CpuIsIntel();

// The best supported level, or the one that LITHE_CPU_LEVEL names. A name that
// is unknown or unsupported is reported on standard error and ignored.
CpuLevel HostCpuLevel();

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_SYSTEM_CPU_H_
