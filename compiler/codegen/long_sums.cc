#include "compiler/codegen/long_sums.h"

#include "compiler/target/costs.h"

namespace lithe::codegen {
namespace {

namespace LLVM = mlir::LLVM;
using mlir::Value;

// Adds the totals to those in scratch, and leaves zeros, or at last the sums.
void Carry(LoopBuilder& builder, Evaluator& values, const Totals& totals,
           Value is_first, Value is_last, int lanes) {
  mlir::Type narrow = builder.getF32Type();
  mlir::Type wide = builder.getF64Type();
  Value data = builder.ElementAddress(totals.data, narrow, totals.first);
  builder.ForEachElement(
      builder.Int(0), totals.count, lanes, [&](Value index, int count) {
        const Position at = {builder.Int(0), index, 1, count};
        Value run =
            LLVM::FPExtOp::create(builder, builder.TypeWithLanes(wide, count),
                                  values.Load(data, narrow, at));
        Value sum = LLVM::SelectOp::create(
            builder, is_first, run,
            values.Combine(ir::Reduction::kSum,
                           values.Load(totals.scratch, wide, at), run));
        values.Store(sum, totals.scratch, at);
        Value rounded = LLVM::FPTruncOp::create(
            builder, builder.TypeWithLanes(narrow, count), sum);
        Value zero = builder.Constant(builder.getZeroAttr(narrow), count);
        values.Store(LLVM::SelectOp::create(builder, is_last, rounded, zero),
                     data, at);
      });
}

}  // namespace

void SumInRuns(LoopBuilder& builder, Evaluator& values, const Totals& totals,
               Value begin, Value end, int lanes,
               llvm::function_ref<void(Value, Value)> add) {
  Value run = builder.Int(target::kRunTerms);
  Value zero = builder.Int(0);
  Value one = builder.Int(1);
  Value later_runs = builder.Compute(
      Arithmetic::kUnsignedDiv,
      builder.Compute(Arithmetic::kMax,
                      builder.Sub(builder.Sub(end, begin), one), zero),
      run);
  Value is_long = builder.Compute(Arithmetic::kUnsignedLess, zero, later_runs);
  auto emit_run = [&](Value index, const Values&) {
    Value from = builder.Add(begin, builder.Mul(index, run));
    add(from, builder.Compute(Arithmetic::kMin, builder.Add(from, run), end));
    return builder.If(is_long, {}, [&](const Values&) {
      Carry(builder, values, totals,
            builder.Compute(Arithmetic::kEqual, index, zero),
            builder.Compute(Arithmetic::kEqual, index, later_runs), lanes);
      return Values();
    });
  };
  builder.For(zero, builder.Add(later_runs, one), 1, {}, emit_run);
}

}  // namespace lithe::codegen
