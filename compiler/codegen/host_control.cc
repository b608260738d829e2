// Host code for branches and loops.

#include "compiler/codegen/host_emitter.h"
#include "compiler/planning/buffers.h"
#include "dialects/lithe/symbols.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace lithe::codegen {

namespace scf = mlir::scf;
using mlir::Operation;
using mlir::Value;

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

Values HostEmitter::BindSegments(ir::ScanOp op, Value trip) {
  mlir::Type integer = builder_.getI64Type();
  Values starts;
  for (auto [splits, segment] : llvm::zip(op.getSplits(), op.getSegments())) {
    Value address = builder_.ElementAddress(Data(splits), integer, trip);
    starts.push_back(builder_.LoadField(integer, address, 0));
    Value end = builder_.LoadField(integer, address, sizeof(int64_t));
    Bind(segment, builder_.Sub(end, starts.back()));
  }
  return starts;
}

void HostEmitter::EmitTrip(ir::ScanOp op, Value trip) {
  Call(LITHE_SERVICE(poll), {});
  const Values starts = BindSegments(op, trip);
  auto define_block = [&](Value block, Value whole) {
    ir::TensorType type = kernel::TensorOf(block);
    const auto* segment = llvm::find(op.getSegments(), type.getShape().front());
    Value offset;
    if (segment != op.getSegments().end()) {
      offset = builder_.Mul(starts[segment - op.getSegments().begin()],
                            SizeOf(ir::Product(type.getShape().drop_front())));
    } else if (all_rows_) {
      offset = builder_.Mul(builder_.Mul(trip, all_rows_), RowLength(type));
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

void HostEmitter::EmitScan(ir::ScanOp op) {
  for (Value output : op.getResults().drop_front(op.getInits().size())) {
    Allocate(output);
  }
  if (auto trips = scheduling::ParallelTripsOf(op)) {
    EmitParallelTrips(op, *trips);
  } else if (auto blocks = scheduling::RowBlocksOf(op)) {
    EmitRowBlocks(op, *blocks);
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
