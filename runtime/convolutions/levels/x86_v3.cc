#include "runtime/convolutions/levels/level.h"

namespace lithe::core::convolutions {

constinit const LevelKernels kX86V3Kernels = kThisLevel;

}  // namespace lithe::core::convolutions
