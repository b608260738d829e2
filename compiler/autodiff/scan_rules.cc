// The gradient of a scan is a scan over the same blocks in the other direction.
//
// Its body recomputes the forward body from what the forward scan saves as
// extra outputs: the incoming state, and the results of expensive ops. Only
// those that the backward body turns out to need are saved.

#include "compiler/autodiff/replay.h"
#include "compiler/autodiff/rule.h"
#include "compiler/transforms/scan_editor.h"
#include "dialects/lithe/queries.h"

namespace lithe::autodiff {
namespace {

using mlir::Operation;
using mlir::Value;

template <typename Op>
void ConnectScan(Op op, Dependences& graph) {
  mlir::Block& body = op.getBody().front();
  const size_t states = op.getInits().size();
  mlir::ValueRange state = body.getArguments().take_front(states);
  mlir::ValueRange yielded = body.back().getOperands();
  graph.ConnectPairs(op.getInits(), state);
  graph.ConnectPairs(op.getSequences(), body.getArguments().drop_front(states));
  graph.ConnectPairs(yielded.take_front(states), state);
  graph.ConnectPairs(state, op.getResults().take_front(states));
  graph.ConnectPairs(yielded.drop_front(states),
                     op.getResults().drop_front(states));
}

// The gradient of a sum needs none of its terms, so the sum is what to save.
Value LastSum(Value value) {
  for (Value next = value; next.hasOneUse();) {
    Operation* user = *next.user_begin();
    const bool adds = ir::IsBinary(user, ir::BinaryKind::kAdd);
    if (user->getBlock() != value.getParentBlock() ||
        !(adds || mlir::isa<ir::ReshapeOp>(user))) {
      break;
    }
    next = user->getResult(0);
    if (adds) value = next;
  }
  return value;
}

class ScanGradient {
 public:
  ScanGradient(ir::ScanOp op, Pullback& p, IsBound outside)
      : op_(op),
        p_(p),
        forward_(op, outside, p.namer()),
        replay_(p, op.getBody()),
        states_(op.getInits().size()) {}

  void Run() {
    for (const ir::Size& segment : op_.getSegments()) {
      segments_.push_back(replay_.AddSegment(segment));
    }
    MapArguments();
    if (!PullBody()) return;
    for (Value value : WorthSaving()) {
      Value copy = replay_.CopyOf(value);
      mlir::OpBuilder::InsertionGuard guard(replay_);
      replay_.setInsertionPointToStart(&replay_.block());
      copy.replaceAllUsesWith(AddSaved(value));
    }
    replay_.EraseDeadOps();
    Save();
    EmitScan();
  }

 private:
  // A sequence of the backward scan: the whole of a forward value, or given.
  struct Sequence {
    mlir::BlockArgument block;
    Value saved;
    Value whole;
  };

  // A result of the backward scan, and the value whose cotangent it is.
  struct Result {
    Value of;
    Value init;  // Null for an output.
    bool is_capture = false;
  };

  // Array state, and the tape that stands in until the forward scan has one.
  struct Taped {
    Value state;
    Value empty;
  };

  Value AddSequence(mlir::Type block, Value saved, Value whole) {
    auto argument = mlir::cast<mlir::BlockArgument>(replay_.AddArgument(block));
    sequences_.push_back({argument, saved, whole});
    return argument;
  }

  Value AddSaved(Value value) {
    const mlir::Type type = replay_.Renamed(value.getType());
    return Retype(replay_, AddSequence(BlockType(type), value, nullptr), type);
  }

  // The arguments for state come before those for sequences.
  Value AddState(mlir::Type type) {
    return replay_.block().insertArgument(backward_states_++, type,
                                          replay_.getLoc());
  }

  ir::TensorType TripBlock() {
    return ir::TensorType::get({ir::Size(1)}, p_.getI64Type());
  }

  void MapArguments() {
    ir::Emitter before(op_);
    Value trip;
    for (Value state : forward_.body().getArguments().take_front(states_)) {
      if (mlir::isa<ir::TensorType>(state.getType())) {
        replay_.Map(state, AddSaved(state));
        continue;
      }
      if (!trip) {
        trips_ = before.Iota({op_.getTrips()}, 0);
        trip = replay_.Reshape(AddSequence(TripBlock(), nullptr, trips_), {});
      }
      taped_.push_back({state, EmptyTape(before, state.getType())});
      replay_.Map(
          state, ReadTape(replay_, taped_.back().empty, trip, state.getType()));
    }
    for (auto [block, whole] :
         llvm::zip(forward_.blocks(), op_.getSequences())) {
      replay_.Map(
          block, AddSequence(replay_.Renamed(block.getType()), nullptr, whole));
    }
  }

  // Returns whether any gradient comes out of the loop.
  bool PullBody() {
    const llvm::SmallVector<Value> next = replay_.Recompute();
    llvm::SmallVector<Seed> outputs, sources;
    for (size_t i = 0; i < states_; ++i) {
      Value state = forward_.body().getArgument(i);
      if (!p_.IsActive(state)) continue;
      Value copy = replay_.CopyOf(state);
      outputs.push_back({next[i], AddState(CotangentType(copy.getType()))});
      sources.push_back({copy, nullptr});
      results_.push_back({op_.getInits()[i], p_.OfOrZeros(op_.getResult(i))});
    }
    for (size_t i = states_; i < next.size(); ++i) {
      const Value g = p_.Of(op_.getResult(i));
      if (!g) continue;
      const auto block =
          mlir::cast<ir::TensorType>(CotangentType(next[i].getType()));
      Seed& seed =
          outputs.emplace_back(Seed{next[i], AddSequence(block, nullptr, g)});
      if (Value chosen = p_.ChosenOf(op_.getResult(i))) {
        seed.chosen =
            AddSequence(block.WithElement(p_.getI1Type()), nullptr, chosen);
      }
    }
    const size_t carried = sources.size();
    for (Value capture : p_.ActiveCaptures(op_)) {
      sources.push_back({capture, AddState(CotangentType(capture.getType()))});
    }
    const size_t first_block = sources.size();
    llvm::SmallVector<Value> wholes;
    for (auto [block, whole] :
         llvm::zip(forward_.blocks(), op_.getSequences())) {
      if (!p_.IsActive(block)) continue;
      sources.push_back({replay_.CopyOf(block), nullptr});
      wholes.push_back(whole);
    }

    llvm::SmallVector<Value> yielded;
    for (auto [i, source, g] :
         llvm::enumerate(sources, replay_.Pull(outputs, sources))) {
      if (i < carried) {
        yielded.push_back(g ? g : Zeros(replay_, source.value.getType()));
      } else if (g != source.cotangent) {
        yielded.push_back(g);
        results_.push_back(
            i < first_block
                ? Result{source.value, p_.OfOrZeros(source.value), true}
                : Result{wholes[i - first_block]});
      } else if (i < first_block) {
        replay_.block().eraseArgument(yielded.size());
      }
    }
    replay_.Yield(yielded);
    return !yielded.empty();
  }

  llvm::SetVector<Value> WorthSaving() {
    llvm::SetVector<Value> values;
    auto consider = [&](Value value) {
      Operation* op = value.getDefiningOp();
      if (op && op->getBlock() == &forward_.body() &&
          op->getNumRegions() == 0 && mlir::isMemoryEffectFree(op) &&
          !op->hasTrait<ir::Indexing>() && forward_.HasWhole(value)) {
        values.insert(value);
      }
    };
    // An output is there for free.
    for (Value output : forward_.yield()->getOperands().drop_front(states_)) {
      consider(ir::BeforeReshapes(output));
    }
    for (Operation& op : forward_.body()) {
      if (!op.hasTrait<ir::Costly>()) continue;
      for (Value result : op.getResults()) {
        Value sum = LastSum(result);
        consider(forward_.HasWhole(sum) ? sum : result);
      }
    }
    return values;
  }

  // Makes the forward scan produce what the backward body still uses.
  void Save() {
    llvm::erase_if(sequences_, [&](const Sequence& sequence) {
      if (!sequence.block.use_empty()) return false;
      replay_.block().eraseArgument(sequence.block.getArgNumber());
      return true;
    });
    llvm::SmallVector<ScanEditor::Collected> collected;
    for (const Sequence& sequence : sequences_) {
      collected.push_back(sequence.saved ? forward_.Collect(sequence.saved)
                                         : ScanEditor::Collected());
    }
    llvm::SmallVector<mlir::OpOperand*> readers;
    for (const Taped& taped : taped_) {
      if (taped.empty.use_empty()) continue;
      readers.push_back(&*taped.empty.use_begin());
      Value trip = forward_.AddSequence(trips_, TripBlock());
      forward_.AddState(taped.empty, [&](ir::Emitter& emit, Value tape) {
        return WriteTape(emit, tape, emit.Reshape(trip, {}), taped.state);
      });
    }
    forward_.Commit([&](Operation* old, mlir::ValueRange results) {
      p_.Replace(old, results);
    });
    for (auto [i, reader] : llvm::enumerate(readers)) {
      reader->set(forward_.scan().getResult(states_ + i));
    }
    for (auto [sequence, whole] : llvm::zip(sequences_, collected)) {
      if (sequence.saved) sequence.whole = forward_.Whole(p_, whole);
    }
  }

  void EmitScan() {
    llvm::SmallVector<Value> inits, wholes;
    llvm::SmallVector<mlir::Type> types;
    for (const Result& result : results_) {
      if (result.init) inits.push_back(result.init);
      types.push_back(CotangentType(result.of.getType()));
    }
    for (const Sequence& sequence : sequences_) {
      wholes.push_back(sequence.whole);
    }
    auto backward = ir::ScanOp::create(
        p_, types, inits, wholes, op_.getSplits(), op_.getTrips(), segments_,
        /*reverse=*/states_ > 0 && !op_.getReverse(), op_.getMap());
    replay_.MoveInto(backward.getBody());
    // A capture may be an operand as well, so it is set before it is added to.
    for (auto [result, g] : llvm::zip(results_, backward.getResults())) {
      if (result.is_capture) p_.At(result.of) = Cotangent(g);
    }
    for (auto [result, g] : llvm::zip(results_, backward.getResults())) {
      if (!result.is_capture) p_.Give(result.of, g);
    }
  }

  ir::ScanOp op_;
  Pullback& p_;
  ScanEditor forward_;
  Replay replay_;
  const size_t states_;
  size_t backward_states_ = 0;
  ir::Shape segments_;
  llvm::SmallVector<Sequence> sequences_;
  llvm::SmallVector<Result> results_;
  llvm::SmallVector<Taped> taped_;
  Value trips_;  // The number of each trip, if there is array state.
};

void PullScan(ir::ScanOp op, Pullback& p) {
  auto outside = [&](llvm::StringRef symbol) { return p.IsBound(symbol); };
  ScanGradient(op, p, outside).Run();
}

}  // namespace

void AttachScanRules(mlir::MLIRContext& context) {
  AttachRule<ir::ScanOp, PullScan, ConnectScan>(context);
  AttachRule<ir::RaggedScanOp, PullNever, ConnectScan>(context);
}

}  // namespace lithe::autodiff
