#include "runtime/channels/levels/level.h"

namespace lithe::core::channels {

constinit const LevelLoops kScalarLoops = {MakeLoops<float, float>(),
                                           MakeLoops<double, double>()};
constinit const LevelLoops kBaselineLoops = kThisLevel;

}  // namespace lithe::core::channels
