#include "runtime/call/custom_functions.h"

#include <atomic>
#include <string>

namespace lithe::core {
namespace {

// A list that only grows needs no lock, which a fork could leave held.
struct Named {
  std::string name;
  lithe_op_function* function;
  const Named* next;
};
constinit std::atomic<const Named*> newest = nullptr;

lithe_op_function* Find(const Named* each, std::string_view name) {
  while (each != nullptr && each->name != name) each = each->next;
  return each != nullptr ? each->function : nullptr;
}

}  // namespace

bool AddCustomFunction(std::string_view name, lithe_op_function* function) {
  auto* added = new Named{std::string(name), function, newest};
  do {
    if (lithe_op_function* known = Find(added->next, name)) {
      delete added;
      return known == function;
    }
  } while (!newest.compare_exchange_weak(added->next, added));
  return true;
}

lithe_op_function* FindCustomFunction(std::string_view name) {
  return Find(newest, name);
}

}  // namespace lithe::core
