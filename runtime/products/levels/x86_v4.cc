#include "runtime/products/levels/level.h"

namespace lithe::core::products {

constinit const LevelRoutines kX86V4Routines = kThisLevel;

}  // namespace lithe::core::products
