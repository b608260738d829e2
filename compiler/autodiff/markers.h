// The ops that mean something to gradients alone.

#ifndef LITHE_COMPILER_AUTODIFF_MARKERS_H_
#define LITHE_COMPILER_AUTODIFF_MARKERS_H_

#include "dialects/lithe/symbols.h"

namespace lithe::autodiff {

// Gives each source of a gradient request an identity that no rewrite can merge
// with an equal value, or see through.
void PinSources(mlir::Operation* function);

// Replaces pins, stop_gradient, tap, custom_gradient and recompute with the
// values that they stand for.
void RemoveMarkers(mlir::Operation* function, ir::SymbolNamer& namer);

}  // namespace lithe::autodiff

#endif  // LITHE_COMPILER_AUTODIFF_MARKERS_H_
