#include "compiler/codegen/kernel_emitter.h"

#include "compiler/codegen/evaluator.h"
#include "compiler/codegen/long_sums.h"
#include "compiler/codegen/row_plan.h"
#include "dialects/lithe/queries.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace lithe::codegen {
namespace {

namespace LLVM = mlir::LLVM;
using ir::Size;
using mlir::Value;

// A kernel of one row is shared among threads in pieces of this many columns.
constexpr int64_t kPieceColumns = 256;

// The elements that one turn of a loop along a row takes.
int LanesFor(kernel::FusedOp op, core::CpuLevel level) {
  if (level == core::CpuLevel::kX86V4) return 16;
  if (level != core::CpuLevel::kX86V3) return 4;
  // Two vectors share the arithmetic on indices, and hide each other's
  // latency. A masked tail of two would cost a short row more than that saves.
  const bool is_static = llvm::all_of(op.getWidths(), [](const Size& width) {
    return width.IsStatic() && width.constant() >= 16;
  });
  return is_static ? 16 : 8;
}

// Part of a row. Without `begin` and `end` it is the whole row; with them, it
// starts at a multiple of the lanes, and ends at one or at the width.
struct Span {
  Value row;
  Size width;
  Value begin;
  Value end;
};

class KernelEmitter {
 public:
  KernelEmitter(mlir::ModuleOp module, const std::string& name,
                const CanonicalKernel& kernel, core::CpuLevel level)
      : op_(kernel.op.get()),
        is_epilogue_(kernel.is_epilogue),
        lanes_(LanesFor(op_, level)),
        builder_(op_.getLoc(), op_.getContext()),
        launch_{name, op_.getRows()} {
    mlir::Type pointer = builder_.PointerType();
    mlir::Type integer = builder_.getI64Type();
    mlir::Block* entry = builder_.BeginFunction(
        module, name, {pointer, integer, integer, integer, integer, pointer});
    builder_.BeginBody(entry);
    row_begin_ = entry->getArgument(1);
    row_end_ = entry->getArgument(2);
    column_begin_ = entry->getArgument(3);
    column_end_ = entry->getArgument(4);
    scratch_ = entry->getArgument(5);

    size_t offset = 0;
    auto load = [&](size_t count, mlir::Type type) {
      Values values;
      for (; values.size() < count; offset += sizeof(int64_t)) {
        values.push_back(
            builder_.LoadField(type, entry->getArgument(0), offset));
      }
      return values;
    };
    Values inputs = load(op_.getBody().getNumArguments(), pointer);
    outputs_ = load(op_.Yielded().size(), pointer);
    values_.emplace(builder_, level, load(kernel.sizes.size(), integer));
    for (auto [argument, data] :
         llvm::zip(op_.getBody().getArguments(), inputs)) {
      values_->SetInput(argument, data);
    }
  }

  Launch Emit() {
    if (auto scatter = op_.Find<ir::ScatterOp>()) {
      EmitScatter(scatter);
    } else if (auto segments = op_.Find<ir::SegmentReduceOp>()) {
      EmitSegmentReduce(segments);
    } else if (auto blocks = op_.Find<kernel::BlockReduceOp>()) {
      EmitBlockReduce(blocks);
    } else {
      EmitMap();
    }
    LLVM::ReturnOp::create(builder_, mlir::ValueRange());
    return launch_;
  }

 private:
  using ColumnBody = llvm::function_ref<Values(const Position&, Values)>;

  Size CostOf(const Size& elements) const {
    return Size::FloorDiv(elements * VectorCost(op_), 8) + 4;
  }

  void ForEachRow(Value begin, Value end,
                  llvm::function_ref<void(Value)> body) {
    builder_.For(begin, end, 1, {}, [&](Value row, const Values&) {
      body(row);
      return Values();
    });
  }

  static bool HasKnownEnds(const Span& span) {
    return span.width.IsStatic() && !span.begin;
  }

  Value EndOf(const Span& span) {
    return span.end ? span.end : values_->SizeOf(span.width);
  }

  Value TailOf(const Span& span, int lanes) {
    return HasKnownEnds(span)
               ? builder_.Int(span.width.constant() / lanes * lanes)
               : builder_.Compute(Arithmetic::kAnd, EndOf(span),
                                  builder_.Int(-lanes));
  }

  Values ForEachWholeVector(const Span& span, int lanes, Values carried,
                            ColumnBody body) {
    auto run = [&](Value column, Values values) {
      return body({span.row, column, span.width, lanes}, std::move(values));
    };
    Value begin = span.begin ? span.begin : builder_.Int(0);
    if (HasKnownEnds(span) && span.width.constant() < 2 * int64_t{lanes}) {
      return span.width.constant() < lanes ? carried : run(begin, carried);
    }
    return builder_.For(begin, TailOf(span, lanes), lanes, carried, run);
  }

  // What whole vectors leave: a narrower vector if the width is static, else a
  // masked one.
  Values OnTail(const Span& span, int lanes, Values carried, ColumnBody body) {
    const Size& width = span.width;
    if (Size::DivideExactly(width, lanes)) return carried;
    Position last = {span.row, TailOf(span, lanes), width, lanes};
    if (width.IsStatic())
      last.lanes = static_cast<int>(width.constant() % lanes);
    if (HasKnownEnds(span)) return body(last, carried);
    Value tail = last.column;
    return builder_.If(
        builder_.Compute(Arithmetic::kUnsignedLess, tail, EndOf(span)), carried,
        [&](Values values) {
          // Reads of the tail must stay inside this branch.
          last.column = LLVM::FreezeOp::create(builder_, tail);
          if (!width.IsStatic()) {
            last.count = builder_.Sub(EndOf(span), tail);
            last.mask = LanesBelow(last.count, lanes);
          }
          return body(last, std::move(values));
        });
  }

  Values ForEachVector(const Span& span, int lanes, Values carried,
                       ColumnBody body) {
    if (span.width == 1) return body({.row = span.row}, carried);
    return OnTail(span, lanes, ForEachWholeVector(span, lanes, carried, body),
                  body);
  }

  void ForEachVector(const Span& span,
                     llvm::function_ref<void(const Position&)> body) {
    ForEachVector(span, lanes_, {}, [&](const Position& at, const Values&) {
      body(at);
      return Values();
    });
  }

  Value LanesBelow(Value count, int lanes) {
    mlir::Type narrow = builder_.getI32Type();
    Value limit = builder_.Hoisted({count}, [&] {
      return LLVM::TruncOp::create(builder_, narrow, count);
    });
    return builder_.Compute(Arithmetic::kUnsignedLess,
                            builder_.LaneNumbers(narrow, lanes), limit);
  }

  Value Identity(ir::Reduction kind, Value like, int lanes) {
    return builder_.Constant(
        ir::ReductionIdentity(kind, ir::TypeOf(like).getElement()), lanes);
  }

  // `value` in a vector of `lanes`, with the identity where `at` has nothing.
  Value PadWithIdentity(ir::Reduction kind, Value input, const Position& at,
                        int lanes) {
    Value value = builder_.Repeat(values_->Evaluate(input, at), at.lanes);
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

  struct Reduction {
    ir::Reduction kind;
    Value input;
  };

  // The whole vectors of a long span: each run starts afresh, and its totals
  // join the others', as float64 if they are float32 sums.
  Values ReduceRuns(const Span& span, int lanes,
                    llvm::ArrayRef<Reduction> reductions,
                    const Values& identities, ColumnBody add) {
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
    Value tail = TailOf(span, lanes);
    auto reduce_run = [&](Value begin, Values totals) {
      Value end = builder_.Compute(
          Arithmetic::kMin, builder_.Add(begin, builder_.Int(run)), tail);
      Values parts = widen(ForEachWholeVector(
          {span.row, span.width, begin, end}, lanes, identities, add));
      for (auto [total, part, it] : llvm::zip(totals, parts, reductions)) {
        total = values_->Combine(it.kind, total, part);
      }
      return totals;
    };
    Value first = span.begin ? span.begin : builder_.Int(0);
    return convert(
        LLVM::FPTruncOp(),
        builder_.For(first, tail, run, widen(identities), reduce_run),
        builder_.getF32Type());
  }

  // One number for each reduction, over at most `longest` elements. `also` runs
  // at each position.
  Values ReduceSpan(const Span& span, const Size& longest,
                    llvm::ArrayRef<Reduction> reductions,
                    llvm::function_ref<void(const Position&)> also) {
    // Two vectors at a time hide the latency of the accumulator.
    int lanes = std::max(lanes_, 16);
    if (span.width.IsStatic() && span.width.constant() < 4 * int64_t{lanes}) {
      lanes = std::min<int>(lanes_, llvm::PowerOf2Ceil(span.width.constant()));
    }
    Values totals = llvm::map_to_vector(reductions, [&](const Reduction& it) {
      return Identity(it.kind, it.input, lanes);
    });
    auto add = [&](const Position& at, Values sums) {
      for (auto [sum, it] : llvm::zip(sums, reductions)) {
        sum = values_->Combine(it.kind, sum,
                               PadWithIdentity(it.kind, it.input, at, lanes));
      }
      also(at);
      return sums;
    };
    const int64_t run = kRunTerms * lanes;
    bool in_runs = ir::ProveAtMost(longest, run) != ir::Truth::kTrue &&
                   llvm::any_of(reductions, [](const Reduction& it) {
                     return IsFloat32Sum(it.kind, it.input);
                   });
    totals = in_runs
                 ? OnTail(span, lanes,
                          ReduceRuns(span, lanes, reductions, totals, add), add)
                 : ForEachVector(span, lanes, totals, add);
    for (auto [total, it] : llvm::zip(totals, reductions)) {
      for (int half = lanes / 2; half > 0; half /= 2) {
        Value low = builder_.SomeLanes(total, total, 0, half);
        total = values_->Combine(it.kind, low,
                                 builder_.SomeLanes(total, total, half, half));
      }
    }
    return totals;
  }

  void EmitRowLoop(const RowLoop& loop, const Span& span) {
    Values kept_data;
    for (Value value : loop.kept) {
      kept_data.push_back(
          builder_.ElementAddress(scratch_, builder_.getI8Type(),
                                  values_->SizeOf(launch_.scratch_bytes)));
      // With room for a whole last vector, which then needs no mask.
      launch_.scratch_bytes =
          launch_.scratch_bytes +
          Size::FloorDiv(loop.width + 15, 16) * 16 *
              std::max<int64_t>(4,
                                ElementBytes(ir::TypeOf(value).getElement()));
    }
    auto store = [&](const Position& at) {
      Position in_scratch = at;
      in_scratch.row = builder_.Int(0);
      in_scratch.mask = nullptr;
      for (auto [value, data] : llvm::zip(loop.kept, kept_data)) {
        values_->Store(values_->Evaluate(value, at), data, in_scratch);
      }
      // Every read comes before any write, which may be to the same memory.
      Values stored = llvm::map_to_vector(loop.stores, [&](const RowStore& it) {
        return values_->Evaluate(it.value, at);
      });
      for (auto [value, it] : llvm::zip(stored, loop.stores)) {
        Position to = at;
        to.width = op_.getWidths()[it.result];
        to.column = builder_.Add(at.column ? at.column : builder_.Int(0),
                                 values_->SizeOf(it.offset));
        values_->Store(value, outputs_[it.result], to);
      }
    };
    if (loop.reductions.empty()) {
      ForEachVector(span, store);
    } else {
      auto reductions =
          llvm::map_to_vector(loop.reductions, [](ir::ReduceOp it) {
            return Reduction{it.getKind(), it.getInput()};
          });
      for (auto [reduce, total] :
           llvm::zip(loop.reductions,
                     ReduceSpan(span, span.width, reductions, store))) {
        values_->SetReduced(reduce->getResult(0), total);
      }
    }
    for (auto [value, data] : llvm::zip(loop.kept, kept_data)) {
      values_->SetKeptRow(value, span.row, loop.width, data);
    }
  }

  void EmitMap() {
    llvm::SmallVector<RowLoop> loops = PlanRow(op_);
    const Size& width = loops.front().width;
    bool one_loop = loops.size() == 1 && loops.front().reductions.empty();
    if (op_.getRows() == 1 && one_loop && width != 1 && !is_epilogue_) {
      Value piece = builder_.Int(kPieceColumns);
      launch_.rows = Size::FloorDiv(width + kPieceColumns - 1, kPieceColumns);
      launch_.cost_per_row = CostOf(kPieceColumns);
      return EmitRowLoop(
          loops.front(),
          {builder_.Int(0), width, builder_.Mul(row_begin_, piece),
           builder_.Compute(Arithmetic::kMin, builder_.Mul(row_end_, piece),
                            values_->SizeOf(width))});
    }
    Size widest = 0;
    for (const RowLoop& loop : loops) widest = Size::Max(widest, loop.width);
    launch_.cost_per_row = CostOf(Size::Max(widest, 8)) + 8 * loops.size();
    ForEachRow(row_begin_, row_end_, [&](Value row) {
      for (const RowLoop& loop : loops) {
        Span span = {row, loop.width};
        if (is_epilogue_) span = {row, loop.width, column_begin_, column_end_};
        EmitRowLoop(loop, span);
      }
    });
  }

  // Combines `input` at `at` into row `to` of the result.
  void Accumulate(ir::Reduction kind, Value input, const Position& at,
                  Value to) {
    Position target = at;
    target.row = to;
    Value value = builder_.Repeat(values_->Evaluate(input, at), at.lanes);
    Value total =
        values_->Load(outputs_.front(), ir::TypeOf(input).getElement(), target);
    values_->Store(values_->Combine(kind, total, value), outputs_.front(),
                   target);
  }

  // Wide rows are read one after the other, and combine in memory. Narrow ones
  // and tails would wait there for each store, so they combine in registers.
  void ReduceRunOfRows(ir::Reduction kind, Value input, Value row, Value begin,
                       Value end) {
    auto in_registers = [&](const Position& at, const Values&) {
      Values total =
          builder_.For(begin, end, 1, {Identity(kind, input, at.lanes)},
                       [&](Value from, const Values& so_far) -> Values {
                         Position source = at;
                         source.row = from;
                         Value value = builder_.Repeat(
                             values_->Evaluate(input, source), at.lanes);
                         return {values_->Combine(kind, so_far.front(), value)};
                       });
      values_->Store(total.front(), outputs_.front(), at);
      return Values();
    };
    const Size& width = op_.getWidths().front();
    if (width.IsStatic() && width.constant() <= 4 * int64_t{lanes_}) {
      ForEachVector({row, width}, static_cast<int>(width.constant()), {},
                    in_registers);
      return;
    }
    ForEachWholeVector(
        {row, width}, lanes_, {}, [&](const Position& at, const Values&) {
          values_->Store(Identity(kind, input, at.lanes), outputs_.front(), at);
          return Values();
        });
    ForEachRow(begin, end, [&](Value from) {
      ForEachWholeVector({from, width}, lanes_, {},
                         [&](const Position& at, const Values&) {
                           Accumulate(kind, input, at, row);
                           return Values();
                         });
    });
    OnTail({row, width}, lanes_, {}, in_registers);
  }

  // Reduces at most `longest` rows of `input` into `row` of the result.
  void ReduceRows(ir::Reduction kind, Value input, Value row, Value begin,
                  Value end, const Size& longest) {
    auto reduce = [&](Value from, Value to) {
      ReduceRunOfRows(kind, input, row, from, to);
    };
    if (!IsFloat32Sum(kind, input) ||
        ir::ProveAtMost(longest, kRunTerms) == ir::Truth::kTrue) {
      return reduce(begin, end);
    }
    const Size& width = op_.getWidths().front();
    launch_.scratch_bytes =
        Size::Min(Size::FloorDiv(longest, kRunTerms), 1) * width * 8;
    Value count = values_->SizeOf(width);
    SumInRuns(builder_, *values_,
              {outputs_.front(), builder_.Mul(row, count), count, scratch_},
              begin, end, builder_.Int(kRunTerms), lanes_, reduce);
  }

  void SetCostOfRows(Value input) {
    Size per_row =
        Size::FloorDiv(ir::ShapeOf(input).front(), op_.getRows()) + 1;
    launch_.cost_per_row = per_row * CostOf(op_.getWidths().front());
  }

  void EmitSegmentReduce(ir::SegmentReduceOp reduce) {
    SetCostOfRows(reduce.getInput());
    // Segments differ in length, so threads need finer blocks to stay even.
    launch_.max_blocks_per_thread = 16;
    ForEachRow(row_begin_, row_end_, [&](Value row) {
      Value next = builder_.Add(row, builder_.Int(1));
      ReduceRows(reduce.getKind(), reduce.getInput(), row,
                 values_->EvaluateIndex(reduce.getSplits(), {.row = row}),
                 values_->EvaluateIndex(reduce.getSplits(), {.row = next}),
                 ir::ShapeOf(reduce.getInput()).front());
    });
  }

  void EmitBlockReduce(kernel::BlockReduceOp reduce) {
    Value input = reduce.getInput();
    const Size& length = ir::ShapeOf(input).front();
    bool along = op_.getWidths().front() == 1;
    SetCostOfRows(input);
    if (along) launch_.cost_per_row = CostOf(reduce.getBlock());
    ForEachRow(row_begin_, row_end_, [&](Value row) {
      Value block = values_->SizeOf(reduce.getBlock());
      Value begin = builder_.Mul(row, block);
      Value end = builder_.Compute(Arithmetic::kMin, builder_.Add(begin, block),
                                   values_->SizeOf(length));
      if (!along) {
        return ReduceRows(reduce.getKind(), input, row, begin, end,
                          reduce.getBlock());
      }
      Values total =
          ReduceSpan({builder_.Int(0), length, begin, end}, reduce.getBlock(),
                     {{reduce.getKind(), input}}, [](auto&) {});
      values_->Store(total.front(), outputs_.front(), {.row = row});
    });
  }

  // Each thread owns some rows of the result and goes through all the updates,
  // so repeated indices combine in order.
  void EmitScatter(ir::ScatterOp scatter) {
    SetCostOfRows(scatter.getUpdates());
    launch_.max_blocks_per_thread = 1;
    Value first = row_begin_;
    if (Value base = values_->InputData(scatter.getBase())) {
      Value in_place =
          builder_.Compute(Arithmetic::kEqual, base, outputs_.front());
      first = LLVM::SelectOp::create(builder_, in_place, row_end_, first);
    }
    const Size& width = op_.getWidths().front();
    if (scatter.getBase().getDefiningOp<ir::FillOp>() && width.IsStatic()) {
      FillRows(scatter.getBase());
    } else {
      ForEachRow(first, row_end_, [&](Value row) {
        ForEachVector({row, width}, [&](const Position& at) {
          values_->Store(values_->Evaluate(scatter.getBase(), at),
                         outputs_.front(), at);
        });
      });
    }
    const Size& updates = ir::ShapeOf(scatter.getIndices()).front();
    auto apply = [&](Value begin, Value end) {
      ApplyUpdates(scatter, begin, end);
    };
    // Any other base may be a variable, whose update cannot have scratch.
    if (!IsFloat32Sum(scatter.getKind(), scatter.getUpdates()) ||
        !scatter.getBase().getDefiningOp<ir::FillOp>()) {
      return apply(builder_.Int(0), values_->SizeOf(updates));
    }
    // A run gives each row of the result its share of terms.
    const Size& rows = op_.getRows();
    const Size run = Size::Max(rows, 1) * kRunTerms;
    launch_.scratch_bytes =
        Size::Min(Size::FloorDiv(updates, run), 1) * rows * width * 8;
    Value columns = values_->SizeOf(width);
    SumInRuns(
        builder_, *values_,
        {outputs_.front(), builder_.Mul(row_begin_, columns),
         builder_.Mul(builder_.Sub(row_end_, row_begin_), columns), scratch_},
        builder_.Int(0), values_->SizeOf(updates), values_->SizeOf(run), lanes_,
        apply);
  }

  void ApplyUpdates(ir::ScatterOp scatter, Value begin, Value end) {
    const Size& width = op_.getWidths().front();
    ForEachRow(begin, end, [&](Value update) {
      Value row = values_->EvaluateIndex(scatter.getIndices(), {.row = update});
      Value owned = builder_.Compute(Arithmetic::kUnsignedLess,
                                     builder_.Sub(row, row_begin_),
                                     builder_.Sub(row_end_, row_begin_));
      builder_.If(owned, {}, [&](const Values&) {
        ForEachVector({update, width}, [&](const Position& at) {
          Accumulate(scatter.getKind(), scatter.getUpdates(), at, row);
        });
        return Values();
      });
    });
  }

  // Fills this block's rows as one run, which spares each row its tail.
  void FillRows(Value fill) {
    Value width = values_->SizeOf(op_.getWidths().front());
    Value begin = builder_.Mul(row_begin_, width);
    Value end = builder_.Mul(row_end_, width);
    Value value = values_->Evaluate(fill, {.row = begin});
    builder_.ForEachElement(begin, end, lanes_, [&](Value index, int lanes) {
      values_->Store(value, outputs_.front(),
                     {builder_.Int(0), index, 1, lanes});
    });
  }

  kernel::FusedOp op_;
  bool is_epilogue_;
  int lanes_;
  LoopBuilder builder_;
  Launch launch_;
  std::optional<Evaluator> values_;
  Values outputs_;
  Value row_begin_;
  Value row_end_;
  Value column_begin_;
  Value column_end_;
  Value scratch_;
};

}  // namespace

Launch EmitKernel(mlir::ModuleOp module, const std::string& name,
                  const CanonicalKernel& kernel, core::CpuLevel level) {
  return KernelEmitter(module, name, kernel, level).Emit();
}

}  // namespace lithe::codegen
