#include "compiler/batching/row_loop.h"

#include "compiler/batching/batcher.h"
#include "dialects/lithe/origin.h"
#include "dialects/lithe/queries.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace lithe::batching {
namespace {

using internal::Join;
using ir::Shape;
using ir::ShapeOf;
using ir::Size;
using ir::TypeOf;
using mlir::Operation;
using mlir::Value;

class LoopBuilder {
 public:
  LoopBuilder(const RowLoop& loop, Batcher& batcher)
      : loop_(loop),
        batcher_(batcher),
        rows_(batcher.rows()),
        before_(batcher.emit()),
        inside_(before_.getLoc(), before_.getContext()) {
    inside_.setInsertionPointToEnd(body_.get());
  }

  llvm::SmallVector<Value> Run() {
    for (const RowLoop::State& state : loop_.states) {
      mapping_.map(state.argument, AddState(state.init));
    }
    for (Operation* op : loop_.ops) Copy(op);
    for (const RowLoop::State& state : loop_.states) {
      next_.push_back(Import(state.next->get()));
    }
    // Those that nothing turns out to need are dead code.
    for (Value value : loop_.values) Export(value);
    ir::ScanOp scan = CreateScan();
    Deliver(scan);
    return scan.getResults().take_front(loop_.states.size());
  }

 private:
  bool IsOwn(const Size& size) const {
    bool own = false;
    size.ForEachSymbol(
        [&](llvm::StringRef name) { own |= loop_.symbols.contains(name); });
    return own;
  }
  bool Varies(const Size& dim) const { return rows_.Varies(dim) || IsOwn(dim); }

  // The axes of a shape as the flat form has them, and how many of them vary.
  std::pair<llvm::SmallVector<int64_t>, int64_t> FlatOrder(Dims shape) const {
    llvm::SmallVector<int64_t> order;
    int64_t varying = 0;
    for (int64_t axis : llvm::seq<int64_t>(shape.size())) {
      order.insert(
          Varies(shape[axis]) ? order.begin() + varying++ : order.end(), axis);
    }
    return {order, varying};
  }

  // The number of items that one trip has of a shape.
  Size ItemsOfTrip(Dims shape) {
    if (!rows_.Varies(shape)) return 1;
    const Size items = ir::Product(rows_.Varying(shape));
    const Size* known = llvm::find(counts_, items);
    if (known != counts_.end()) return segments_[known - counts_.begin()];
    counts_.push_back(items);
    splits_.push_back(rows_.Splits(shape));
    return segments_.emplace_back(
        items.AsSymbol().empty() ? rows_.namer().Fresh("items") : items);
  }

  Value AddState(Value init) {
    inits_.push_back(init);
    return body_->insertArgument(inits_.size() - 1, init.getType(),
                                 init.getLoc());
  }

  Value AddSequence(Value whole, const Size& items) {
    sequences_.push_back(whole);
    return body_->addArgument(TypeOf(whole).WithDim(0, items), whole.getLoc());
  }

  void Copy(Operation* op) {
    for (Value operand : op->getOperands()) Import(operand);
    for (Value capture : Captures(op)) Import(capture);
    inside_.setLoc(op->getLoc());
    auto conv = mlir::dyn_cast<ir::ConvOp>(inside_.clone(*op, mapping_));
    if (conv && SumsAfterLoop(mlir::cast<ir::ConvOp>(op))) {
      const mlir::OpBuilder::InsertionGuard guard(inside_);
      inside_.setInsertionPoint(conv);
      conv.getKernelMutable().set(WithGradientForEachRow(conv.getKernel()));
    }
  }

  // A sum in the backward loop would make its trips run in turn, and those of a
  // small kernel are too short for threads to share.
  bool SumsAfterLoop(ir::ConvOp conv) const {
    constexpr int64_t kMostElements = 64 << 10;
    const Size count = conv.getKernel().getType().Count();
    return batcher_.IsShared(conv.getKernel()) &&
           ir::ProveAtMost(count, kMostElements) == ir::Truth::kTrue &&
           ir::HasGradientRequest(conv->getParentOfType<mlir::func::FuncOp>());
  }

  // The copies only take the gradient, so they are never made.
  Value WithGradientForEachRow(Value weight) {
    const Value copies =
        before_.Broadcast(weight, Join({rows_.count()}, ShapeOf(weight)));
    return ir::TapOp::create(
        inside_, weight,
        inside_.Reshape(AddSequence(copies, 1), ShapeOf(weight)));
  }

  Value Import(Value value) {
    if (mapping_.contains(value)) return mapping_.lookup(value);
    if (batcher_.IsShared(value)) {
      mapping_.map(value, batcher_.Of(value));
    } else if (batcher_.IsOwn(value) && IsRemade(value, batcher_)) {
      Copy(value.getDefiningOp());
    } else {
      const Dims shape = ShapeOf(value);
      const Value flat = batcher_.Of(value);
      const Value block =
          inside_.Reshape(AddSequence(flat, ItemsOfTrip(shape)),
                          Join(rows_.Varying(shape), rows_.Uniform(shape)));
      llvm::SmallVector<int64_t> places(shape.size());
      const auto order = FlatOrder(shape).first;
      for (auto [place, axis] : llvm::enumerate(order)) places[axis] = place;
      mapping_.map(value, inside_.Transpose(block, places));
    }
    return mapping_.lookup(value);
  }

  void Export(Value value) {
    if (!mlir::isa<ir::TensorType>(value.getType())) return;
    const Dims shape = ShapeOf(value);
    const bool has_own_shape =
        llvm::any_of(shape, [&](const Size& dim) { return IsOwn(dim); });
    if (has_own_shape && !loop_.exports_symbols) return;
    const auto [order, varying] = FlatOrder(shape);
    const Value moved = inside_.Transpose(mapping_.lookup(value), order);
    const Size items = has_own_shape
                           ? ir::Product(ShapeOf(moved).take_front(varying))
                           : ItemsOfTrip(shape);
    const Value block = inside_.Reshape(
        moved, Join({items}, ShapeOf(moved).drop_front(varying)));
    if (has_own_shape) return Collect(value, block);
    exported_.push_back(value);
    AddOutput(block, rows_.FlatType(value.getType()));
  }

  void AddOutput(Value block, mlir::Type whole) {
    outputs_.push_back(block);
    output_types_.push_back(whole);
  }

  // Only its trip knows the size of `block`, so it goes into an array.
  void Collect(Value value, Value block) {
    ir::ForEachBindableSymbol(value.getType(), [&](llvm::StringRef name, int) {
      const Size symbol = Size::Symbol(name);
      if (IsOwn(symbol) && !llvm::is_contained(measured_, symbol)) {
        measured_.push_back(symbol);
      }
    });
    const auto type =
        ir::ArrayType::get(TypeOf(block).WithDim(0, Size::Varying()));
    const Value array = AddState(
        ir::ArrayCreateOp::create(before_, type, before_.SizeValue(0)));
    const Value row = inside_.Reshape(AddSequence(rows_.RowIds({}), 1), {});
    next_.push_back(ir::ArrayWriteOp::create(inside_, type, array, row, block));
    collected_.push_back(value);
  }

  ir::ScanOp CreateScan() {
    for (const Size& symbol : measured_) {
      AddOutput(inside_.Reshape(inside_.SizeValue(symbol), {1}),
                ir::TensorType::get({rows_.count()}, before_.getI64Type()));
    }
    ir::YieldOp::create(inside_,
                        llvm::to_vector(llvm::concat<Value>(next_, outputs_)));
    body_->walk([&](Operation* op) {
      ir::ForEachSymbol(op, [&](llvm::StringRef name) {
        if (rows_.IsRowSymbol(name)) ItemsOfTrip(Size::Symbol(name));
      });
    });
    llvm::SmallVector<mlir::Type> types(mlir::ValueRange(inits_).getTypes());
    types.append(output_types_);
    auto scan = ir::ScanOp::create(before_, types, inits_, sequences_, splits_,
                                   rows_.count(), segments_, loop_.reverse);
    scan.getBody().push_back(body_.release());
    MarkRowByRow(scan);
    return scan;
  }

  void Deliver(ir::ScanOp scan) {
    const mlir::ValueRange results = scan.getResults();
    for (auto [symbol, lengths] :
         llvm::zip(measured_, results.take_back(measured_.size()))) {
      rows_.BindLengths(symbol, lengths);
    }
    for (auto [value, flat] :
         llvm::zip(exported_, results.drop_front(inits_.size()))) {
      batcher_.SetFlat(value, flat);
    }
    for (auto [value, array] :
         llvm::zip(collected_, results.drop_front(loop_.states.size()))) {
      const Size total = rows_.namer().Fresh("total");
      const Size count = rows_.namer().Fresh("length");
      auto joined = ir::ArrayConcatOp::create(
          before_,
          TypeOf(value).WithShape(Join({total}, rows_.Uniform(ShapeOf(value)))),
          ir::TensorType::get({count + 1}, before_.getI64Type()), array, "");
      batcher_.SetFlat(value, joined.getValues());
    }
  }

  const RowLoop& loop_;
  Batcher& batcher_;
  Rows& rows_;
  ir::Emitter& before_;
  ir::Emitter inside_;
  std::unique_ptr<mlir::Block> body_ = std::make_unique<mlir::Block>();
  mlir::IRMapping mapping_;
  // Each segment, and the size that it stands for. Two may have equal splits.
  Shape segments_;
  Shape counts_;
  llvm::SmallVector<Value> splits_;
  llvm::SmallVector<Value> inits_;
  llvm::SmallVector<Value> next_;
  llvm::SmallVector<Value> sequences_;
  llvm::SmallVector<Value> outputs_;
  llvm::SmallVector<mlir::Type> output_types_;
  // What leaves as an output, in an array, and as the length of each row.
  llvm::SmallVector<Value> exported_;
  llvm::SmallVector<Value> collected_;
  Shape measured_;
};

}  // namespace

void MarkRowByRow(ir::ScanOp loop) {
  const auto mark = mlir::StringAttr::get(loop.getContext(), ir::kRowByRow);
  loop.walk([&](Operation* op) {
    op->setLoc(mlir::NameLoc::get(mark, op->getLoc()));
  });
}

bool IsRemade(Value value, const Batcher& batcher) {
  Operation* op = value.getDefiningOp();
  if (mlir::isa_and_present<ir::FillOp, ir::IotaOp, ir::SizeOp,
                            ir::BroadcastOp>(op)) {
    return true;
  }
  // A mask, which many layers may share.
  return (ir::Is<ir::Elementwise>(op) || ir::Is<ir::Indexing>(op)) &&
         !TypeOf(value).IsFloat() &&
         batcher.rows().Varying(ShapeOf(value)).size() > 1;
}

llvm::SmallVector<Value> EmitRowLoop(const RowLoop& loop, Batcher& batcher) {
  return LoopBuilder(loop, batcher).Run();
}

}  // namespace lithe::batching
