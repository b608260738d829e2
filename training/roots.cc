#include "training/roots.h"

#include <map>
#include <mutex>

#include "training/process_mutex.h"

namespace lithe::internal {
namespace {

// Needs the lock.
std::map<const void*, const nn::Module*>& Roots() {
  static auto* const roots = new std::map<const void*, const nn::Module*>;
  return *roots;
}

}  // namespace

void AddRoot(const nn::Module* module) {
  const std::lock_guard lock(process_mutex);
  Roots()[module] = module;
}

void RemoveRoot(const nn::Module* module) {
  const std::lock_guard lock(process_mutex);
  Roots().erase(module);
}

std::vector<const nn::Module*> RootsBetween(const void* begin,
                                            const void* end) {
  const std::lock_guard lock(process_mutex);
  std::vector<const nn::Module*> found;
  const auto last = Roots().lower_bound(end);
  for (auto each = Roots().lower_bound(begin); each != last; ++each)
    found.push_back(each->second);
  return found;
}

}  // namespace lithe::internal
