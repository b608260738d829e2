// Bounds the memory that moving work across the boundary of a scan can add.

#ifndef LITHE_COMPILER_TRANSFORMS_TRIP_BLOCKS_H_
#define LITHE_COMPILER_TRANSFORMS_TRIP_BLOCKS_H_

#include "compiler/transforms/scan_editor.h"

namespace lithe {

// What the wholes of one block of trips may add up to, unless one trip has
// more.
inline constexpr int64_t kMaxAddedElements = 4 << 20;

// The elements of the tensors among `values`.
ir::Size CountOf(mlir::ValueRange values);

// Whether the wholes of `values` are proved to be small, or at most twice the
// sequences and outputs that the scan has anyway.
bool HaveModestWholes(ScanEditor& scan, mlir::ValueRange values);

// Nests the scan in a new one, which hands it a block of its trips at a time.
// The blocks follow from shapes alone, and keep the wholes of `values` within
// the bound; a small job is one block. Then calls `edit` on the inner scan. No
// value that it makes for a block has a whole in the outer scan, so neither a
// tape nor a later pass can undo the bound.
//
// The edits of `scan` must be committed, and it cannot be used afterwards.
void EditInBlocksOfTrips(ScanEditor& scan, mlir::ValueRange values,
                         IsBound outside, ir::SymbolNamer& namer,
                         llvm::function_ref<void(ScanEditor&, IsBound)> edit);

}  // namespace lithe

#endif  // LITHE_COMPILER_TRANSFORMS_TRIP_BLOCKS_H_
