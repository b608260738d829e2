#include "runtime/system/quotas.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "runtime/system/system.h"

namespace lithe::core {
namespace {

using Words = std::vector<absl::string_view>;

constinit std::atomic<const char*> root_folder = "";
constinit std::atomic<int64_t> machine_memory = 0;

// Empty if the file cannot be read.
std::string Read(const std::string& path) {
  std::string text;
  const int file =
      open((root_folder.load() + path).c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return text;
  char block[4096];
  for (ssize_t got = 0; (got = read(file, block, sizeof(block))) > 0;) {
    text.append(block, got);
  }
  close(file);
  return text;
}

// 0 for "max", and for a file that is missing.
int64_t ReadNumber(const std::string& path) {
  return std::strtoll(Read(path).c_str(), nullptr, 10);
}

// The number on the line that starts with `key`, or 0.
int64_t Field(const std::string& lines, const std::string& key) {
  const size_t at = ("\n" + lines).find("\n" + key);
  if (at == std::string::npos) return 0;
  return std::strtoll(lines.c_str() + at + key.size(), nullptr, 10);
}

bool Lists(absl::string_view list, absl::string_view word) {
  const Words words = absl::StrSplit(list, ',');
  return std::ranges::find(words, word) != words.end();
}

std::string Unescaped(absl::string_view path) {
  std::string plain;
  return absl::CUnescape(path, &plain) ? plain : std::string(path);
}

// The process's place in the hierarchy of version 1 that has `controller`, or
// with "" in that of version 2.
std::string OwnCgroup(const std::string& memberships,
                      absl::string_view controller) {
  for (absl::string_view line : absl::StrSplit(memberships, '\n')) {
    const Words parts = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (parts.size() == 3 && Lists(parts[1], controller)) {
      return std::string(parts[2]);
    }
  }
  return "/";
}

// Adds the folders from the cgroup `own` up to `mount`, which shows the cgroup
// `top`. A container's mount shows only its own part of the hierarchy.
void AddFolders(const std::string& mount, std::string top, std::string own,
                std::vector<std::string>& folders) {
  if (top == "/") top.clear();
  if (own == "/") own.clear();
  const bool inside = absl::StartsWith(own + "/", top + "/") &&
                      !absl::StartsWith(own.substr(top.size()), "/..");
  for (own = inside ? own.substr(top.size()) : ""; !own.empty();
       own.resize(own.rfind('/'))) {
    folders.push_back(mount + own);
  }
  folders.push_back(mount);
}

// The folders of every cgroup whose `controller` may limit this process.
std::vector<std::string> CgroupFolders(const char* controller) {
  const std::string memberships = Read("/proc/self/cgroup");
  const std::string own_v1 = OwnCgroup(memberships, controller);
  const std::string own_v2 = OwnCgroup(memberships, "");
  const std::string mounts = Read("/proc/self/mountinfo");
  std::vector<std::string> folders;
  for (absl::string_view line : absl::StrSplit(mounts, '\n')) {
    const size_t dash = line.find(" - cgroup");
    if (dash == absl::string_view::npos) continue;
    // "id parent device top mount ... - type source options".
    const Words place = absl::StrSplit(line.substr(0, dash), ' ');
    const Words kind = absl::StrSplit(line.substr(dash + 3), ' ');
    if (place.size() < 5 || kind.size() < 3) continue;
    const bool is_v2 = kind[0] == "cgroup2";
    if (!is_v2 && !Lists(kind[2], controller)) continue;
    AddFolders(Unescaped(place[4]), Unescaped(place[3]),
               is_v2 ? own_v2 : own_v1, folders);
  }
  if (folders.empty()) {
    const std::string usual = "/sys/fs/cgroup";
    AddFolders(usual, "/", own_v2, folders);
    AddFolders(usual + "/" + controller, "/", own_v1, folders);
  }
  return folders;
}

int64_t PhysicalMemory() { return sysconf(_SC_PHYS_PAGES) * PageBytes(); }

// 0 if there is none below the physical memory.
int64_t MemoryLimitOf(const std::string& folder) {
  int64_t limit = ReadNumber(folder + "/memory.max");
  if (limit == 0) limit = ReadNumber(folder + "/memory.limit_in_bytes");
  return limit < PhysicalMemory() ? std::max<int64_t>(limit, 0) : 0;
}

}  // namespace

CpuQuota ReadCpuQuota() {
  CpuQuota lowest;
  for (const std::string& folder : CgroupFolders("cpu")) {
    const std::string both = Read(folder + "/cpu.max");
    char* rest = nullptr;
    int64_t time = std::strtoll(both.c_str(), &rest, 10);
    int64_t period = std::strtoll(rest, nullptr, 10);
    if (both.empty()) {
      time = ReadNumber(folder + "/cpu.cfs_quota_us");
      if (time > 0) period = ReadNumber(folder + "/cpu.cfs_period_us");
    }
    if (time <= 0 || period <= 0) continue;
    const double cpus = static_cast<double>(time) / period;
    if (lowest.cpus != 0 && cpus > lowest.cpus) continue;
    struct stat about = {};
    stat((root_folder.load() + folder).c_str(), &about);
    lowest = {cpus, about.st_ino};
  }
  return lowest;
}

int64_t MachineMemory() {
  int64_t lowest = machine_memory.load(std::memory_order_relaxed);
  if (lowest != 0) [[likely]] {
    return lowest;
  }
  lowest = PhysicalMemory();
  for (const std::string& folder : CgroupFolders("memory")) {
    if (int64_t limit = MemoryLimitOf(folder)) lowest = std::min(lowest, limit);
  }
  return machine_memory = lowest;
}

int64_t ReadFreeMemory() {
  const std::string host = Read("/proc/meminfo");
  const int64_t held = Field(host, "AnonPages:") + Field(host, "Shmem:");
  int64_t lowest = PhysicalMemory() + 1024 * (Field(host, "SwapFree:") - held);
  for (const std::string& folder : CgroupFolders("memory")) {
    int64_t left = MemoryLimitOf(folder);
    if (left == 0) continue;
    const std::string use = Read(folder + "/memory.stat");
    left -= absl::StrContains(use, "total_rss ")
                ? Field(use, "total_rss ") + Field(use, "total_shmem ")
                : Field(use, "anon ") + Field(use, "shmem ");
    lowest = std::min(lowest, left);
  }
  return lowest;
}

uint64_t ReadHostId() {
  std::string id = Read("/proc/sys/kernel/random/boot_id");
  if (id.empty()) {
    id.resize(256);
    gethostname(id.data(), id.size());
  }
  return std::hash<std::string>()(id);
}

void ReadQuotasUnder(const char* root) {
  root_folder = root;
  machine_memory = 0;
}

}  // namespace lithe::core
