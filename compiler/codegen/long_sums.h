// Keeps long float32 sums accurate.
//
// The error of a running float32 total grows with the number of terms, and
// past 2^24 equal ones it stops growing at all. So terms are added in runs, and
// between runs the totals move into float64. A sum of one run is left alone.

#ifndef LITHE_COMPILER_CODEGEN_LONG_SUMS_H_
#define LITHE_COMPILER_CODEGEN_LONG_SUMS_H_

#include "compiler/codegen/evaluator.h"

namespace lithe::codegen {

// Totals that lie side by side in a kernel's result.
struct Totals {
  mlir::Value data;
  mlir::Value first;
  mlir::Value count;
  // Room for `count` float64s, unless there is only one run.
  mlir::Value scratch;
};

// Calls `add` for each run of the terms from `begin` to `end`, and once if
// there are none. `add` sums its terms into the totals, which are zero before
// every run but the first.
void SumInRuns(LoopBuilder& builder, Evaluator& values, const Totals& totals,
               mlir::Value begin, mlir::Value end, int lanes,
               llvm::function_ref<void(mlir::Value, mlir::Value)> add);

}  // namespace lithe::codegen

#endif  // LITHE_COMPILER_CODEGEN_LONG_SUMS_H_
