#include "runtime/routines/optional.h"

#define LITHE_DECLARE(name) LITHE_OPTIONAL_ROUTINE(name);
LITHE_LINALG_ROUTINES(LITHE_DECLARE)

void lithe::core::routines::LinkLinalg() {
#define LITHE_ADDRESS(name) lithe_routine_##name,
  [[gnu::used]] static constexpr decltype(&lithe_routine_lu) kAll[] = {
      LITHE_LINALG_ROUTINES(LITHE_ADDRESS)};
}
