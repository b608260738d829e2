#include "runtime/attention/levels/level.h"

namespace lithe::core::attention {

constinit const LevelRoutines kX86V4Routines = kThisLevel;

}  // namespace lithe::core::attention
