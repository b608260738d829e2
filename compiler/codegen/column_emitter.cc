#include "compiler/codegen/column_emitter.h"

#include "compiler/codegen/long_sums.h"
#include "compiler/target/costs.h"
#include "dialects/kernel/route.h"
#include "dialects/lithe/queries.h"

namespace lithe::codegen {
namespace {

namespace LLVM = mlir::LLVM;
using ir::Size;
using mlir::Value;

// Wide rows are read this many at a time, a vector of columns after another.
constexpr int64_t kRowsAtOnce = 8;

class ColumnEmitter {
 public:
  ColumnEmitter(VectorLoops& loops, const ColumnReduction& reduction)
      : loops_(loops),
        builder_(loops.builder()),
        values_(loops.values()),
        it_(reduction),
        element_(ir::TypeOf(reduction.inputs.front()).getElement()),
        width_(reduction.columns.width * std::ssize(reduction.inputs)) {}

  Size Emit(Value scratch) {
    auto reduce = [&](Value begin, Value end) { ReduceRun(begin, end); };
    if (!target::IsFloat32Sum(it_.kind, it_.inputs.front()) ||
        ir::ProveAtMost(it_.longest, target::kRunTerms) == ir::Truth::kTrue) {
      reduce(it_.begin, it_.end);
      return 0;
    }
    const Span& columns = it_.columns;
    Value count = values_.SizeOf(width_);
    Value first = builder_.Mul(columns.row, count);
    if (columns.begin) {
      first = builder_.Add(first, columns.begin);
      count = builder_.Sub(columns.end, columns.begin);
    }
    SumInRuns(builder_, values_, {it_.output, first, count, scratch}, it_.begin,
              it_.end, loops_.lanes(), reduce);
    return Size::Min(Size::FloorDiv(it_.longest, target::kRunTerms), 1) *
           width_ * 8;
  }

 private:
  Value Identity(int lanes) {
    return builder_.Constant(ir::ReductionIdentity(it_.kind, element_), lanes);
  }

  Position PlaceOfTotal(Position at, int64_t input) {
    at.width = width_;
    if (width_ != 1) {
      at.column = builder_.Add(at.column ? at.column : builder_.Int(0),
                               values_.SizeOf(it_.columns.width * input));
    }
    return at;
  }

  // The kernel's inputs that are read at the position of the reduced values.
  Values FindStreams() const {
    llvm::SetVector<Value> reached(llvm::from_range, it_.inputs);
    Values streams;
    for (size_t i = 0; i < reached.size(); ++i) {
      mlir::Operation* producer = reached[i].getDefiningOp();
      if (producer == nullptr) {
        streams.push_back(reached[i]);
      } else if (kernel::KeepsPosition(producer)) {
        reached.insert_range(producer->getOperands());
      }
    }
    return streams;
  }

  // Processors do not foresee that order. So each step of it requests one step
  // of the next rows, in the order of their memory.
  void RequestNextRows(const Position& at, Value first, Value row) {
    const Value rows = builder_.Int(kRowsAtOnce);
    Value next = builder_.Add(first, rows);
    if (it_.outer) {
      next =
          builder_.Add(builder_.Mul(it_.outer, values_.SizeOf(it_.span)), next);
    }
    const Value start =
        builder_.Add(builder_.Mul(next, values_.SizeOf(at.width)),
                     builder_.Mul(at.column, rows));
    const Value index = builder_.Add(
        start, builder_.Mul(builder_.Sub(row, first), builder_.Int(at.lanes)));
    for (Value stream : FindStreams()) {
      LLVM::Prefetch::create(
          builder_,
          builder_.ElementAddress(values_.InputData(stream),
                                  ir::TypeOf(stream).getElement(), index),
          /*rw=*/0, /*hint=*/3, /*cache=*/1);
    }
  }

  // One vector of totals for each input.
  Values ReduceInRegisters(const Position& at, Value begin, Value end,
                           bool looks_ahead = false) {
    auto add_row = [&](Value row, Values totals) {
      if (looks_ahead) RequestNextRows(at, begin, row);
      Position source = at;
      source.row =
          it_.outer ? values_.RowInSpan(it_.outer, row, it_.span) : row;
      for (auto [total, input] : llvm::zip(totals, it_.inputs)) {
        total = values_.Combine(
            it_.kind, total,
            builder_.Repeat(values_.Evaluate(input, source), at.lanes));
      }
      return totals;
    };
    return builder_.For(begin, end, 1,
                        Values(it_.inputs.size(), Identity(at.lanes)), add_row);
  }

  void StoreTotals(const Values& totals, const Position& at) {
    for (auto [input, total] : llvm::enumerate(totals)) {
      values_.Store(total, it_.output, PlaceOfTotal(at, input));
    }
  }

  void ReduceRun(Value begin, Value end) {
    const Span& columns = it_.columns;
    const int64_t room = 4 * int64_t{loops_.lanes()} * sizeof(float);
    const int64_t bytes = std::max<int64_t>(ElementBytes(element_), 4);
    if (width_.IsStatic() && width_.constant() * bytes <= room) {
      loops_.ForEachVector(columns, static_cast<int>(columns.width.constant()),
                           {}, [&](const Position& at, const Values&) {
                             StoreTotals(ReduceInRegisters(at, begin, end), at);
                             return Values();
                           });
      return;
    }
    loops_.ForEachVector(columns, [&](const Position& at) {
      StoreTotals(Values(it_.inputs.size(), Identity(at.lanes)), at);
    });
    builder_.For(begin, end, kRowsAtOnce, {}, [&](Value from, const Values&) {
      const Value to = builder_.Compute(
          Arithmetic::kMin, builder_.Add(from, builder_.Int(kRowsAtOnce)), end);
      loops_.ForEachVector(columns, [&](const Position& at) {
        Values totals =
            ReduceInRegisters(at, from, to, /*looks_ahead=*/!columns.begin);
        for (auto [input, total] : llvm::enumerate(totals)) {
          const Value so_far =
              values_.Load(it_.output, element_, PlaceOfTotal(at, input));
          total = values_.Combine(it_.kind, so_far, total);
        }
        StoreTotals(totals, at);
      });
      return Values();
    });
  }

  VectorLoops& loops_;
  LoopBuilder& builder_;
  Evaluator& values_;
  const ColumnReduction& it_;
  mlir::Type element_;
  // Of a row of the output.
  Size width_;
};

}  // namespace

Size EmitColumnReduction(VectorLoops& loops, const ColumnReduction& reduction,
                         Value scratch) {
  return ColumnEmitter(loops, reduction).Emit(scratch);
}

}  // namespace lithe::codegen
