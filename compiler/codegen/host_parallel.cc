// Host code that hands work to threads, as lithe-schedule has divided it.

#include "compiler/codegen/host_emitter.h"
#include "compiler/scheduling/uneven_trips.h"
#include "dialects/lithe/queries.h"
#include "dialects/lithe/symbols.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Transforms/RegionUtils.h"

namespace lithe::codegen {

namespace LLVM = mlir::LLVM;
using ir::Size;
using mlir::Value;

void HostEmitter::EmitLaunch(kernel::FusedOp op, Value function,
                             Value arguments, Value scratch_bytes) {
  const scheduling::KernelSchedule schedule = *scheduling::ScheduleOf(op);
  Value items = SizeOf(schedule.work.items);
  Value cost = SizeOf(schedule.work.cycles_per_item);
  if (schedule.in_place) {
    Value in_place = builder_.Compute(Arithmetic::kEqual, Data(op.getResult(0)),
                                      Data(scheduling::ScatterBaseOf(op)));
    items = LLVM::SelectOp::create(builder_, in_place,
                                   SizeOf(schedule.in_place->items), items);
    cost = LLVM::SelectOp::create(
        builder_, in_place, SizeOf(schedule.in_place->cycles_per_item), cost);
  }
  Call(LITHE_SERVICE(launch), {function, arguments, items, cost, scratch_bytes,
                               SizeOf(schedule.max_blocks_per_thread)});
}

HostEmitter::Closure HostEmitter::Outline(
    ir::ScanOp op, size_t indices,
    llvm::function_ref<void(HostEmitter&, mlir::ValueRange)> emit) {
  llvm::SetVector<Value> captured;
  mlir::getUsedValuesDefinedAbove(op.getBody(), captured);
  captured.insert_range(op.getOperands());
  captured.insert_range(op.getResults());
  llvm::SetVector<llvm::StringRef> symbols;
  op->walk([&](mlir::Operation* nested) {
    ir::ForEachSymbol(nested, [&](llvm::StringRef name) {
      if (sizes_.contains(name)) symbols.insert(sizes_.find(name)->getKey());
    });
  });

  std::string name = module_.UniqueName("trip");
  llvm::SmallVector<mlir::Type> parameters = {builder_.PointerType()};
  parameters.append(indices, builder_.getI64Type());
  HostEmitter part(module_, op.getLoc(), name, parameters);
  Values arguments;
  auto pass = [&](Value value) {
    arguments.push_back(value);
    return part.builder_.LoadField(value.getType(), part.entry_->getArgument(1),
                                   (arguments.size() - 1) * sizeof(int64_t));
  };
  // With no owner, no thread touches a reference count that another sees.
  for (Value value : captured) part.DefineBorrowed(value, pass(Data(value)));
  for (llvm::StringRef symbol : symbols) {
    part.Bind(Size::Symbol(symbol), pass(sizes_.at(symbol)));
  }
  emit(part, part.entry_->getArguments().take_back(indices));
  part.EndFunction();
  return {Address(name), List(arguments)};
}

void HostEmitter::EmitParallelTrips(ir::ScanOp op,
                                    const scheduling::ParallelTrips& schedule) {
  Closure trip = Outline(op, 1, [&](HostEmitter& part, mlir::ValueRange index) {
    part.EmitTrip(op, index[0]);
  });
  if (const std::optional<Size> cycles = scheduling::UnevenTripCycles(op)) {
    Closure cost = Outline(op, 2, [&](HostEmitter& part, mlir::ValueRange in) {
      part.BindSegments(op, in[0]);
      LLVM::StoreOp::create(part.builder_, part.SizeOf(*cycles),
                            LLVM::IntToPtrOp::create(
                                part.builder_, builder_.PointerType(), in[1]));
    });
    Call(LITHE_SERVICE(run_uneven_trips),
         {trip.function, trip.arguments, SizeOf(op.getTrips()), cost.function,
          cost.arguments});
    return;
  }
  Call(LITHE_SERVICE(run_trips),
       {trip.function, trip.arguments, SizeOf(op.getTrips()),
        SizeOf(schedule.cycles)});
}

void HostEmitter::EmitRowBlocks(ir::ScanOp op,
                                const scheduling::RowBlocks& schedule) {
  for (Value state : op.getResults().take_front(op.getInits().size())) {
    Allocate(state);
  }
  Closure block = Outline(op, 2, [&](HostEmitter& part, mlir::ValueRange ends) {
    part.EmitRowBlock(op, schedule.rows, ends[0], ends[1]);
  });
  Call(LITHE_SERVICE(run_row_blocks),
       {block.function, block.arguments, SizeOf(schedule.rows),
        SizeOf(op.getTrips()), SizeOf(schedule.cycles_per_trip)});
  for (Value init : op.getInits()) {
    Call(LITHE_SERVICE(release), {buffers_.at(init).owner});
  }
}

Value HostEmitter::RowLength(ir::TensorType block) {
  return SizeOf(
      *Size::DivideExactly(block.Count(), Size::Symbol(rows_symbol_)));
}

void HostEmitter::SkipRows(ir::ScanOp op, Value count) {
  // One buffer may be several operands, and must move once.
  llvm::MapVector<Value, ir::TensorType> blocks;
  for (auto [whole, block] :
       llvm::zip(op.getOperands(), op.getBody().getArguments())) {
    blocks[whole] = ir::TypeOf(block);
  }
  for (auto [whole, block] :
       llvm::zip(op.getResults(), ir::Yielded(op.getBody()))) {
    blocks[whole] = ir::TypeOf(block);
  }
  for (auto [whole, block] : blocks) {
    DefineBorrowed(
        whole, builder_.ElementAddress(Data(whole), block.getElement(),
                                       builder_.Mul(count, RowLength(block))));
  }
}

void HostEmitter::EmitRowBlock(ir::ScanOp op, const Size& rows, Value begin,
                               Value end) {
  // The symbol is about to change, so no size of it may be remembered.
  Value trips;
  InScope([&] { trips = SizeOf(op.getTrips()); });
  rows_symbol_ = rows.AsSymbol();
  all_rows_ = sizes_.at(rows_symbol_);
  sizes_[rows_symbol_] = builder_.Sub(end, begin);
  SkipRows(op, begin);

  // The loop ends with its state in buffers of its own.
  mlir::ValueRange states = op.getResults().take_front(op.getInits().size());
  Values places =
      llvm::map_to_vector(states, [&](Value state) { return Data(state); });
  EmitLoop(op, trips);
  for (auto [place, state] : llvm::zip(places, states)) {
    Call(LITHE_SERVICE(copy), {place, Data(state), BytesOf(ir::TypeOf(state))});
    Call(LITHE_SERVICE(release), {buffers_.at(state).owner});
  }
}

}  // namespace lithe::codegen
