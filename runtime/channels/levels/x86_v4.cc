#include "runtime/channels/levels/level.h"

namespace lithe::core::channels {

constinit const LevelLoops kX86V4Loops = {kLoopsOf<float>, kLoopsOf<double>};

}  // namespace lithe::core::channels
