#include "lithe/location.h"

#include <atomic>
#include <string>

namespace lithe {
namespace {

struct KeptName {
  std::string text;
  KeptName* next;
};

// A copy that lasts for ever. It takes no lock, which a fork could leave held;
// threads that race may each make one.
const char* Keep(std::string_view text) {
  constexpr size_t kLists = 1024;
  static constinit std::atomic<KeptName*> lists[kLists] = {};
  auto& list = lists[std::hash<std::string_view>()(text) % kLists];
  for (KeptName* kept = list; kept != nullptr; kept = kept->next) {
    if (kept->text == text) return kept->text.c_str();
  }
  auto* added = new KeptName{std::string(text), list};
  while (!list.compare_exchange_weak(added->next, added)) {
  }
  return added->text.c_str();
}

}  // namespace

Location Location::At(std::string_view file, uint32_t line, uint32_t column) {
  Location location;
  location.file_ = Keep(file);
  location.line_ = line;
  location.column_ = column;
  return location;
}

}  // namespace lithe
