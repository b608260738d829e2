// A table that is zero but for some rows, and the values that are made from it
// element by element.

#ifndef LITHE_COMPILER_LOWERING_SPARSE_TABLE_H_
#define LITHE_COMPILER_LOWERING_SPARSE_TABLE_H_

#include "dialects/lithe/emitter.h"
#include "dialects/lithe/symbols.h"
#include "llvm/ADT/SetVector.h"

namespace lithe::lowering {

// Each *member* has one value in all the rows that no index names. It follows
// from the table by reshapes, and by elementwise ops whose other operands are
// one number throughout.
class SparseTable {
 public:
  // `scatters` add to zeros, each to the result of the one before.
  explicit SparseTable(llvm::ArrayRef<ir::ScatterOp> scatters);

  ir::TensorType type() const { return ir::TypeOf(members_.front()); }
  // The table first, and each after its operands.
  llvm::ArrayRef<mlir::Value> members() const { return members_.getArrayRef(); }
  bool Contains(mlir::Value value) const { return members_.contains(value); }

  // Emits the sums for the named rows, which all that follows needs.
  void Compact(ir::SymbolNamer& namer);

  // A member's elements: in those rows, in any other (a scalar), and in all.
  mlir::Value Named(ir::Emitter& emit, mlir::Value member) const;
  mlir::Value Elsewhere(ir::Emitter& emit, mlir::Value member) const;
  mlir::Value Whole(ir::Emitter& emit, mlir::Value member) const;
  // The rows in which a member may not be zero, and its elements there. Whether
  // that is only those named is known at run time: a rate or a scale of NaN
  // reaches every row.
  std::pair<mlir::Value, mlir::Value> NonzeroRows(ir::Emitter& emit,
                                                  mlir::Value member,
                                                  ir::SymbolNamer& namer) const;

  // Erases the members and scatters that nothing uses any more.
  void EraseUnused();

 private:
  // What `member` is where the table's elements are `elements`.
  mlir::Value Evaluate(ir::Emitter& emit, mlir::Value member,
                       mlir::Value elements) const;

  llvm::SmallVector<ir::ScatterOp> scatters_;
  llvm::SetVector<mlir::Value> members_;
  // Each row that is named, once.
  mlir::Value rows_;
  // A row for each of `rows_`, and then one of zeros.
  mlir::Value sums_;
};

}  // namespace lithe::lowering

#endif  // LITHE_COMPILER_LOWERING_SPARSE_TABLE_H_
