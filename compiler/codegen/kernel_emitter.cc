#include "compiler/codegen/kernel_emitter.h"

#include "compiler/codegen/column_emitter.h"
#include "compiler/codegen/scatter_emitter.h"
#include "compiler/codegen/span_reductions.h"
#include "compiler/scheduling/row_plan.h"
#include "compiler/target/costs.h"
#include "dialects/kernel/route.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace lithe::codegen {
namespace {

namespace LLVM = mlir::LLVM;
using ir::Size;
using mlir::Value;
using scheduling::RowLoop;
using scheduling::RowStore;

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

// A long chain of polynomials, such as a GELU's, waits on its own results.
// Waiting costs more than the spills do, even with AVX2's 16 registers.
int VectorsToInterleave(kernel::FusedOp op, core::CpuLevel level) {
  constexpr int kLongChain = 14;
  constexpr int kMostWork = 100;
  int most = 0, total = 0;
  for (mlir::Operation& member : op.getBody().front()) {
    most = std::max(most, target::OpCost(&member));
    total += target::OpCost(&member);
  }
  const bool is_wide =
      level == core::CpuLevel::kX86V3 || level == core::CpuLevel::kX86V4;
  return is_wide && most >= kLongChain && total <= kMostWork ? 2 : 1;
}

class KernelEmitter {
 public:
  KernelEmitter(mlir::ModuleOp module, const std::string& name,
                const CanonicalKernel& kernel, core::CpuLevel level)
      : op_(kernel.op.get()),
        is_epilogue_(kernel.is_epilogue),
        split_(kernel.split),
        lanes_(LanesFor(op_, level)),
        interleaved_(VectorsToInterleave(op_, level)),
        builder_(op_.getLoc(), op_.getContext()),
        emitted_{name} {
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
    loops_.emplace(builder_, *values_, lanes_);
    for (auto [argument, data] :
         llvm::zip(op_.getBody().getArguments(), inputs)) {
      values_->SetInput(argument, data);
    }
  }

  EmittedKernel Emit() {
    if (auto scatter = op_.Find<ir::ScatterOp>()) {
      EmitScatter(*loops_, scatter, split_, {row_begin_, row_end_},
                  outputs_.front());
    } else if (auto segments = op_.Find<ir::SegmentReduceOp>()) {
      EmitSegmentReduce(segments);
    } else if (auto blocks = op_.Find<kernel::BlockReduceOp>()) {
      EmitBlockReduce(blocks);
    } else {
      EmitMap();
    }
    LLVM::ReturnOp::create(builder_, mlir::ValueRange());
    return emitted_;
  }

 private:
  void EmitRowLoop(const RowLoop& loop, const Span& span) {
    Values kept_data;
    for (Value value : loop.kept) {
      kept_data.push_back(
          builder_.ElementAddress(scratch_, builder_.getI8Type(),
                                  values_->SizeOf(emitted_.scratch_bytes)));
      // With room for a whole last vector, which then needs no mask.
      emitted_.scratch_bytes =
          emitted_.scratch_bytes +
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
      loops_->Interleave(span, interleaved_, store);
    } else {
      auto reductions =
          llvm::map_to_vector(loop.reductions, [](ir::ReduceOp it) {
            return SpanReduction{it.getKind(), it.getInput()};
          });
      for (auto [reduce, total] : llvm::zip(
               loop.reductions,
               ReduceSpan(*loops_, span, span.width, reductions, store))) {
        values_->SetReduced(reduce->getResult(0), total);
      }
    }
    for (auto [value, data] : llvm::zip(loop.kept, kept_data)) {
      values_->SetKeptRow(value, span.row, loop.width, data);
    }
  }

  // For a kernel whose items are pieces of its one row.
  Span PiecesOfTheRow(const Size& width) {
    Value piece = builder_.Int(scheduling::kPieceColumns);
    return {builder_.Int(0), width, builder_.Mul(row_begin_, piece),
            builder_.Compute(Arithmetic::kMin, builder_.Mul(row_end_, piece),
                             values_->SizeOf(width))};
  }

  // For how many consecutive rows a broadcast gives the same narrow row, as
  // one from an example's statistics to its pixels does. Finding that row by a
  // division would cost as much as the work on it.
  std::optional<Size> RowsOfOneSource(const Size& width) {
    if (!width.IsStatic() || width.constant() > 4 * int64_t{lanes_}) return {};
    for (auto broadcast : op_.getBody().getOps<ir::BroadcastOp>()) {
      const llvm::ArrayRef<Size> shape = ir::ShapeOf(broadcast);
      const std::optional<int> end = kernel::FirstColumnAxis(shape, width);
      if (!end || broadcast.getType().Count() != op_.getRows() * width)
        continue;
      const auto from = ir::ShapeOf(broadcast.getInput()).take_front(*end);
      const size_t kept = llvm::mismatch(from, shape).first - from.begin();
      const Size rows = ir::Product(shape.slice(kept, *end - kept));
      if (ir::Product(from.take_front(kept)) != 1 &&
          ir::Product(from.drop_front(kept)) == 1 &&
          ir::ProveAtMost(rows, 8) != ir::Truth::kTrue) {
        return rows;
      }
    }
    return {};
  }

  void ForEachRowInSpans(const Size& span,
                         llvm::function_ref<void(Value)> body) {
    using enum Arithmetic;
    Value rows = values_->SizeOf(Size::Max(span, 1));
    Value spans = builder_.Compute(
        kUnsignedDiv,
        builder_.Add(row_end_, builder_.Sub(rows, builder_.Int(1))), rows);
    auto emit_span = [&](Value outer) {
      Value first = builder_.Mul(outer, rows);
      loops_->ForEachRow(
          builder_.Sub(builder_.Compute(kMax, row_begin_, first), first),
          builder_.Compute(kMin, builder_.Sub(row_end_, first), rows),
          [&](Value row) { body(values_->RowInSpan(outer, row, span)); });
    };
    loops_->ForEachRow(builder_.Compute(kUnsignedDiv, row_begin_, rows), spans,
                       emit_span);
  }

  // The parts of one row that fall to this block are done as one span.
  void EmitParts(llvm::ArrayRef<RowLoop> loops) {
    using enum Arithmetic;
    Value parts = values_->SizeOf(scheduling::PartsOfARow(loops));
    Value last = builder_.Sub(row_end_, builder_.Int(1));
    auto emit_row = [&](Value row) {
      auto column_of = [&](Value part) {
        return builder_.Mul(builder_.Sub(part, builder_.Mul(row, parts)),
                            builder_.Int(scheduling::kPartColumns));
      };
      Value begin =
          builder_.Compute(kMax, column_of(row_begin_), builder_.Int(0));
      for (const RowLoop& loop : loops) {
        Value end = builder_.Compute(kMin, column_of(row_end_),
                                     values_->SizeOf(loop.width));
        builder_.If(builder_.Compute(kUnsignedLess, begin, end), {},
                    [&](const Values&) {
                      EmitRowLoop(loop, {row, loop.width, begin, end});
                      return Values();
                    });
      }
    };
    loops_->ForEachRow(builder_.Compute(kUnsignedDiv, row_begin_, parts),
                       builder_.Add(builder_.Compute(kUnsignedDiv, last, parts),
                                    builder_.Int(1)),
                       emit_row);
  }

  void EmitMap() {
    llvm::SmallVector<RowLoop> loops = scheduling::PlanRow(op_);
    if (split_ == scheduling::Split::kParts) return EmitParts(loops);
    const Size& width = loops.front().width;
    if (split_ != scheduling::Split::kRows && width != 1) {
      return EmitRowLoop(loops.front(), PiecesOfTheRow(width));
    }
    auto emit_row = [&](Value row) {
      for (const RowLoop& loop : loops) {
        Span span = {row, loop.width};
        if (is_epilogue_) span = {row, loop.width, column_begin_, column_end_};
        EmitRowLoop(loop, span);
      }
    };
    if (const std::optional<Size> span = RowsOfOneSource(width)) {
      return ForEachRowInSpans(*span, emit_row);
    }
    loops_->ForEachRow(row_begin_, row_end_, emit_row);
  }

  // The items are the segments, each followed by its terms, so that blocks are
  // even however long those are. A block takes the segments that start in it.
  Values SegmentsOfBlock(ir::SegmentReduceOp reduce) {
    using enum Arithmetic;
    Value count = values_->SizeOf(reduce.getType().getShape().front());
    auto find_end = [&](Value turn, const Values& found) -> Values {
      Value item = LLVM::SelectOp::create(
          builder_, builder_.Compute(kUnsignedLess, turn, builder_.Int(1)),
          row_begin_, row_end_);
      auto is_before = [&](Value row) {
        Value terms = values_->EvaluateIndex(reduce.getSplits(), {.row = row});
        return builder_.Compute(kUnsignedLess, builder_.Add(row, terms), item);
      };
      return {found[1], loops_->CountLeading(count, is_before)};
    };
    return builder_.For(builder_.Int(0), builder_.Int(2), 1,
                        Values(2, builder_.Int(0)), find_end);
  }

  void EmitSegmentReduce(ir::SegmentReduceOp reduce) {
    const Values ends = SegmentsOfBlock(reduce);
    loops_->ForEachRow(ends[0], ends[1], [&](Value row) {
      Value next = builder_.Add(row, builder_.Int(1));
      const Span columns = {row, op_.getWidths().front()};
      Value begin = values_->EvaluateIndex(reduce.getSplits(), {.row = row});
      Value end = values_->EvaluateIndex(reduce.getSplits(), {.row = next});
      const ColumnReduction reduction = {
          reduce.getKind(),
          {reduce.getInput()},
          outputs_.front(),
          columns,
          begin,
          end,
          ir::ShapeOf(reduce.getInput()).front()};
      emitted_.scratch_bytes =
          EmitColumnReduction(*loops_, reduction, scratch_);
    });
  }

  void EmitBlock(kernel::BlockReduceOp reduce, const Span& columns) {
    const Size& block = reduce.getBlock();
    const Size length =
        reduce.getSpan().value_or(ir::ShapeOf(reduce.getInput()).front());
    Value index = columns.row;
    Value outer;
    if (reduce.getSpan()) {
      Value blocks = values_->SizeOf(
          Size::Max(Size::FloorDiv(length + block - 1, block), 1));
      outer = builder_.Compute(Arithmetic::kUnsignedDiv, index, blocks);
      index = builder_.Compute(Arithmetic::kUnsignedRem, index, blocks);
    }
    Value begin = builder_.Mul(index, values_->SizeOf(block));
    Value end = builder_.Compute(Arithmetic::kMin,
                                 builder_.Add(begin, values_->SizeOf(block)),
                                 values_->SizeOf(length));
    if (columns.width != 1) {
      emitted_.scratch_bytes = EmitColumnReduction(
          *loops_,
          {reduce.getKind(), reduce.getInputs(), outputs_.front(), columns,
           begin, end, block, outer, length},
          scratch_);
      return;
    }
    // A block of single elements is read as part of one long row.
    Values total =
        ReduceSpan(*loops_, {builder_.Int(0), length, begin, end}, block,
                   {{reduce.getKind(), reduce.getInput()}}, [](auto&) {});
    values_->Store(total.front(), outputs_.front(), {.row = columns.row});
  }

  void EmitBlockReduce(kernel::BlockReduceOp reduce) {
    const Size& width = ir::ShapeOf(reduce.getInput())[1];
    if (split_ == scheduling::Split::kColumns) {
      return EmitBlock(reduce, PiecesOfTheRow(width));
    }
    loops_->ForEachRow(row_begin_, row_end_,
                       [&](Value row) { EmitBlock(reduce, {row, width}); });
  }

  kernel::FusedOp op_;
  bool is_epilogue_;
  scheduling::Split split_;
  int lanes_;
  int interleaved_;
  LoopBuilder builder_;
  EmittedKernel emitted_;
  std::optional<Evaluator> values_;
  std::optional<VectorLoops> loops_;
  Values outputs_;
  Value row_begin_;
  Value row_end_;
  Value column_begin_;
  Value column_end_;
  Value scratch_;
};

}  // namespace

EmittedKernel EmitKernel(mlir::ModuleOp module, const std::string& name,
                         const CanonicalKernel& kernel, core::CpuLevel level) {
  return KernelEmitter(module, name, kernel, level).Emit();
}

}  // namespace lithe::codegen
