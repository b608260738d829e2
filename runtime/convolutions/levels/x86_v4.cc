#include "runtime/convolutions/levels/level.h"

namespace lithe::core::convolutions {

constinit const LevelKernels kX86V4Kernels = kThisLevel;

}  // namespace lithe::core::convolutions
