#include "runtime/routines/optional.h"

#define LITHE_DECLARE(name) LITHE_OPTIONAL_ROUTINE(name);
LITHE_SIGNAL_ROUTINES(LITHE_DECLARE)

void lithe::core::routines::LinkSignals() {
#define LITHE_ADDRESS(name) lithe_routine_##name,
  [[gnu::used]] static constexpr decltype(&lithe_routine_rfft) kAll[] = {
      LITHE_SIGNAL_ROUTINES(LITHE_ADDRESS)};
}
