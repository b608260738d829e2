#include "runtime/convolutions/levels/level.h"

namespace lithe::core::convolutions {

constinit const LevelKernels kBaselineKernels = kThisLevel;

}  // namespace lithe::core::convolutions
