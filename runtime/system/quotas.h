// What the machine, the process's cgroup and that one's ancestors allow.

#ifndef LITHE_RUNTIME_SYSTEM_QUOTAS_H_
#define LITHE_RUNTIME_SYSTEM_QUOTAS_H_

#include <cstdint>

namespace lithe::core {

struct CpuQuota {
  double cpus = 0;  // 0 if there is no quota.
  // Equal in the processes of a host that share the quota.
  uint64_t group = 0;
};
CpuQuota ReadCpuQuota();

// The bytes of physical memory, or the lowest limit of a cgroup.
int64_t MachineMemory();

// How many more bytes could be touched now without the system's killing a
// process. Memory that it can take back, such as cached files, counts as free.
int64_t ReadFreeMemory();

// Equal in the processes of one host, in containers too.
uint64_t ReadHostId();

// For tests: reads /proc and /sys under `root` from now on, which must last
// until the next call. "" is the real machine.
void ReadQuotasUnder(const char* root);

}  // namespace lithe::core

#endif  // LITHE_RUNTIME_SYSTEM_QUOTAS_H_
