// Interprets the ops that steer control.

#include "compiler/interpreter/evaluator.h"
#include "compiler/interpreter/tensor_ops.h"
#include "lithe/status_macros.h"
#include "runtime/call/call.h"

namespace lithe::interpreter {
namespace {

// How the trips of a scan share out the rows of a sequence or an output.
struct Blocks {
  int64_t Start(int64_t trip) const {
    return splits ? splits->cells()[trip].integer : trip * rows;
  }
  Tensor Of(int64_t trip) const {
    return whole.Rows(Start(trip), Start(trip + 1) - Start(trip));
  }

  Tensor whole;
  const Tensor* splits = nullptr;
  int64_t rows = 0;  // In each block, if there are no splits.
};

// Copies `block` to the start of `place`, which is a part of `whole`.
void CopyInto(const Tensor& place, const Tensor& block, Tensor& whole) {
  std::copy_n(block.cells(), block.count(), place.cells());
  if (whole.culprit == nullptr) whole.culprit = block.culprit;
}

}  // namespace

absl::StatusOr<Values> Evaluator::RunWhile(ir::WhileOp op, Values operands) {
  while (true) {
    const bool again = std::get<Tensor>(operands.front()).scalar() != 0;
    operands.erase(operands.begin());
    if (!again) return operands;
    LITHE_RETURN_IF_ERROR(core::CheckCancelled());
    LITHE_ASSIGN_OR_RETURN(operands,
                           RunBlock(op.getBody().front(), std::move(operands)));
  }
}

absl::StatusOr<Values> Evaluator::RunScan(ir::ScanOp op,
                                          const Values& operands) {
  mlir::Block& body = op.getBody().front();
  const llvm::ArrayRef<ir::Size> segments = op.getSegments();
  const llvm::ArrayRef<Value> splits =
      llvm::ArrayRef(operands).take_back(segments.size());
  const size_t states = op.getInits().size();
  LITHE_ASSIGN_OR_RETURN(const int64_t trips, Evaluate(op.getTrips()));
  for (const Value& each : splits) {
    if (std::get<Tensor>(each).count() != trips + 1) {
      return Broken(op, "the splits do not match the trips");
    }
  }

  // The splits that give the first dim of a value in the body, or null.
  auto splits_of = [&](mlir::Value value) -> const Tensor* {
    auto type = mlir::dyn_cast<ir::TensorType>(value.getType());
    if (!type || type.Rank() == 0) return nullptr;
    const ir::Size* segment = llvm::find(segments, type.getShape()[0]);
    if (segment == segments.end()) return nullptr;
    return &std::get<Tensor>(splits[segment - segments.begin()]);
  };
  auto divide = [&](const Tensor& whole,
                    mlir::Value block) -> absl::StatusOr<Blocks> {
    Blocks blocks{whole, splits_of(block)};
    if (blocks.splits == nullptr) {
      LITHE_ASSIGN_OR_RETURN(blocks.rows, Evaluate(ir::ShapeOf(block)[0]));
    }
    if (blocks.splits ? Divides(*blocks.splits, whole.dims[0])
                      : blocks.Start(trips) == whole.dims[0]) {
      return blocks;
    }
    return Broken(op, "the blocks do not cover the rows");
  };

  std::vector<Blocks> sequences;
  for (size_t i = states; i < body.getNumArguments(); ++i) {
    LITHE_ASSIGN_OR_RETURN(
        sequences.emplace_back(),
        divide(std::get<Tensor>(operands[i]), body.getArgument(i)));
  }
  std::vector<Blocks> outputs;
  for (size_t i = states; i < op.getNumResults(); ++i) {
    LITHE_ASSIGN_OR_RETURN(Tensor whole, Zeros(op.getResult(i).getType()));
    LITHE_ASSIGN_OR_RETURN(outputs.emplace_back(),
                           divide(whole, body.back().getOperand(i)));
  }
  // State of which a trip sees only the leading rows is updated in a copy.
  Values state(operands.begin(), operands.begin() + states);
  std::vector<const Tensor*> leading(states);
  for (size_t i = 0; i < states; ++i) {
    leading[i] = splits_of(body.getArgument(i));
    if (leading[i] == nullptr) continue;
    LITHE_ASSIGN_OR_RETURN(state[i],
                           call_.memory.Copy(std::get<Tensor>(state[i])));
  }

  for (int64_t count = 0; count < trips; ++count) {
    LITHE_RETURN_IF_ERROR(core::CheckCancelled());
    const int64_t trip = op.getReverse() ? trips - 1 - count : count;
    auto length = [trip](const Tensor& each) {
      return each.cells()[trip + 1].integer - each.cells()[trip].integer;
    };
    const size_t outer_symbols = symbol_stack_.size();
    for (auto [segment, each] : llvm::zip(segments, splits)) {
      Bind(segment.AsSymbol(), length(std::get<Tensor>(each)));
    }
    Values arguments = state;
    for (size_t i = 0; i < states; ++i) {
      if (leading[i] == nullptr) continue;
      const Tensor& whole = std::get<Tensor>(state[i]);
      const int64_t rows = length(*leading[i]);
      if (rows < 0 || rows > whole.dims[0]) {
        return Broken(op, "a trip has more rows than the state");
      }
      LITHE_ASSIGN_OR_RETURN(arguments[i],
                             call_.memory.Copy(whole.Rows(0, rows)));
    }
    for (const Blocks& blocks : sequences) arguments.push_back(blocks.Of(trip));
    LITHE_ASSIGN_OR_RETURN(Values next, RunBlock(body, std::move(arguments)));
    UnbindAllBut(outer_symbols);
    for (size_t i = 0; i < states; ++i) {
      if (leading[i] == nullptr) {
        state[i] = std::move(next[i]);
      } else {
        Tensor& whole = std::get<Tensor>(state[i]);
        CopyInto(whole, std::get<Tensor>(next[i]), whole);
      }
    }
    for (auto [i, blocks] : llvm::enumerate(outputs)) {
      CopyInto(blocks.Of(trip), std::get<Tensor>(next[states + i]),
               blocks.whole);
    }
  }
  for (const Blocks& blocks : outputs) state.push_back(blocks.whole);
  return state;
}

void AddControlOps(RuleTable& rules) {
  rules.AddGeneral([](ir::CondOp op, Values& in, Evaluator& e) {
    return e.RunBlock(op->getRegion(TensorAt(in, 0).scalar() ? 0 : 1).front(),
                      {});
  });
  rules.AddGeneral([](ir::WhileOp op, Values& in, Evaluator& e) {
    return e.RunWhile(op, std::move(in));
  });
  rules.AddGeneral([](ir::ScanOp op, Values& in, Evaluator& e) {
    return e.RunScan(op, in);
  });
  rules.AddGeneral(
      [](ir::BarrierOp, Values& in, Evaluator&) { return std::move(in); });
}

}  // namespace lithe::interpreter
