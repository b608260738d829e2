// Which values of a distributed trace may differ from rank to rank.

#ifndef LITHE_COMPILER_TRACER_PROCESS_DEPENDENCE_H_
#define LITHE_COMPILER_TRACER_PROCESS_DEPENDENCE_H_

#include "dialects/lithe/ops.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringSet.h"

namespace lithe::internal {

// Variables are taken to be the same everywhere, which holds if no assign
// differs. A loop differs as a whole if anything in it does.
class ProcessDependence {
 public:
  // `entry` is the function's block, as far as it has been traced.
  explicit ProcessDependence(mlir::Block& entry);

  // True also for a value that `entry` does not hold yet.
  bool Differs(mlir::Value value) const { return !same_.contains(value); }
  // Those whose value, or whether they run, may differ.
  llvm::ArrayRef<ir::AssignVariableOp> differing_assigns() const {
    return assigns_;
  }

 private:
  void Visit(mlir::Block& block);
  bool Differs(mlir::Operation* op) const;

  llvm::DenseSet<mlir::Value> same_;
  // The sizes that are read from such values.
  llvm::StringSet<> same_symbols_;
  llvm::SmallVector<ir::AssignVariableOp> assigns_;
};

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_TRACER_PROCESS_DEPENDENCE_H_
