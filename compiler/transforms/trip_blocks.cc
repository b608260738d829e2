#include "compiler/transforms/trip_blocks.h"

namespace lithe {
namespace {

using ir::ShapeOf;
using ir::Size;
using ir::TypeOf;
using mlir::Value;

Size CountOfWholes(ScanEditor& scan, mlir::ValueRange values) {
  Size count = 0;
  for (Value value : values) count = count + scan.WholeType(value).Count();
  return count;
}

// Which of the scan's segments gives a block of this type its rows, if any.
std::optional<size_t> SegmentOf(ir::ScanOp scan, mlir::Type block) {
  const llvm::ArrayRef<Size> segments = scan.getSegments();
  const Size* found = llvm::find(segments, BlockType(block).getShape().front());
  if (found == segments.end()) return std::nullopt;
  return found - segments.begin();
}

// The first trip of each block, and then the number of trips.
Value EmitBounds(ScanEditor& editor, mlir::ValueRange values) {
  ir::ScanOp scan = editor.scan();
  const Size total = CountOfWholes(editor, values);
  const Size trips = scan.getTrips();
  ir::Emitter emit(scan);
  auto apply = [&](ir::BinaryKind kind, Value vector, const Size& size) {
    return emit.Binary(kind, vector,
                       emit.Broadcast(emit.SizeValue(size), ShapeOf(vector)));
  };
  auto has_segment = [&](mlir::Type type) {
    return SegmentOf(scan, type).has_value();
  };
  if (llvm::none_of(values.getTypes(), has_segment)) {
    const Size most =
        Size::Max(Size::FloorDiv(kMaxAddedElements, CountOf(values)), 1);
    const Size blocks = Size::FloorDiv(trips + most - 1, most);
    Value steps = emit.Iota({Size::Max(blocks, 0) + 1}, 0);
    return apply(ir::BinaryKind::kFloorDiv,
                 apply(ir::BinaryKind::kMul, steps, trips), blocks);
  }
  // Trips differ in size, so each goes by the elements of all before it.
  Value before = emit.Broadcast(emit.SizeValue(kMaxAddedElements), {trips});
  for (Value value : values) {
    const ir::TensorType type = BlockType(value.getType());
    const std::optional<size_t> segment = SegmentOf(scan, type);
    before = emit.Add(
        before,
        segment
            ? apply(ir::BinaryKind::kMul,
                    emit.Slice(scan.getSplits()[*segment], 0, 0, trips),
                    ir::Product(type.getShape().drop_front()))
            : apply(ir::BinaryKind::kMul, emit.Iota({trips}, 0), type.Count()));
  }
  const ir::TensorType bounds =
      TypeOf(before).WithDim(0, Size::FloorDiv(total, kMaxAddedElements) + 2);
  Value lengths =
      emit.Scatter(ir::Reduction::kSum, emit.Fill(bounds, 0),
                   apply(ir::BinaryKind::kFloorDiv, before, kMaxAddedElements),
                   emit.FillLike(before, 1));
  return emit.Cumsum(lengths, 0, /*exclusive=*/false, /*reverse=*/false);
}

// Segment 0 of the outer scan counts trips, and segment `i + 1` the rows that
// segment `i` of the inner scan divides.
class Nester {
 public:
  Nester(ir::ScanOp scan, ir::SymbolNamer& namer)
      : scan_(scan), namer_(namer), before_(scan), inside_(scan) {}

  // Returns the symbols that the outer body binds.
  ir::Shape Run(Value bounds) {
    llvm::SmallVector<Value> splits = {bounds};
    for (Value inner : scan_.getSplits()) {
      splits.push_back(before_.Gather(inner, bounds));
    }
    body_ = new mlir::Block();
    inside_.setInsertionPointToEnd(body_);
    for (size_t i = 0; i < splits.size(); ++i) {
      segments_.push_back(namer_.Fresh("block"));
      own_sizes_.push_back(namer_.Fresh("in_block"));
      inside_.BindSize(inside_.SizeValue(segments_[i]), own_sizes_[i]);
    }
    const llvm::SmallVector<Value> inits = scan_.getInits();
    PassOperands();

    llvm::SmallVector<mlir::Type> types(scan_.getResultTypes());
    for (size_t i = inits.size(); i < types.size(); ++i) {
      types[i] = OuterWhole(scan_.getResult(i), YieldedType(i));
    }
    auto outer = ir::ScanOp::create(before_, types, inits, sequences_, splits,
                                    ShapeOf(bounds)[0] - 1, segments_,
                                    scan_.getReverse());
    outer.getBody().push_back(body_);
    PassResults(outer);
    scan_.setTrips(own_sizes_[0]);
    return llvm::to_vector<4>(llvm::concat<Size>(segments_, own_sizes_));
  }

 private:
  mlir::Type YieldedType(size_t index) {
    return scan_.getBody().front().back().getOperand(index).getType();
  }

  // A whole as the outer scan divides it: by a segment's rows, or by trips.
  ir::TensorType OuterWhole(Value whole, mlir::Type block) {
    if (SegmentOf(scan_, block)) return TypeOf(whole);
    return TypeOf(whole).WithShape(
        {scan_.getTrips(), BlockType(block).Count()});
  }

  ir::TensorType OuterBlock(Value whole, mlir::Type block) {
    const std::optional<size_t> segment = SegmentOf(scan_, block);
    return OuterWhole(whole, block)
        .WithDim(0, segments_[segment ? *segment + 1 : 0]);
  }

  ir::TensorType InnerWhole(mlir::Type block) {
    const ir::TensorType type = BlockType(block);
    const std::optional<size_t> segment = SegmentOf(scan_, block);
    return type.WithDim(0, segment ? own_sizes_[*segment + 1]
                                   : own_sizes_[0] * type.getShape().front());
  }

  // This block's part of a sequence whose trips see `block`.
  Value PassSequence(Value whole, mlir::Type block) {
    sequences_.push_back(
        before_.Reshape(whole, OuterWhole(whole, block).getShape()));
    return inside_.Reshape(
        body_->addArgument(OuterBlock(whole, block), scan_.getLoc()),
        InnerWhole(block).getShape());
  }

  void PassOperands() {
    for (mlir::OpOperand& init : scan_.getInitsMutable()) {
      init.set(body_->addArgument(init.get().getType(), scan_.getLoc()));
    }
    for (mlir::OpOperand& whole : scan_.getSequencesMutable()) {
      whole.set(PassSequence(
          whole.get(),
          scan_.getBody().getArgument(whole.getOperandNumber()).getType()));
    }
    for (mlir::OpOperand& splits : scan_.getSplitsMutable()) {
      const Size trips = scan_.getTrips();
      Value ends = before_.Slice(splits.get(), 0, 1, trips);
      Value lengths =
          before_.Sub(ends, before_.Slice(splits.get(), 0, 0, trips));
      lengths = PassSequence(lengths, TypeOf(lengths).WithDim(0, 1));
      splits.set(
          inside_.Cumsum(inside_.Unslice(lengths, 0, 1, own_sizes_[0] + 1), 0,
                         /*exclusive=*/false, /*reverse=*/false));
    }
  }

  void PassResults(ir::ScanOp outer) {
    scan_->moveBefore(body_, body_->end());
    ir::Emitter after(outer);
    after.setInsertionPointAfter(outer);
    llvm::SmallVector<Value> yielded;
    for (mlir::OpResult result : scan_.getResults()) {
      const size_t index = result.getResultNumber();
      Value whole = outer.getResult(index);
      if (index < scan_.getInits().size()) {
        result.replaceAllUsesWith(whole);
        yielded.push_back(result);
        continue;
      }
      result.replaceAllUsesWith(after.Reshape(whole, ShapeOf(result)));
      const ir::TensorType block = OuterBlock(result, YieldedType(index));
      result.setType(InnerWhole(YieldedType(index)));
      yielded.push_back(inside_.Reshape(result, block.getShape()));
    }
    ir::YieldOp::create(inside_, yielded);
  }

  ir::ScanOp scan_;
  ir::SymbolNamer& namer_;
  ir::Emitter before_;
  ir::Emitter inside_;
  mlir::Block* body_ = nullptr;
  llvm::SmallVector<Value> sequences_;
  ir::Shape segments_;
  // Equal to the segments, but under names that give no value a whole.
  ir::Shape own_sizes_;
};

}  // namespace

Size CountOf(mlir::ValueRange values) {
  Size count = 0;
  for (mlir::Type type : values.getTypes()) {
    if (auto tensor = mlir::dyn_cast<ir::TensorType>(type)) {
      count = count + tensor.Count();
    }
  }
  return count;
}

bool HaveModestWholes(ScanEditor& scan, mlir::ValueRange values) {
  const Size held =
      CountOf(scan.blocks()) +
      CountOf(scan.yield()->getOperands().drop_front(scan.states()));
  return ir::ProveAtMost(CountOf(values), 2 * held) == ir::Truth::kTrue ||
         ir::ProveAtMost(CountOfWholes(scan, values), kMaxAddedElements) ==
             ir::Truth::kTrue;
}

void EditInBlocksOfTrips(ScanEditor& scan, mlir::ValueRange values,
                         IsBound outside, ir::SymbolNamer& namer,
                         llvm::function_ref<void(ScanEditor&, IsBound)> edit) {
  const ir::Shape symbols =
      Nester(scan.scan(), namer).Run(EmitBounds(scan, values));
  auto in_block = [&](llvm::StringRef name) {
    return outside(name) || llvm::is_contained(symbols, Size::Symbol(name));
  };
  ScanEditor inner(scan.scan(), in_block, namer);
  edit(inner, in_block);
}

}  // namespace lithe
