// Finds the values that need a gradient.

#ifndef LITHE_COMPILER_AUTODIFF_ACTIVITY_H_
#define LITHE_COMPILER_AUTODIFF_ACTIVITY_H_

#include "dialects/lithe/ops.h"
#include "llvm/ADT/DenseSet.h"

namespace lithe::autodiff {

// Which values a change in each value can change.
class Dependences {
 public:
  // The values that a gradient of `outputs` can reach, and the outputs. It
  // looks only at the ops behind them, so it serves a trace in progress.
  static llvm::DenseSet<mlir::Value> Behind(mlir::ValueRange outputs);

  // Takes in `ops` and all that is nested in them.
  explicit Dependences(llvm::ArrayRef<mlir::Operation*> ops);

  // These ignore values that are not differentiable.
  void Connect(mlir::Value from, mlir::Value to);
  void ConnectPairs(mlir::ValueRange from, mlir::ValueRange to);
  void ConnectAll(mlir::ValueRange from, mlir::ValueRange to);

  // The *active* values: those on a path from a source to an output.
  llvm::DenseSet<mlir::Value> Between(mlir::ValueRange sources,
                                      mlir::ValueRange outputs) const;

 private:
  using Edges = llvm::DenseMap<mlir::Value, llvm::SmallVector<mlir::Value, 2>>;
  void TakeIn(mlir::Operation* op);
  static llvm::DenseSet<mlir::Value> Reach(const Edges& edges,
                                           mlir::ValueRange from);

  Edges forward_;
  Edges backward_;
};

}  // namespace lithe::autodiff

#endif  // LITHE_COMPILER_AUTODIFF_ACTIVITY_H_
