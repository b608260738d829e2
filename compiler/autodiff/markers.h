// The ops that mean something to gradients alone.

#ifndef LITHE_COMPILER_AUTODIFF_MARKERS_H_
#define LITHE_COMPILER_AUTODIFF_MARKERS_H_

#include "dialects/lithe/symbols.h"

namespace lithe::autodiff {

// Replaces pins, stop_gradient, tap, custom_gradient and recompute with the
// values that they stand for.
void RemoveMarkers(mlir::Operation* function, ir::SymbolNamer& namer);

}  // namespace lithe::autodiff

#endif  // LITHE_COMPILER_AUTODIFF_MARKERS_H_
