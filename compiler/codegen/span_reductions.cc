#include "compiler/codegen/span_reductions.h"

#include "compiler/target/costs.h"
#include "dialects/lithe/queries.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace lithe::codegen {
namespace {

namespace LLVM = mlir::LLVM;
using ir::Size;
using mlir::Value;
using target::IsFloat32Sum;
using target::kRunTerms;

class SpanReducer {
 public:
  explicit SpanReducer(VectorLoops& loops)
      : loops_(loops), builder_(loops.builder()), values_(loops.values()) {}

  Values Reduce(const Span& span, const Size& longest,
                llvm::ArrayRef<SpanReduction> reductions,
                llvm::function_ref<void(const Position&)> also) {
    // Two vectors at a time hide the latency of the accumulator.
    int lanes = std::max(loops_.lanes(), 16);
    if (span.width.IsStatic() && span.width.constant() < 4 * int64_t{lanes}) {
      lanes = std::min<int>(loops_.lanes(),
                            llvm::PowerOf2Ceil(span.width.constant()));
    }
    Values totals =
        llvm::map_to_vector(reductions, [&](const SpanReduction& it) {
          return Identity(it.kind, it.input, lanes);
        });
    auto add = [&](const Position& at, Values sums) {
      for (auto [sum, it] : llvm::zip(sums, reductions)) {
        sum = values_.Combine(it.kind, sum,
                              PadWithIdentity(it.kind, it.input, at, lanes));
      }
      also(at);
      return sums;
    };
    const int64_t run = kRunTerms * lanes;
    bool in_runs = ir::ProveAtMost(longest, run) != ir::Truth::kTrue &&
                   llvm::any_of(reductions, [](const SpanReduction& it) {
                     return IsFloat32Sum(it.kind, it.input);
                   });
    totals = in_runs
                 ? loops_.OnTail(
                       span, lanes,
                       ReduceRuns(span, lanes, reductions, totals, add), add)
                 : loops_.ForEachVector(span, lanes, totals, add);
    for (auto [total, it] : llvm::zip(totals, reductions)) {
      for (int half = lanes / 2; half > 0; half /= 2) {
        Value low = builder_.SomeLanes(total, total, 0, half);
        total = values_.Combine(it.kind, low,
                                builder_.SomeLanes(total, total, half, half));
      }
    }
    return totals;
  }

 private:
  Value Identity(ir::Reduction kind, Value like, int lanes) {
    return builder_.Constant(
        ir::ReductionIdentity(kind, ir::TypeOf(like).getElement()), lanes);
  }

  // `value` in a vector of `lanes`, with the identity where `at` has nothing.
  Value PadWithIdentity(ir::Reduction kind, Value input, const Position& at,
                        int lanes) {
    Value value = builder_.Repeat(values_.Evaluate(input, at), at.lanes);
    if (at.mask) {
      return LLVM::SelectOp::create(builder_, at.mask, value,
                                    Identity(kind, input, lanes));
    }
    if (at.lanes == lanes) return value;
    if (at.lanes == 1) {
      return LLVM::InsertElementOp::create(
          builder_, Identity(kind, input, lanes), value, builder_.Int(0));
    }
    return builder_.SomeLanes(value, Identity(kind, input, at.lanes), 0, lanes);
  }

  // The whole vectors of a long span: each run starts afresh, and its totals
  // join the others', as float64 if they are float32 sums.
  Values ReduceRuns(const Span& span, int lanes,
                    llvm::ArrayRef<SpanReduction> reductions,
                    const Values& identities, VectorLoops::ColumnBody add) {
    const int64_t run = kRunTerms * lanes;
    auto convert = [&]<typename Op>(Op, Values values, mlir::Type element) {
      for (auto [value, it] : llvm::zip(values, reductions)) {
        if (!IsFloat32Sum(it.kind, it.input)) continue;
        value =
            Op::create(builder_, builder_.TypeWithLanes(element, lanes), value);
      }
      return values;
    };
    auto widen = [&](const Values& values) {
      return convert(LLVM::FPExtOp(), values, builder_.getF64Type());
    };
    Value tail = loops_.TailOf(span, lanes);
    auto reduce_run = [&](Value begin, Values totals) {
      Value end = builder_.Compute(
          Arithmetic::kMin, builder_.Add(begin, builder_.Int(run)), tail);
      Values parts = widen(loops_.ForEachWholeVector(
          {span.row, span.width, begin, end}, lanes, identities, add));
      for (auto [total, part, it] : llvm::zip(totals, parts, reductions)) {
        total = values_.Combine(it.kind, total, part);
      }
      return totals;
    };
    Value first = span.begin ? span.begin : builder_.Int(0);
    return convert(
        LLVM::FPTruncOp(),
        builder_.For(first, tail, run, widen(identities), reduce_run),
        builder_.getF32Type());
  }

  VectorLoops& loops_;
  LoopBuilder& builder_;
  Evaluator& values_;
};

}  // namespace

Values ReduceSpan(VectorLoops& loops, const Span& span, const Size& longest,
                  llvm::ArrayRef<SpanReduction> reductions,
                  llvm::function_ref<void(const Position&)> also) {
  return SpanReducer(loops).Reduce(span, longest, reductions, also);
}

}  // namespace lithe::codegen
