#include "runtime/products/levels/level.h"

namespace lithe::core::products {

constinit const LevelRoutines kBaselineRoutines = kThisLevel;

}  // namespace lithe::core::products
