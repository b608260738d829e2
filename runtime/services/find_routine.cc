#include "runtime/services/find_routine.h"

#include "absl/strings/str_cat.h"
#include "runtime/call/call_state.h"
#include "runtime/routines/optional.h"
#include "runtime/routines/routines.h"

#define LITHE_DECLARE(name) LITHE_OPTIONAL_ROUTINE(name) __attribute__((weak));
LITHE_OPTIONAL_ROUTINES(LITHE_DECLARE)

namespace lithe::core {
namespace {

routines::Routine* Find(std::string_view wanted) {
#define LITHE_FILE(name, Name) \
  if (wanted == #name) return routines::Name;
#include "routines.inc"
#define LITHE_MATCH(name) \
  if (wanted == #name) return lithe_routine_##name;
  LITHE_OPTIONAL_ROUTINES(LITHE_MATCH)
  return nullptr;
}

}  // namespace

bool HasRoutine(std::string_view name) { return Find(name) != nullptr; }

void RunRoutine(Context* context, const char* name, const RoutineCall* call) {
  if (routines::Routine* routine = Find(name)) return routine(context, *call);
  CallState::Of(context).Fail([&] {
    return absl::FailedPreconditionError(
        routines::IsOptional(name)
            ? absl::StrCat("this program was linked without the routine \"",
                           name, "\"; include the library's header in it, or ",
                           "link it with -u ", routines::kOptionalSymbolPrefix,
                           name)
            : absl::StrCat("this runtime has no routine \"", name,
                           "\"; link the runtime of the Lithe that compiled "
                           "the library, or a later one"));
  });
}

}  // namespace lithe::core
