#include "lithe/location.h"

#include <mutex>
#include <set>
#include <string>

namespace lithe {

Location Location::At(std::string_view file, uint32_t line, uint32_t column) {
  static std::mutex mutex;
  static auto* const files = new std::set<std::string, std::less<>>;
  const std::lock_guard lock(mutex);
  auto kept = files->find(file);
  if (kept == files->end()) kept = files->emplace(file).first;
  Location location;
  location.file_ = kept->c_str();
  location.line_ = line;
  location.column_ = column;
  return location;
}

}  // namespace lithe
