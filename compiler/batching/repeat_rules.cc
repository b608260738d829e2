// Batching rules for a while and a scan. Rows that all make the same trips make
// them together. Otherwise a trip runs on the rows that have not ended.

#include "compiler/batching/control.h"
#include "compiler/batching/rule.h"
#include "compiler/transforms/regions.h"
#include "dialects/lithe/queries.h"

namespace lithe::batching {
namespace {

using internal::Join;
using internal::MoveAxes;
using internal::ValueList;
using ir::ShapeOf;
using ir::Size;
using ir::TypeOf;
using mlir::Value;
using Varying = llvm::DenseSet<Value>;

llvm::SmallVector<mlir::Type> TypesOf(mlir::ValueRange values) {
  return llvm::to_vector(values.getTypes());
}

// The state of a loop that all rows run together. Only what varies is flat.
class JointState {
 public:
  JointState(mlir::ValueRange arguments, const Varying& varying)
      : arguments_(arguments), varying_(varying) {}

  // `values` in the form of the state.
  ValueList Of(mlir::ValueRange values, Batcher& b) const {
    ValueList state;
    for (auto [argument, value] : llvm::zip(arguments_, values)) {
      state.push_back(varying_.contains(argument) ? b.Flat(value)
                                                  : b.Of(value));
    }
    return state;
  }

  // The reverse.
  void Set(mlir::ValueRange values, mlir::ValueRange state, Batcher& b) const {
    for (auto [argument, value, part] : llvm::zip(arguments_, values, state)) {
      if (varying_.contains(argument)) {
        b.SetFlat(value, part);
      } else {
        b.SetShared(value, part);
      }
    }
  }

 private:
  mlir::ValueRange arguments_;
  const Varying& varying_;
};

mlir::Block* StartBody(ir::Emitter& emit, mlir::Region& region,
                       mlir::TypeRange types) {
  return emit.createBlock(
      &region, {}, types,
      llvm::SmallVector<mlir::Location>(types.size(), emit.getLoc()));
}

void BatchTogether(ir::WhileOp op, const Varying& varying, Batcher& b) {
  ir::Emitter& emit = b.emit();
  mlir::Block& body = op.getBody().front();
  const JointState state(body.getArguments(), varying);
  const ValueList inits = state.Of(op.getInits(), b);
  const Term any = Term(emit, emit.SizeValue(b.rows().count())) > 0;
  const Value condition = any & b.Of(op.getCondition());
  Batcher inside = b.Nested(op);
  auto loop = ir::WhileOp::create(emit, TypesOf(inits), condition, inits);
  {
    const mlir::OpBuilder::InsertionGuard guard(emit);
    mlir::Block* block = StartBody(emit, loop.getBody(), TypesOf(inits));
    state.Set(body.getArguments(), block->getArguments(), inside);
    inside.Run(body);
    const mlir::ValueRange yielded = ir::Yielded(op.getBody());
    ValueList next = state.Of(yielded.drop_front(), inside);
    next.insert(next.begin(), inside.Of(yielded[0]));
    ir::YieldOp::create(emit, next);
  }
  state.Set(op.getResults(), loop.getResults(), b);
}

// The rows of `ids` that go on, and then their part of each flat value of
// `state`. So neither a trip nor its tape pays for a row that has ended.
ValueList GoingOn(ir::WhileOp op, Rows& rows, Value ids, Value flags,
                  mlir::ValueRange state) {
  ir::Emitter& emit = rows.emit();
  const Value chosen = PositionsWhere({emit, flags}, rows.namer());
  SubBatch sub(rows, chosen);
  ValueList values = {emit.Gather(ids, chosen)};
  for (auto [result, flat] : llvm::zip(op.getResults(), state)) {
    values.push_back(sub.Take(flat, ShapeOf(result)));
  }
  return values;
}

// The state is the latest values of all rows, then what GoingOn gives.
void BatchApart(ir::WhileOp op, Batcher& b) {
  ir::Emitter& emit = b.emit();
  Rows& rows = b.rows();
  const size_t count = op.getNumResults();
  const auto has_rows = [&](Value ids) -> Value {
    return Term(emit, emit.SizeValue(ShapeOf(ids)[0])) > 0;
  };
  Captured captured(op.getBody(), b);
  captured.LeaveTablesInPlace(b);
  const ValueList operands = b.FlatOperands(op);
  ValueList inits(llvm::drop_begin(operands));
  inits.append(GoingOn(op, rows, rows.RowIds({}), operands[0], inits));
  const auto fresh_types = [&] {
    auto types = TypesOf(inits);
    for (mlir::Type& type : llvm::drop_begin(types, count)) {
      type = mlir::cast<ir::TensorType>(type).WithDim(
          0, rows.namer().Fresh("active"));
    }
    return types;
  };
  const Value condition = has_rows(inits[count]);
  auto loop = ir::WhileOp::create(emit, fresh_types(), condition, inits);
  {
    const mlir::OpBuilder::InsertionGuard guard(emit);
    const mlir::ValueRange state =
        StartBody(emit, loop.getBody(), fresh_types())->getArguments();
    const Value ids = state[count];
    SubBatch sub(rows, ids);
    ValueList items;
    for (Value result : op.getResults()) {
      items.push_back(sub.Items(ShapeOf(result)));
    }
    Batcher inside = captured.For(sub);
    mlir::Block& body = op.getBody().front();
    for (auto [argument, flat] :
         llvm::zip(body.getArguments(), state.take_back(count))) {
      inside.SetFlat(argument, flat);
    }
    inside.Run(body);
    const ValueList yielded = inside.FlatOperands(&body.back());
    const auto latest = llvm::ArrayRef(yielded).drop_front();
    const ValueList active =
        GoingOn(op, inside.rows(), ids, yielded[0], latest);
    ValueList next = {has_rows(active[0])};
    for (auto [all, at, flat] : llvm::zip(state, items, latest)) {
      next.push_back(emit.Scatter(ir::Reduction::kSet, all, at, flat));
    }
    next.append(active);
    ir::YieldOp::create(emit, next);
  }
  for (auto [result, flat] : llvm::zip(op.getResults(), loop.getResults())) {
    b.SetFlat(result, flat);
  }
}

// A dim that changes from trip to trip has no flat form.
bool HasFixedState(mlir::Block& body, const Rows& rows) {
  return llvm::all_of(body.getArguments(), [&](Value argument) {
    return AllBound(ShapeOf(argument),
                    [&](llvm::StringRef name) { return rows.IsBound(name); });
  });
}

bool BatchWhile(ir::WhileOp op, Batcher& b) {
  mlir::Block& body = op.getBody().front();
  if (!b.NewSymbols(op).empty() || !HasFixedState(body, b.rows())) return false;
  const mlir::ValueRange yielded = ir::Yielded(op.getBody());
  const Varying varying =
      VaryingValues(body, op.getInits(), yielded.drop_front(), {}, b);
  if (b.IsShared(op.getCondition()) && b.IsShared(yielded[0]) &&
      !varying.contains(yielded[0])) {
    BatchTogether(op, varying, b);
    return true;
  }
  if (CopiesTooMuch(op, b)) return false;
  BatchApart(op, b);
  return true;
}

// A block is the flat form of one row's block, so a whole has trips first.
void BatchTogether(ir::ScanOp op, Batcher& b) {
  ir::Emitter& emit = b.emit();
  mlir::Block& body = op.getBody().front();
  const Size trips = op.getTrips();
  const size_t states = op.getInits().size();
  const mlir::ValueRange arguments = body.getArguments();
  const mlir::ValueRange yielded = ir::Yielded(op.getBody());
  const Varying varying = VaryingValues(
      body, op.getInits(), yielded.take_front(states), op.getSequences(), b);
  const JointState state(arguments.take_front(states), varying);
  const ValueList inits = state.Of(op.getInits(), b);
  const auto whole_of = [&](ir::TensorType block) {
    return block.WithDim(0, trips * block.getShape()[0]);
  };

  ValueList sequences;
  auto blocks = TypesOf(inits);
  for (auto [block, whole] :
       llvm::zip(arguments.drop_front(states), op.getSequences())) {
    if (b.IsShared(whole)) {
      sequences.push_back(b.Of(whole));
      blocks.push_back(block.getType());
      continue;
    }
    const Term flat(emit, b.Flat(whole));
    const ir::TensorType type = b.rows().FlatType(block.getType());
    const Dims dims = type.getShape();
    const Value apart = flat.Reshape(Join({dims[0], trips}, dims.drop_front()));
    sequences.push_back(emit.Reshape(MoveAxes(emit, apart, 1, 1, 0),
                                     whole_of(type).getShape()));
    blocks.push_back(type);
  }
  auto types = TypesOf(inits);
  for (Value output : yielded.drop_front(states)) {
    types.push_back(whole_of(b.rows().FlatType(output.getType())));
  }

  Batcher inside = b.Nested(op);
  auto scan =
      ir::ScanOp::create(emit, types, inits, sequences, mlir::ValueRange(),
                         trips, ir::Shape(), op.getReverse());
  {
    const mlir::OpBuilder::InsertionGuard guard(emit);
    mlir::Block* block = StartBody(emit, scan.getBody(), blocks);
    JointState(arguments, varying)
        .Set(arguments, block->getArguments(), inside);
    inside.Run(body);
    const mlir::ValueRange last = ir::Yielded(op.getBody());
    ValueList next = state.Of(last, inside);
    for (Value output : last.drop_front(states)) {
      next.push_back(inside.Flat(output));
    }
    ir::YieldOp::create(emit, next);
  }
  state.Set(op.getResults(), scan.getResults(), b);
  for (size_t i = states; i < op.getNumResults(); ++i) {
    const ir::Shape block =
        b.rows().FlatShape(ShapeOf(ir::Yielded(op.getBody())[i]));
    const Value apart = emit.Reshape(scan.getResult(i), Join({trips}, block));
    b.SetFlat(op.getResult(i), MoveAxes(emit, apart, 0, 1, 1));
  }
}

// Rows of different lengths step together as those of a ragged scan.
void BatchApart(ir::ScanOp op, Batcher& b) {
  ir::Emitter& emit = b.emit();
  Rows& rows = b.rows();
  mlir::Block& body = op.getBody().front();
  const size_t states = op.getInits().size();
  const ir::Shape trips = {op.getTrips()};
  const Size active = rows.namer().Fresh("active");
  const auto with_rows = [&](const Size& count, Value value) {
    return TypeOf(value).WithShape(Join({count}, ShapeOf(value)));
  };
  Captured captured(op.getBody(), b);
  captured.LeaveTablesInPlace(b);
  ValueList operands = b.FlatOperands(op);
  const Size steps = rows.Items(trips);
  llvm::SmallVector<mlir::Type> blocks;
  for (auto [i, argument] : llvm::enumerate(body.getArguments())) {
    blocks.push_back(with_rows(active, argument));
    if (i < states) continue;
    operands[i] =
        emit.Reshape(operands[i], with_rows(steps, argument).getShape());
  }
  operands.push_back(rows.RowIds(trips));
  blocks.push_back(TypeOf(operands.back()).WithDim(0, active));
  const auto inits = llvm::ArrayRef(operands).take_front(states);
  auto types = TypesOf(inits);
  for (Value output : ir::Yielded(op.getBody()).drop_front(states)) {
    types.push_back(with_rows(steps, output));
  }

  const Value splits = rows.Splits(trips);
  auto scan = ir::RaggedScanOp::create(
      emit, types, inits, llvm::ArrayRef(operands).drop_front(states), splits,
      active, op.getReverse());
  {
    const mlir::OpBuilder::InsertionGuard guard(emit);
    const mlir::ValueRange arguments =
        StartBody(emit, scan.getBody(), blocks)->getArguments();
    SubBatch sub(rows, arguments.back());
    Batcher inside = captured.For(sub);
    for (auto [argument, flat] : llvm::zip(body.getArguments(), arguments)) {
      inside.SetFlat(argument, flat);
    }
    inside.Run(body);
    ir::YieldOp::create(emit, inside.FlatOperands(&body.back()));
  }
  for (auto [result, flat] : llvm::zip(op.getResults(), scan.getResults())) {
    b.SetFlat(result, flat);
  }
}

bool BatchScan(ir::ScanOp op, Batcher& b) {
  if (!op.getSplits().empty()) return false;
  const Rows& rows = b.rows();
  const size_t states = op.getInits().size();
  const mlir::ValueRange arguments = op.getBody().getArguments();
  const auto blocks = llvm::to_vector(
      llvm::concat<Value>(arguments.drop_front(states),
                          ir::Yielded(op.getBody()).drop_front(states)));
  if (!rows.Varies(op.getTrips())) {
    if (llvm::any_of(blocks, [&](Value block) {
          return rows.Varies(ShapeOf(block)[0]);
        })) {
      return false;
    }
    BatchTogether(op, b);
    return true;
  }
  const auto varies = [&](Value value) { return rows.Varies(ShapeOf(value)); };
  if (llvm::any_of(arguments, varies) || llvm::any_of(blocks, varies) ||
      CopiesTooMuch(op, b)) {
    return false;
  }
  BatchApart(op, b);
  return true;
}

}  // namespace

void AddRepeatRules(RuleTable& rules) {
  rules.Add(BatchWhile);
  rules.Add(BatchScan);
}

}  // namespace lithe::batching
