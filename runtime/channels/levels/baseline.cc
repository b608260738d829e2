#include "runtime/channels/levels/level.h"

namespace lithe::core::channels {

constinit const LevelLoops kScalarLoops = {kLoopsOf<float, float>,
                                           kLoopsOf<double, double>};
constinit const LevelLoops kBaselineLoops = {kLoopsOf<float>, kLoopsOf<double>};

}  // namespace lithe::core::channels
