#include "runtime/attention/levels/level.h"

namespace lithe::core::attention {

constinit const LevelRoutines kX86V3Routines = kThisLevel;

}  // namespace lithe::core::attention
