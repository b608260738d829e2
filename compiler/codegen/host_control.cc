// Host code for branches and loops.

#include "compiler/codegen/host_emitter.h"
#include "compiler/codegen/row_blocks.h"
#include "compiler/planning/buffers.h"
#include "dialects/lithe/symbols.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

namespace lithe::codegen {

namespace LLVM = mlir::LLVM;
namespace scf = mlir::scf;
using ir::Size;
using mlir::Operation;
using mlir::Value;

namespace {

// Threads cannot share reference counts, arrays or the order of printed lines.
bool CanRunInParallel(ir::ScanOp scan) {
  auto is_array = llvm::IsaPred<ir::ArrayType>;
  return scan.getInits().empty() &&
         !scan->walk([&](Operation* op) {
                bool serial = mlir::isa<kernel::RetainOp, ir::PrintOp>(op) ||
                              llvm::any_of(op->getOperandTypes(), is_array) ||
                              llvm::any_of(op->getResultTypes(), is_array);
                return serial ? mlir::WalkResult::interrupt()
                              : mlir::WalkResult::advance();
              })
              .wasInterrupted();
}

Size RowLength(ir::TensorType type, llvm::StringRef rows) {
  return *Size::DivideExactly(type.Count(), Size::Symbol(rows));
}

}  // namespace

void HostEmitter::FindPassedDims(mlir::TypeRange types,
                                 PassedDims& dims) const {
  for (auto [index, type] : llvm::enumerate(types)) {
    ir::ForEachBindableSymbol(type, [&](llvm::StringRef name, int axis) {
      if (!sizes_.contains(name)) dims.push_back({index, axis});
    });
  }
}

Values HostEmitter::Pass(mlir::ValueRange values, const PassedDims& dims) {
  Values passed;
  for (Value value : values)
    passed.append({Data(value), buffers_.at(value).owner});
  for (auto [value, axis] : dims) {
    passed.push_back(SizeOf(ir::ShapeOf(values[value])[axis]));
  }
  return passed;
}

void HostEmitter::Receive(mlir::ValueRange values, const PassedDims& dims,
                          mlir::ValueRange passed) {
  for (Value value : values) {
    buffers_[value] = {passed[0], passed[1]};
    passed = passed.drop_front(2);
  }
  for (auto [dim, size] : llvm::zip(dims, passed)) {
    Bind(ir::ShapeOf(values[dim.value])[dim.axis], size);
  }
}

void HostEmitter::EmitCond(ir::CondOp op) {
  PassedDims dims;
  FindPassedDims(op.getResultTypes(), dims);
  llvm::SmallVector<mlir::Type> types(size_t{2} * op.getNumResults(),
                                      builder_.PointerType());
  types.append(dims.size(), builder_.getI64Type());
  auto branch =
      scf::IfOp::create(builder_, types, LoadScalar(op.getCondition()),
                        /*withElseRegion=*/true);
  for (auto [from, to] : llvm::zip(op->getRegions(), branch->getRegions())) {
    InScope([&] {
      to.front().clear();
      builder_.setInsertionPointToEnd(&to.front());
      EmitOps(from.front());
      scf::YieldOp::create(
          builder_, Pass(from.front().getTerminator()->getOperands(), dims));
    });
  }
  Receive(op.getResults(), dims, branch.getResults());
}

void HostEmitter::EmitWhile(ir::WhileOp op) {
  mlir::Block& body = op.getBody().front();
  PassedDims dims;
  FindPassedDims(body.getArgumentTypes(), dims);
  FindPassedDims(op.getResultTypes(), dims);
  Values state = Pass(op.getInits(), dims);
  auto types = llvm::to_vector(mlir::ValueRange(state).getTypes());
  state.insert(state.begin(), LoadScalar(op.getCondition()));
  auto loop = scf::WhileOp::create(
      builder_, types, state,
      [](mlir::OpBuilder& builder, mlir::Location at, mlir::ValueRange values) {
        scf::ConditionOp::create(builder, at, values.front(),
                                 values.drop_front());
      },
      nullptr);
  InScope([&] {
    builder_.setInsertionPointToEnd(loop.getAfterBody());
    Call(LITHE_SERVICE(poll), {});
    Receive(body.getArguments(), dims, loop.getAfterArguments());
    mlir::ValueRange yielded = body.getTerminator()->getOperands();
    // The condition is read as soon as it exists, before any release.
    Operation* producer = yielded.front().getDefiningOp();
    bool computed = producer != nullptr && producer->getBlock() == &body;
    Value more = computed ? Value() : LoadScalar(yielded.front());
    for (Operation& member : body.without_terminator()) {
      Emit(&member);
      if (&member == producer) more = LoadScalar(yielded.front());
    }
    Values next = Pass(yielded.drop_front(), dims);
    next.insert(next.begin(), more);
    scf::YieldOp::create(builder_, next);
  });
  Receive(op.getResults(), dims, loop.getResults());
}

void HostEmitter::EmitTrip(ir::ScanOp op, Value trip) {
  Call(LITHE_SERVICE(poll), {});
  mlir::Type integer = builder_.getI64Type();
  Values starts;
  for (auto [splits, segment] : llvm::zip(op.getSplits(), op.getSegments())) {
    Value address = builder_.ElementAddress(Data(splits), integer, trip);
    starts.push_back(builder_.LoadField(integer, address, 0));
    Value end = builder_.LoadField(integer, address, sizeof(int64_t));
    Bind(segment, builder_.Sub(end, starts.back()));
  }
  auto define_block = [&](Value block, Value whole) {
    ir::TensorType type = kernel::TensorOf(block);
    const auto* segment = llvm::find(op.getSegments(), type.getShape().front());
    Value offset;
    if (segment != op.getSegments().end()) {
      offset = builder_.Mul(starts[segment - op.getSegments().begin()],
                            SizeOf(ir::Product(type.getShape().drop_front())));
    } else if (all_rows_) {
      offset = builder_.Mul(builder_.Mul(trip, all_rows_),
                            SizeOf(RowLength(type, rows_symbol_)));
    } else {
      offset = builder_.Mul(trip, SizeOf(type.Count()));
    }
    Buffer buffer = buffers_.at(whole);
    buffer.data =
        builder_.ElementAddress(buffer.data, type.getElement(), offset);
    buffers_[block] = buffer;
  };
  mlir::Block& body = op.getBody().front();
  size_t states = op.getInits().size();
  for (auto [block, sequence] :
       llvm::zip(body.getArguments().drop_front(states), op.getSequences())) {
    define_block(block, sequence);
  }
  for (auto block : body.getOps<kernel::OutputBlockOp>()) {
    define_block(block, op.getResult(states + block.getIndex()));
  }
  EmitOps(body);
}

void HostEmitter::EmitParts(
    ir::ScanOp op, Value count, llvm::ArrayRef<Value> extra,
    llvm::function_ref<void(HostEmitter&, Value, Values)> emit) {
  llvm::SetVector<Value> captured;
  mlir::getUsedValuesDefinedAbove(op.getBody(), captured);
  captured.insert_range(op.getOperands());
  captured.insert_range(op.getResults());
  llvm::SetVector<llvm::StringRef> symbols;
  op->walk([&](Operation* nested) {
    ir::ForEachSymbol(nested, [&](llvm::StringRef name) {
      if (sizes_.contains(name)) symbols.insert(sizes_.find(name)->getKey());
    });
  });

  std::string name = module_.UniqueName("trip");
  mlir::Type pointer = builder_.PointerType();
  HostEmitter trip(module_, op.getLoc(), name,
                   {pointer, builder_.getI64Type()});
  Values arguments;
  auto pass = [&](Value value) {
    arguments.push_back(value);
    return trip.builder_.LoadField(value.getType(), trip.entry_->getArgument(1),
                                   (arguments.size() - 1) * sizeof(int64_t));
  };
  for (Value value : captured) trip.DefineBorrowed(value, pass(Data(value)));
  for (llvm::StringRef symbol : symbols) {
    trip.Bind(Size::Symbol(symbol), pass(sizes_.at(symbol)));
  }
  emit(trip, trip.entry_->getArgument(2), llvm::map_to_vector(extra, pass));
  trip.EndFunction();

  // The work of a trip is not known here; take each kernel to touch each block.
  auto kernels = op.getBody().getOps<kernel::FusedOp>();
  Size elements = op.getTrips() * 64;
  for (Value value : llvm::concat<Value>(op.getSequences(), op.getResults())) {
    elements = elements + ir::TypeOf(value).Count();
  }
  Call(LITHE_SERVICE(run_trips),
       {Address(name), List(arguments), count,
        SizeOf(elements * std::distance(kernels.begin(), kernels.end()))});
}

void HostEmitter::EmitRowBlocks(ir::ScanOp op, const Size& rows) {
  size_t states = op.getInits().size();
  for (Value state : op.getResults().take_front(states)) Allocate(state);
  Value blocks = Call(LITHE_SERVICE(count_row_blocks), {SizeOf(rows)},
                      builder_.getI64Type());
  EmitParts(
      op, blocks, {blocks, SizeOf(op.getTrips())},
      [&](HostEmitter& part, Value block, Values counts) {
        Builder& builder = part.builder_;
        llvm::StringRef symbol = part.rows_symbol_ = rows.AsSymbol();
        part.all_rows_ = part.SizeOf(rows);
        auto first_row = [&](Value index) {
          return builder.Compute(Arithmetic::kUnsignedDiv,
                                 builder.Mul(index, part.all_rows_), counts[0]);
        };
        // From here on the symbol counts this block's rows, and every buffer
        // that has rows starts at the first of them.
        Value first = first_row(block);
        part.sizes_[symbol] =
            builder.Sub(first_row(builder.Add(block, part.SizeOf(1))), first);
        mlir::Block& body = op.getBody().front();
        llvm::DenseSet<Value> moved;
        for (auto [wholes, blocks_of] :
             {std::pair<mlir::ValueRange, mlir::ValueRange>(
                  op.getOperands(), body.getArguments()),
              {op.getResults(), body.getTerminator()->getOperands()}}) {
          for (auto [whole, piece] : llvm::zip(wholes, blocks_of)) {
            if (!moved.insert(whole).second) continue;
            ir::TensorType type = ir::TypeOf(piece);
            part.DefineBorrowed(
                whole,
                builder.ElementAddress(
                    part.Data(whole), type.getElement(),
                    builder.Mul(first, part.SizeOf(RowLength(type, symbol)))));
          }
        }
        Values places =
            llvm::map_to_vector(op.getResults().take_front(states),
                                [&](Value it) { return part.Data(it); });
        part.EmitLoop(op, counts[1]);
        for (auto [place, state] : llvm::zip(places, op.getResults())) {
          part.Call(LITHE_SERVICE(copy),
                    {place, part.Data(state), part.BytesOf(ir::TypeOf(state))});
          part.Call(LITHE_SERVICE(release), {part.buffers_.at(state).owner});
        }
      });
  for (Value init : op.getInits()) {
    Call(LITHE_SERVICE(release), {buffers_.at(init).owner});
  }
}

void HostEmitter::EmitScan(ir::ScanOp op) {
  for (Value output : op.getResults().drop_front(op.getInits().size())) {
    Allocate(output);
  }
  if (CanRunInParallel(op)) {
    EmitParts(op, SizeOf(op.getTrips()), {},
              [&](HostEmitter& part, Value trip, const Values&) {
                part.EmitTrip(op, trip);
              });
  } else if (std::optional<Size> rows = IndependentRows(op)) {
    EmitRowBlocks(op, *rows);
  } else {
    EmitLoop(op, SizeOf(op.getTrips()));
  }
}

void HostEmitter::EmitLoop(ir::ScanOp op, Value trips) {
  mlir::Block& body = op.getBody().front();
  // Prefix state stays in one buffer; other state is passed from trip to trip.
  Values inits;
  Values arguments;
  Values yielded;
  Values results;
  for (auto [index, init] : llvm::enumerate(op.getInits())) {
    if (planning::IsPrefixState(op, index)) {
      Buffer given = buffers_.at(init);
      Value block =
          CallForPointer(LITHE_SERVICE(make_writable),
                         {given.owner, given.data, BytesOf(ir::TypeOf(init))});
      Call(LITHE_SERVICE(release), {given.owner});
      DefineOwned(op.getResult(index), block);
      DefineOwned(body.getArgument(index), block);
    } else {
      inits.push_back(init);
      arguments.push_back(body.getArgument(index));
      yielded.push_back(body.getTerminator()->getOperand(index));
      results.push_back(op.getResult(index));
    }
  }
  auto loop = scf::ForOp::create(builder_, SizeOf(0), trips, SizeOf(1),
                                 Pass(inits, {}));
  InScope([&] {
    loop.getBody()->clear();
    builder_.setInsertionPointToEnd(loop.getBody());
    Receive(arguments, {}, loop.getRegionIterArgs());
    Value trip = loop.getInductionVar();
    if (op.getReverse())
      trip = builder_.Sub(builder_.Sub(trips, SizeOf(1)), trip);
    EmitTrip(op, trip);
    scf::YieldOp::create(builder_, Pass(yielded, {}));
  });
  Receive(results, {}, loop.getResults());
}

}  // namespace lithe::codegen
