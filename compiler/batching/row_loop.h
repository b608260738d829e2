// The loop over rows that runs the ops with no batched form.

#ifndef LITHE_COMPILER_BATCHING_ROW_LOOP_H_
#define LITHE_COMPILER_BATCHING_ROW_LOOP_H_

#include "dialects/lithe/ops.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSet.h"

namespace lithe::batching {

class Batcher;

// Ops of the one-row code that wait to be emitted.
struct RowLoop {
  // What each row takes from the one before.
  struct State {
    mlir::Value argument;
    mlir::Value init;
    mlir::OpOperand* next;
  };

  bool Defines(mlir::Value value) const { return values.contains(value); }

  llvm::SmallVector<mlir::Operation*> ops;
  llvm::SmallVector<State> states;
  // The results of the ops, and the arguments of the states.
  llvm::SetVector<mlir::Value> values;
  // The symbols that the ops bind.
  llvm::StringSet<> symbols;
  // Whether those become row symbols, and values of such shapes leave the loop.
  bool exports_symbols = false;
  bool reverse = false;
};

// Makes the profiler show that the work of `loop` was not batched.
void MarkRowByRow(ir::ScanOp loop);

// Whether each loop that needs the value computes it again, and loads nothing.
bool IsRemade(mlir::Value value, const Batcher& batcher);

// Emits one scan, and gives the batcher the values that other ops use. Returns
// the last value of each state.
llvm::SmallVector<mlir::Value> EmitRowLoop(const RowLoop& loop,
                                           Batcher& batcher);

}  // namespace lithe::batching

#endif  // LITHE_COMPILER_BATCHING_ROW_LOOP_H_
