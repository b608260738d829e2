// How the values of all rows of a map lie in one tensor.
//
// A *row symbol* has a value of its own in each row, and a size or an axis
// *varies* if it mentions one. The *items* of a shape are the row-major
// positions over its varying axes, row after row; with no such axis each row is
// one item. The *flat* form of a value is `[items, the other dims in
// order...]`:
//
//   [8, 16]        is [rows, 8, 16]
//   [1, 12, n, 32] is [the sum of n, 1, 12, 32]
//   [h, w, 3]      is [the sum of h * w, 3]

#ifndef LITHE_COMPILER_BATCHING_ROWS_H_
#define LITHE_COMPILER_BATCHING_ROWS_H_

#include <map>

#include "compiler/formulas/term.h"
#include "compiler/transforms/regions.h"

namespace lithe::batching {

using internal::Term;
using Dims = llvm::ArrayRef<ir::Size>;

// The rows of a batch and their sizes. It remembers what it emits, so a nested
// region works on a copy.
class Rows {
 public:
  // `outside` tells the symbols that are bound before the one-row code.
  Rows(ir::Emitter& emit, ir::SymbolNamer& namer, const ir::Size& count,
       lithe::IsBound outside)
      : emit_(&emit), namer_(&namer), count_(count), outside_(outside) {}

  // A batch of other rows in the same code, with no row symbol declared yet.
  Rows Other(const ir::Size& count) const;

  ir::Emitter& emit() const { return *emit_; }
  ir::SymbolNamer& namer() const { return *namer_; }
  const ir::Size& count() const { return count_; }

  // These declare a row symbol: by an i64 `[rows]`, or by splits.
  void BindLengths(const ir::Size& symbol, mlir::Value lengths);
  void BindSplits(const ir::Size& symbol, mlir::Value splits,
                  std::optional<ir::Size> total);
  // In the order of their declaration.
  Dims symbols() const { return symbols_; }

  // Declares a symbol of the one-row code that is the same in all rows.
  void BindShared(const ir::Size& symbol) { shared_.insert(symbol.AsSymbol()); }
  bool IsRowSymbol(llvm::StringRef name) const { return names_.contains(name); }
  bool IsBound(llvm::StringRef name) const {
    return IsRowSymbol(name) || shared_.contains(name) || outside_(name);
  }

  bool Varies(const ir::Size& size) const;
  bool Varies(Dims shape) const;
  // The dims that vary, and those that do not.
  ir::Shape Varying(Dims shape) const;
  ir::Shape Uniform(Dims shape) const;
  // Where an axis that does not vary is in the flat form.
  int FlatAxis(Dims shape, int axis) const;

  // The value of any size in each row, as an i64 `[rows]`.
  Term Lengths(const ir::Size& size);

  // The number of items, and the splits that divide them into rows.
  ir::Size Items(Dims shape);
  Term Splits(Dims shape);
  // All splits but the last.
  Term Starts(Dims shape);
  ir::Shape FlatShape(Dims shape);
  ir::TensorType FlatType(mlir::Type type);

  // These have an i64 for each item: its row, its row-major place among the
  // items of that row, and its index on a varying axis.
  Term RowIds(Dims shape);
  Term Places(Dims shape);
  Term Positions(Dims shape, int axis);
  // `[rows, ...]` as `[items, ...]`.
  Term ForItems(mlir::Value per_row, Dims shape);

 private:
  // The items of all shapes whose varying dims have this product.
  struct Space {
    ir::Size per_row;
    mlir::Value splits = nullptr;
    std::optional<ir::Size> total = std::nullopt;
    mlir::Value row_ids = nullptr;
  };

  Space& SpaceOf(Dims shape);
  std::optional<ir::Size> KnownTotal(const ir::Size& per_row);
  Term LengthsOfAtom(const std::shared_ptr<const ir::Size::Atom>& atom);

  ir::Emitter* emit_;
  ir::SymbolNamer* namer_;
  ir::Size count_;
  lithe::IsBound outside_;
  llvm::StringSet<> shared_;
  ir::Shape symbols_;
  llvm::StringSet<> names_;
  std::map<ir::Size::Digest, mlir::Value> lengths_;
  std::map<ir::Size::Digest, Space> spaces_;
};

// 0, then the running sums of an i64 vector.
Term SplitsOf(const Term& lengths);

}  // namespace lithe::batching

#endif  // LITHE_COMPILER_BATCHING_ROWS_H_
