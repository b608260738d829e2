#define pocketfft lithe_pocketfft  // NOLINT: the name is theirs.
#include "runtime/signals/levels/lanes.h"

namespace lithe::core::signals {

constinit const Transforms kScalarTransforms = {Lanes<float, 1>::kTransform,
                                                Lanes<double, 1>::kTransform};
constinit const Transforms kBaselineTransforms = {Lanes<float, 4>::kTransform,
                                                  Lanes<double, 2>::kTransform};

}  // namespace lithe::core::signals
