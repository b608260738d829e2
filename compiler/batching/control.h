// What the rules for branches and loops share.

#ifndef LITHE_COMPILER_BATCHING_CONTROL_H_
#define LITHE_COMPILER_BATCHING_CONTROL_H_

#include "compiler/batching/batcher.h"

namespace lithe::batching {

// A unit attribute of a cond that runs for one row at a time, since the values
// in it would be too large for all.
inline constexpr llvm::StringLiteral kOneRowAtATime = "lithe.one_row_at_a_time";

// Some of the rows of a batch, as a batch of their own.
class SubBatch {
 public:
  // `chosen` is an i64 vector of rows of `all`.
  SubBatch(Rows all, mlir::Value chosen);

  Rows& rows() { return rows_; }

  // For each of its items of a shape, that item of the whole batch.
  Term Items(Dims shape);
  // Its part of the flat form of a value of this shape.
  mlir::Value Take(mlir::Value flat, Dims shape);

 private:
  Rows all_;
  mlir::Value chosen_;
  Rows rows_;
};

// The positions at which an i1 vector is true, in order. Their number is bound
// to a fresh symbol.
mlir::Value PositionsWhere(const Term& flags, ir::SymbolNamer& namer);

// The values that a region takes from the code around it, for any of its rows.
class Captured {
 public:
  // Emits what it needs of `b`, so it is made outside the new region.
  Captured(mlir::Region& region, Batcher& b);

  // For the body of a loop: a value that is only looked up stays where it is,
  // so that a trip does not copy it.
  void LeaveTablesInPlace(Batcher& b);

  // A batcher for the region, on the rows of `sub`.
  Batcher For(SubBatch& sub) const;

 private:
  struct Capture {
    mlir::Value value;
    mlir::Value batched;
    bool is_shared;
  };

  mlir::Region& region_;
  llvm::SmallVector<Capture> captures_;
};

// Whether each trip of the loop would copy much more of a captured value than
// it reads.
bool CopiesTooMuch(mlir::Operation* loop, const Batcher& b);

// The values of a loop's body that may differ between rows, if all rows make
// the same trips. The body's first arguments are the state, which starts as
// `inits` and goes on as `next`; the others are the blocks of `sequences`.
llvm::DenseSet<mlir::Value> VaryingValues(mlir::Block& body,
                                          mlir::ValueRange inits,
                                          mlir::ValueRange next,
                                          mlir::ValueRange sequences,
                                          Batcher& b);

}  // namespace lithe::batching

#endif  // LITHE_COMPILER_BATCHING_CONTROL_H_
