#include "runtime/channels/levels/level.h"

namespace lithe::core::channels {

constinit const LevelLoops kX86V3Loops = {kLoopsOf<float>, kLoopsOf<double>};

}  // namespace lithe::core::channels
