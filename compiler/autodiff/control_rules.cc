// Gradient rules of cond and while. Both recompute their regions, so a branch
// saves nothing and a loop saves only its state.
//
// The cotangent of a captured value goes into the backward region and comes out
// updated. An array that is read there is thus never added as a whole.

#include "compiler/autodiff/replay.h"
#include "compiler/autodiff/rule.h"
#include "dialects/lithe/queries.h"

namespace lithe::autodiff {
namespace {

using mlir::Value;

void ConnectCond(ir::CondOp op, Dependences& graph) {
  for (mlir::Region& region : op->getRegions()) {
    graph.ConnectPairs(ir::Yielded(region), op.getResults());
  }
}

void PullCond(ir::CondOp op, Pullback& p) {
  llvm::SmallVector<Seed> sources;
  for (Value capture : p.ActiveCaptures(op)) {
    sources.push_back({capture, p.Of(capture)});
  }
  if (sources.empty()) return;

  Replay branches[] = {{p, op.getThenRegion()}, {p, op.getElseRegion()}};
  llvm::SmallVector<Value> gradients[2];
  for (auto [branch, pulled] : llvm::zip(branches, gradients)) {
    llvm::SmallVector<Seed> outputs;
    for (auto [value, result] :
         llvm::zip(branch.Recompute(), op.getResults())) {
      outputs.push_back({value, p.Of(result), p.ChosenOf(result)});
    }
    pulled = branch.Pull(outputs, sources);
  }

  llvm::SmallVector<size_t> reached;
  llvm::SmallVector<mlir::Type> types;
  for (auto [i, source] : llvm::enumerate(sources)) {
    if (gradients[0][i] != source.cotangent ||
        gradients[1][i] != source.cotangent) {
      reached.push_back(i);
      types.push_back(CotangentType(source.value.getType()));
    }
  }
  if (reached.empty()) return;
  auto backward = ir::CondOp::create(p, types, op.getCondition());
  for (auto [branch, pulled, region] :
       llvm::zip(branches, gradients, backward->getRegions())) {
    llvm::SmallVector<Value> yielded;
    for (auto [i, type] : llvm::zip(reached, types)) {
      yielded.push_back(pulled[i] ? pulled[i] : Zeros(branch, type));
    }
    branch.Yield(yielded);
    branch.EraseDeadOps();
    branch.MoveInto(region);
  }
  for (auto [i, result] : llvm::zip(reached, backward.getResults())) {
    p.At(sources[i].value) = Cotangent(result);
  }
}

void ConnectWhile(ir::WhileOp op, Dependences& graph) {
  mlir::Block& body = op.getBody().front();
  graph.ConnectPairs(op.getInits(), body.getArguments());
  graph.ConnectPairs(body.back().getOperands().drop_front(),
                     body.getArguments());
  graph.ConnectPairs(body.getArguments(), op.getResults());
}

// The backward loop counts the forward trips down. Its state is the count, the
// cotangents of the active state, and those of the captures that it reaches.
class WhileGradient {
 public:
  WhileGradient(ir::WhileOp op, Pullback& p)
      : op_(op),
        body_(op.getBody().front()),
        p_(p),
        replay_(p, op.getBody()),
        before_(op) {}

  void Run() {
    const llvm::SmallVector<Value> captures = p_.ActiveCaptures(op_);
    llvm::SmallVector<mlir::BlockArgument> carried;
    for (mlir::BlockArgument state : body_.getArguments()) {
      if (p_.IsActive(state)) carried.push_back(state);
    }
    if (carried.empty()) return;

    Value zero = before_.SizeValue(0);
    Value count = replay_.AddArgument(zero.getType());
    Value trip = replay_.Sub(count, replay_.SizeValue(1));
    for (Value state : body_.getArguments()) {
      tapes_.push_back(EmptyTape(before_, state.getType()));
      replay_.Map(state, ReadTape(replay_, tapes_.back(), trip,
                                  replay_.Renamed(state.getType())));
    }
    const llvm::SmallVector<Value> next = replay_.Recompute();
    llvm::SmallVector<Seed> outputs, sources;
    for (mlir::BlockArgument state : carried) {
      outputs.push_back({next[state.getArgNumber() + 1],
                         replay_.AddArgument(ChangingType(state))});
      sources.push_back({replay_.CopyOf(state), nullptr});
    }
    for (Value capture : captures) {
      sources.push_back(
          {capture, replay_.AddArgument(CotangentType(capture.getType()))});
    }
    const llvm::SmallVector<Value> gradients = replay_.Pull(outputs, sources);

    llvm::SmallVector<Value> inits = {nullptr};
    llvm::SmallVector<mlir::Type> types = {zero.getType()};
    llvm::SmallVector<Value> yielded = {IsPositive(replay_, trip), trip};
    for (auto [state, source, g] : llvm::zip(carried, sources, gradients)) {
      inits.push_back(FinalCotangent(state));
      types.push_back(ChangingType(state));
      yielded.push_back(g ? g : Zeros(replay_, source.value.getType()));
    }
    llvm::SmallVector<Value> reached;
    for (auto [source, g] :
         llvm::drop_begin(llvm::zip(sources, gradients), carried.size())) {
      if (g == source.cotangent) {
        replay_.block().eraseArgument(inits.size());
        continue;
      }
      reached.push_back(source.value);
      inits.push_back(p_.OfOrZeros(source.value));
      types.push_back(g.getType());
      yielded.push_back(g);
    }
    replay_.Yield(yielded);
    replay_.EraseDeadOps();

    inits[0] = RecordTapes(zero);
    auto backward =
        ir::WhileOp::create(p_, types, IsPositive(p_, inits[0]), inits);
    replay_.MoveInto(backward.getBody());
    mlir::ValueRange results = backward.getResults().drop_front();
    for (auto [capture, g] :
         llvm::zip(reached, results.drop_front(carried.size()))) {
      p_.At(capture) = Cotangent(g);
    }
    for (auto [state, g] : llvm::zip(carried, results)) {
      Value init = op_.getInits()[state.getArgNumber()];
      p_.Give(init,
              [&] { return Retype(p_, g, CotangentType(init.getType())); });
    }
  }

 private:
  static Value IsPositive(ir::Emitter& emit, Value count) {
    return emit.Compare(ir::Predicate::kGt, count, emit.SizeValue(0));
  }

  // The state's type, with `replace(axis)` for each dim that changes.
  mlir::Type WithChangingDims(Value state,
                              llvm::function_ref<ir::Size(int)> replace) {
    auto type = mlir::dyn_cast<ir::TensorType>(CotangentType(state.getType()));
    if (!type) return CotangentType(state.getType());
    ir::Shape shape(type.getShape());
    for (auto [axis, dim] : llvm::enumerate(shape)) {
      if (!AllBound(dim, [&](llvm::StringRef s) { return p_.IsBound(s); })) {
        dim = replace(axis);
      }
    }
    return type.WithShape(shape);
  }

  mlir::Type ChangingType(Value state) {
    return WithChangingDims(state,
                            [&](int) { return p_.namer().Fresh("changing"); });
  }

  Value FinalCotangent(mlir::BlockArgument state) {
    Value g = p_.OfOrZeros(op_.getResult(state.getArgNumber()));
    return Retype(p_, g, WithChangingDims(state, [&](int axis) {
                    return ir::ShapeOf(g)[axis];
                  }));
  }

  // Makes the forward loop fill the tapes that the backward body still reads,
  // in place of the empty ones. Returns its number of trips.
  Value RecordTapes(Value zero) {
    const size_t states = op_.getNumResults();
    llvm::SmallVector<mlir::Type> types(op_.getResultTypes());
    llvm::SmallVector<mlir::OpOperand*> readers;
    ir::Emitter emit(&body_.back());
    auto add_state = [&](Value init, llvm::function_ref<Value(Value)> step) {
      op_.getInitsMutable().append(init);
      types.push_back(init.getType());
      Value state = body_.addArgument(init.getType(), op_.getLoc());
      body_.back().insertOperands(body_.back().getNumOperands(), step(state));
      return state;
    };
    Value trip = add_state(
        zero, [&](Value count) { return emit.Add(count, emit.SizeValue(1)); });
    for (auto [i, empty] : llvm::enumerate(tapes_)) {
      if (empty.use_empty()) {
        empty.getDefiningOp()->erase();
        continue;
      }
      readers.push_back(&*empty.use_begin());
      add_state(empty, [&](Value tape) {
        return WriteTape(emit, tape, trip, body_.getArgument(i));
      });
    }
    mlir::ValueRange results = WithResults(op_, types)->getResults();
    p_.Replace(op_, results.take_front(states));
    for (auto [reader, tape] :
         llvm::zip(readers, results.drop_front(states + 1))) {
      reader->set(tape);
    }
    return results[states];
  }

  ir::WhileOp op_;
  mlir::Block& body_;
  Pullback& p_;
  Replay replay_;
  ir::Emitter before_;
  llvm::SmallVector<Value> tapes_;  // Empty ones, for each state.
};

void PullWhile(ir::WhileOp op, Pullback& p) { WhileGradient(op, p).Run(); }

}  // namespace

void AttachControlRules(mlir::MLIRContext& context) {
  AttachRule<ir::CondOp, PullCond, ConnectCond>(context);
  AttachRule<ir::WhileOp, PullWhile, ConnectWhile>(context);
}

}  // namespace lithe::autodiff
