#include "runtime/system/cpu.h"

#include <cstdio>
#include <cstdlib>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "runtime/system/fork.h"

namespace lithe::core {
namespace {

constexpr const char* kNames[] = {"x86-64", "x86-64-v3", "x86-64-v4", "neon"};

CpuLevel BestLevel() {
  for (CpuLevel level : {CpuLevel::kNeon, CpuLevel::kX86V4, CpuLevel::kX86V3}) {
    if (CpuSupports(level)) return level;
  }
  return CpuLevel::kX86Baseline;
}

CpuLevel ChooseLevel() {
  const char* name = std::getenv("LITHE_CPU_LEVEL");
  if (name == nullptr || *name == '\0') return BestLevel();
  absl::StatusOr<CpuLevel> level = ParseCpuLevel(name);
  if (level.ok() && CpuSupports(*level)) return *level;
  std::string cause = level.ok() ? absl::StrCat("this CPU cannot run ", name)
                                 : std::string(level.status().message());
  std::fprintf(stderr, "lithe: ignoring LITHE_CPU_LEVEL: %s\n", cause.c_str());
  return BestLevel();
}

}  // namespace

const char* CpuLevelName(CpuLevel level) {
  return kNames[static_cast<int>(level)];
}

absl::StatusOr<CpuLevel> ParseCpuLevel(std::string_view name) {
  for (int level = 0; level < std::ssize(kNames); ++level) {
    if (name == kNames[level]) return static_cast<CpuLevel>(level);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("unknown CPU level \"", std::string(name),
                   "\"; the levels are ", absl::StrJoin(kNames, ", ")));
}

bool CpuSupports(CpuLevel level) {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (level == CpuLevel::kX86V4) return __builtin_cpu_supports("x86-64-v4");
  if (level == CpuLevel::kX86V3) return __builtin_cpu_supports("x86-64-v3");
  return level == CpuLevel::kX86Baseline;
#else
  return level == CpuLevel::kNeon;
#endif
}

bool CpuIsIntel() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  return __builtin_cpu_is("intel");
#else
  return false;
#endif
}

CpuLevel HostCpuLevel() {
  static constinit std::atomic<CpuLevel*> level = nullptr;
  return MadeOnce(level, [] { return new CpuLevel(ChooseLevel()); });
}

}  // namespace lithe::core
