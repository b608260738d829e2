#include "compiler/batching/control.h"

#include "compiler/batching/in_order.h"
#include "compiler/batching/indexing.h"
#include "compiler/transforms/regions.h"

namespace lithe::batching {
namespace {

using ir::ShapeOf;
using ir::Size;
using mlir::Operation;
using mlir::Value;

auto UsersIn(mlir::Region& region, Value value) {
  return llvm::filter_to_vector(value.getUsers(), [&](Operation* user) {
    return region.isAncestor(user->getParentRegion());
  });
}

}  // namespace

SubBatch::SubBatch(Rows all, Value chosen)
    : all_(std::move(all)),
      chosen_(chosen),
      rows_(all_.Other(ShapeOf(chosen)[0])) {
  for (const Size& symbol : all_.symbols()) {
    rows_.BindLengths(symbol, all_.Lengths(symbol).At(chosen));
  }
}

Term SubBatch::Items(Dims shape) {
  if (!rows_.Varies(shape)) return {rows_.emit(), chosen_};
  const Term starts = rows_.ForItems(all_.Starts(shape).At(chosen_), shape);
  return starts + rows_.Places(shape);
}

Value SubBatch::Take(Value flat, Dims shape) {
  return rows_.emit().Gather(flat, Items(shape));
}

Value PositionsWhere(const Term& flags, ir::SymbolNamer& namer) {
  ir::Emitter& emit = flags.emit();
  const Size length = flags.shape()[0];
  const Term before = SplitsOf(flags.ToInt64());
  const Size count = namer.Fresh("chosen");
  emit.BindSize(emit.Reshape(emit.Slice(before, 0, length, 1), {}), count);
  // The others go to a place to spare.
  const Term places =
      Where(flags, {emit, emit.Slice(before, 0, 0, length)}, count);
  const Value zeros = emit.Fill(places.type().WithDim(0, count + 1), 0);
  const Value positions =
      emit.Scatter(ir::Reduction::kSet, zeros, places, emit.Iota({length}, 0));
  return emit.Slice(positions, 0, 0, count);
}

Captured::Captured(mlir::Region& region, Batcher& b) : region_(region) {
  for (Value value : Captures(region.getParentOp())) {
    if (UsersIn(region, value).empty()) continue;
    captures_.push_back({value, b.Of(value), b.IsShared(value)});
  }
}

void Captured::LeaveTablesInPlace(Batcher& b) {
  Rows& rows = b.rows();
  for (Capture& capture : captures_) {
    if (capture.is_shared) continue;
    const Value table = capture.value;
    const auto users = UsersIn(region_, table);
    const Dims shape = ShapeOf(table);
    if (llvm::any_of(users,
                     [&](Operation* user) {
                       auto gather = mlir::dyn_cast<ir::GatherOp>(user);
                       return !gather || gather.getIndices() == table;
                     }) ||
        rows.Varies(shape.drop_front())) {
      continue;
    }
    // The tables of all rows become one that they share, and what the region
    // captures in its place is where its own starts.
    const Value joined = Table(rows, capture.batched, shape, 0);
    ir::Emitter one_row(region_.getParentOp());
    capture.value = one_row.SizeValue(0);
    capture.batched =
        b.emit().Slice(TableSplits(rows, shape, 0), 0, 0, rows.count());
    for (Operation* gather : users) {
      one_row.setInsertionPoint(gather);
      const Term own = Term(one_row, gather->getOperand(1)).ToInt64();
      gather->setOperands({joined, own + capture.value});
    }
  }
}

Batcher Captured::For(SubBatch& sub) const {
  const auto parts = llvm::map_to_vector(captures_, [&](const Capture& each) {
    return each.is_shared ? each.batched
                          : sub.Take(each.batched, ShapeOf(each.value));
  });
  Batcher batcher(sub.rows());
  for (auto [capture, part] : llvm::zip(captures_, parts)) {
    if (capture.is_shared) {
      batcher.SetShared(capture.value, part);
    } else {
      batcher.SetFlat(capture.value, part);
    }
  }
  return batcher;
}

bool CopiesTooMuch(Operation* loop, const Batcher& b) {
  return llvm::any_of(Captures(loop), [&](Value value) {
    if (b.IsShared(value)) return false;
    const bool is_static = ir::TypeOf(value).Count().IsStatic();
    return llvm::any_of(
        UsersIn(loop->getRegion(0), value), [&](Operation* user) {
          auto slice = mlir::dyn_cast<ir::SliceOp>(user);
          return (slice && !slice.getStart().IsStatic()) ||
                 (!is_static &&
                  mlir::isa<ir::ReshapeOp, ir::TransposeOp, ir::SliceOp>(user));
        });
  });
}

llvm::DenseSet<Value> VaryingValues(mlir::Block& body, mlir::ValueRange inits,
                                    mlir::ValueRange next,
                                    mlir::ValueRange sequences, Batcher& b) {
  llvm::DenseSet<Value> varying;
  for (auto [argument, operand] :
       llvm::zip(body.getArguments(),
                 llvm::to_vector(llvm::concat<Value>(inits, sequences)))) {
    if (!b.IsShared(operand)) varying.insert(argument);
  }
  const auto varies = [&](Operation* op) {
    bool found = llvm::any_of(op->getOperands(), [&](Value operand) {
      return varying.contains(operand) || !b.IsShared(operand);
    });
    found |= llvm::any_of(op->getResultTypes(), llvm::IsaPred<ir::ArrayType>);
    found |= mlir::isa<ir::AddNoiseOp>(op) ||
             (mlir::isa<ir::CustomGradientOp>(op) && HasNonlinearRule(op));
    ir::ForEachSymbol(op, [&](llvm::StringRef name) {
      found |= b.rows().IsRowSymbol(name) || !b.rows().IsBound(name);
    });
    return found ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
  };
  for (bool grew = true; grew;) {
    for (Operation& op : body) {
      if (op.walk(varies).wasInterrupted()) {
        varying.insert_range(op.getResults());
      }
    }
    grew = false;
    for (auto [argument, value] : llvm::zip(body.getArguments(), next)) {
      if (varying.contains(value) || !b.IsShared(value)) {
        grew |= varying.insert(argument).second;
      }
    }
  }
  return varying;
}

}  // namespace lithe::batching
