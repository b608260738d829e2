// A block owns some rows of the table, and applies their updates in order. So
// repeated indices give the same bits wherever the blocks fall.

#include "compiler/codegen/scatter_emitter.h"

#include "compiler/codegen/long_sums.h"
#include "compiler/target/costs.h"
#include "dialects/kernel/scatters.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace lithe::codegen {
namespace {

namespace LLVM = mlir::LLVM;
using ir::Size;
using mlir::Value;

// The float64 totals of this many columns wait on the stack.
constexpr int64_t kStripColumns = kernel::kWidestPiece;

class ScatterEmitter {
 public:
  ScatterEmitter(VectorLoops& loops, ir::ScatterOp scatter, Value table)
      : loops_(loops),
        builder_(loops.builder()),
        values_(loops.values()),
        op_(scatter),
        table_(table),
        width_(kernel::RowWidth(scatter)),
        piece_(kernel::PieceWidth(scatter)),
        all_rows_(values_.SizeOf(ir::ShapeOf(scatter).front())),
        updates_(values_.SizeOf(ir::ShapeOf(scatter.getIndices()).front())) {}

  void Emit(scheduling::Split split, const Range& items) {
    Value base = values_.InputData(op_.getBase());
    Value in_place = base ? builder_.Compute(Arithmetic::kEqual, base, table_)
                          : builder_.Constant(builder_.getBoolAttr(false), 1);
    const Share share = kernel::IsSorted(op_)
                            ? SortedShare(items, in_place)
                            : UnsortedShare(split, items, in_place);
    CopyBase(
        {Select(in_place, share.rows.end, share.rows.begin), share.rows.end});
    if (kernel::IsSorted(op_)) {
      ApplySorted(share.updates);
    } else {
      ApplyOwned(share.updates, share.rows);
    }
  }

 private:
  // The rows that a block owns, and the updates among which it finds theirs.
  struct Share {
    Range rows;
    Range updates;
  };

  Value Select(Value condition, Value on_true, Value on_false) {
    return LLVM::SelectOp::create(builder_, condition, on_true, on_false);
  }
  Value IsBelow(Value lhs, Value rhs) {
    return builder_.Compute(Arithmetic::kUnsignedLess, lhs, rhs);
  }
  Value Next(Value index) { return builder_.Add(index, builder_.Int(1)); }

  Value RowOf(Value update) {
    return values_.EvaluateIndex(op_.getIndices(), {.row = update});
  }

  // Past the last update, the end of the table.
  Value RowOrEnd(Value update) {
    return builder_.If(
        IsBelow(update, updates_), {all_rows_}, [&](const Values&) -> Values {
          // The read must stay inside this branch.
          return {RowOf(LLVM::FreezeOp::create(builder_, update))};
        })[0];
  }

  Share UnsortedShare(scheduling::Split split, const Range& items,
                      Value in_place) {
    const Share all = {{builder_.Int(0), all_rows_},
                       {builder_.Int(0), updates_}};
    if (split == scheduling::Split::kNone) return all;
    auto choose = [&](const Range& if_in_place, const Range& if_not) -> Range {
      return {Select(in_place, if_in_place.begin, if_not.begin),
              Select(in_place, if_in_place.end, if_not.end)};
    };
    return {choose(all.rows, items),
            kernel::IsDistinct(op_) ? choose(items, all.updates) : all.updates};
  }

  // A loop finds its two ends, which halves the code to compile.
  Share SortedShare(const Range& items, Value in_place) {
    auto find_end = [&](Value turn, const Values& found) -> Values {
      Value item =
          Select(IsBelow(turn, builder_.Int(1)), items.begin, items.end);
      Value row = RowAt(item);
      if (values_.InputData(op_.getBase())) {
        row = Select(in_place, RowOrEnd(item), row);
      }
      return {found[1], row, found[3], FirstUpdateFrom(row)};
    };
    const Values ends = builder_.For(builder_.Int(0), builder_.Int(2), 1,
                                     Values(4, builder_.Int(0)), find_end);
    return {{ends[0], ends[1]}, {ends[2], ends[3]}};
  }

  // The items are the rows, each followed by its updates, so that blocks are
  // even however those are spread. This counts the rows before an item.
  Value RowAt(Value item) {
    return builder_.Sub(item, loops_.CountLeading(updates_, [&](Value update) {
      return IsBelow(Next(builder_.Add(update, RowOf(update))), item);
    }));
  }

  // The first update of `row` or of a later one.
  Value FirstUpdateFrom(Value row) {
    return loops_.CountLeading(
        updates_, [&](Value update) { return IsBelow(RowOf(update), row); });
  }

  void CopyBase(const Range& rows) {
    const Value base = op_.getBase();
    auto stretched = base.getDefiningOp<ir::BroadcastOp>();
    const bool is_uniform = stretched
                                ? stretched.getInput().getType().Count() == 1
                                : base.getDefiningOp<ir::FillOp>() != nullptr;
    if (!is_uniform || !width_.IsStatic()) {
      return loops_.ForEachRow(rows.begin, rows.end, [&](Value row) {
        loops_.ForEachVector({row, width_}, [&](const Position& at) {
          values_.Store(values_.Evaluate(base, at), table_, at);
        });
      });
    }
    // One run of elements spares each row its tail.
    Value begin = builder_.Mul(rows.begin, values_.SizeOf(width_));
    Value end = builder_.Mul(rows.end, values_.SizeOf(width_));
    Value value = values_.Evaluate(stretched ? stretched.getInput() : base,
                                   {.row = builder_.Int(0)});
    builder_.ForEachElement(
        begin, end, loops_.lanes(), [&](Value index, int lanes) {
          values_.Store(value, table_, {builder_.Int(0), index, 1, lanes});
        });
  }

  // Null `columns` are all of them.
  void Apply(Value update, const Range& columns, Value row) {
    auto apply = [&](const Span& from, Value to) {
      loops_.ForEachVector(from, [&](const Position& at) {
        loops_.Accumulate(op_.getKind(), op_.getUpdates(), at, table_, to);
      });
    };
    if (piece_ == width_) {
      return apply({update, width_, columns.begin, columns.end}, row);
    }
    auto piece_at = [&](Value column) {
      return builder_.Compute(Arithmetic::kUnsignedDiv, column,
                              values_.SizeOf(piece_));
    };
    Value pieces = piece_at(values_.SizeOf(width_));
    loops_.ForEachRow(
        columns.begin ? piece_at(columns.begin) : builder_.Int(0),
        columns.end ? piece_at(columns.end) : pieces, [&](Value piece) {
          apply({builder_.Add(builder_.Mul(update, pieces), piece), piece_},
                builder_.Add(builder_.Mul(row, pieces), piece));
        });
  }

  // A table that is updated in place has not just been written.
  void RequestRowAhead(Value update) {
    if (!values_.InputData(op_.getBase())) return;
    values_.Request(table_, op_.getType().getElement(),
                    RowOf(values_.Ahead(update, updates_, width_)), width_);
  }

  // A vector of an odd width takes LLVM long to divide up.
  bool FitsRegisters() const {
    if (piece_ != width_ || !width_.IsStatic()) return false;
    const int64_t width = width_.constant();
    return width <= 4 * int64_t{loops_.lanes()} &&
           (width <= 4 || width % 8 == 0);
  }

  // Updates of one row. A narrow one would wait in memory for each store.
  void ApplyRun(const Range& updates, const Range& columns, Value row) {
    if (!FitsRegisters()) {
      return loops_.ForEachRow(updates.begin, updates.end, [&](Value update) {
        Apply(update, columns, row);
      });
    }
    auto in_registers = [&](const Position& at, const Values&) {
      auto add = [&](Value update, const Values& total) -> Values {
        Position from = at;
        from.row = update;
        Value term = values_.Evaluate(op_.getUpdates(), from);
        return {values_.Combine(op_.getKind(), total[0],
                                builder_.Repeat(term, at.lanes))};
      };
      Value old = values_.Load(table_, op_.getType().getElement(), at);
      values_.Store(builder_.For(updates.begin, updates.end, 1, {old}, add)[0],
                    table_, at);
      return Values();
    };
    loops_.ForEachVector({row, width_}, static_cast<int>(width_.constant()), {},
                         in_registers);
  }

  void ApplyOwned(const Range& updates, const Range& rows) {
    loops_.ForEachRow(updates.begin, updates.end, [&](Value update) {
      Value row = RowOf(update);
      Value owned = IsBelow(builder_.Sub(row, rows.begin),
                            builder_.Sub(rows.end, rows.begin));
      builder_.If(owned, {}, [&](const Values&) {
        if (kernel::IsDistinct(op_)) RequestRowAhead(update);
        Apply(update, {}, row);
        return Values();
      });
    });
  }

  void ApplySorted(const Range& updates) {
    if (!target::IsFloat32Sum(op_.getKind(), op_.getUpdates())) {
      return loops_.ForEachRow(updates.begin, updates.end, [&](Value update) {
        RequestRowAhead(update);
        Apply(update, {}, RowOf(update));
      });
    }
    Value totals = builder_.Hoisted({}, [&] {
      return LLVM::AllocaOp::create(builder_, builder_.PointerType(),
                                    builder_.getF64Type(),
                                    builder_.Int(kStripColumns), 64);
    });
    if (ir::ProveAtMost(width_, kStripColumns) == ir::Truth::kTrue) {
      return SumGroups(updates, {}, totals);
    }
    Value width = values_.SizeOf(width_);
    const int64_t strip =
        piece_ == width_ ? kStripColumns
                         : kStripColumns - kStripColumns % piece_.constant();
    builder_.For(
        builder_.Int(0), width, strip, {}, [&](Value begin, const Values&) {
          Value end =
              builder_.Compute(Arithmetic::kMin,
                               builder_.Add(begin, builder_.Int(strip)), width);
          SumGroups(updates, {begin, end}, totals);
          return Values();
        });
  }

  // Adds the updates of each row, in runs. Null `columns` are all of them.
  void SumGroups(const Range& updates, const Range& columns, Value totals) {
    Value width = values_.SizeOf(width_);
    Value first = columns.begin ? columns.begin : builder_.Int(0);
    Value count = builder_.Sub(columns.end ? columns.end : width, first);
    auto sum = [&](Value row, const Range& group) {
      SumInRuns(builder_, values_,
                {table_, builder_.Add(builder_.Mul(row, width), first), count,
                 totals},
                group.begin, group.end, loops_.lanes(),
                [&](Value begin, Value end) {
                  ApplyRun({begin, end}, columns, row);
                });
    };
    // The loop carries the start of the current group.
    builder_.For(updates.begin, updates.end, 1, {updates.begin},
                 [&](Value update, const Values& start) {
                   Value row = RowOf(update);
                   Value next = Next(update);
                   return builder_.If(IsBelow(row, RowOrEnd(next)), start,
                                      [&](const Values&) -> Values {
                                        RequestRowAhead(update);
                                        sum(row, {start[0], next});
                                        return {next};
                                      });
                 });
  }

  VectorLoops& loops_;
  LoopBuilder& builder_;
  Evaluator& values_;
  ir::ScatterOp op_;
  Value table_;
  Size width_;
  Size piece_;
  Value all_rows_;
  Value updates_;
};

}  // namespace

void EmitScatter(VectorLoops& loops, ir::ScatterOp scatter,
                 scheduling::Split split, const Range& items, Value table) {
  ScatterEmitter(loops, scatter, table).Emit(split, items);
}

}  // namespace lithe::codegen
