#include "runtime/channels/levels/level.h"

namespace lithe::core::channels {

constinit const LevelLoops kX86V3Loops = kThisLevel;

}  // namespace lithe::core::channels
