// What the passes that rewrite loops and branches have in common.

#ifndef LITHE_COMPILER_TRANSFORMS_REGIONS_H_
#define LITHE_COMPILER_TRANSFORMS_REGIONS_H_

#include <functional>

#include "dialects/lithe/emitter.h"
#include "dialects/lithe/properties.h"
#include "dialects/lithe/symbols.h"
#include "llvm/ADT/SetVector.h"

namespace lithe {

// Tells whether a symbol is bound at some point of the program.
using IsBound = llvm::function_ref<bool(llvm::StringRef)>;

bool AllBound(const ir::Size& size, IsBound is_bound);
bool AllBound(llvm::ArrayRef<ir::Size> sizes, IsBound is_bound);
// For the symbols of the op itself, not of those nested in it.
bool AllBound(mlir::Operation* op, IsBound is_bound);

// The values that an op's regions use but do not define, by first use.
llvm::SetVector<mlir::Value> Captures(mlir::Operation* op);

// Visits each op under `root` after the ops nested in it, with the symbols that
// are bound before it. `visit` may replace the op with any number of ops.
void WalkInScope(mlir::Operation* root,
                 llvm::function_ref<void(mlir::Operation*, IsBound)> visit);

// Erases the ops of a block that have no effect and that nothing uses, by value
// or by symbol. `on_entry` covers all but the symbols of the block's arguments.
void EraseDeadOps(mlir::Block& block, IsBound on_entry);

// Inserts before `op` a twin with other results, which takes over its regions.
// The caller replaces the results of `op`, and erases it.
mlir::Operation* WithResults(mlir::Operation* op, mlir::TypeRange types);

// An ir::SymbolMap that gives a fresh name to each symbol of a region's own, so
// that its code can stand anywhere.
class Renamer {
 public:
  Renamer(std::function<bool(llvm::StringRef)> outside, ir::SymbolNamer& namer)
      : outside_(std::move(outside)), namer_(namer) {}

  std::optional<ir::Size> operator()(llvm::StringRef symbol);

 private:
  std::function<bool(llvm::StringRef)> outside_;
  ir::SymbolNamer& namer_;
  llvm::StringMap<ir::Size> fresh_;
};

// Moves the ops of `region` before its parent, and returns what they yield. The
// caller renames the region's own symbols first, and erases the parent.
llvm::SmallVector<mlir::Value> Unwrap(mlir::Region& region);

// Binds the symbols that `op` would, to the dims of the `values` that take the
// place of its results.
void BindResultSymbols(ir::Emitter& emit, mlir::Operation* op,
                       mlir::ValueRange values, IsBound is_bound);

}  // namespace lithe

#endif  // LITHE_COMPILER_TRANSFORMS_REGIONS_H_
