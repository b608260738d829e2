#include "runtime/attention/levels/level.h"

namespace lithe::core::attention {

constinit const LevelRoutines kBaselineRoutines = kThisLevel;

}  // namespace lithe::core::attention
