// Makes attention ops of attention that is written from plain ops, and moves
// into each op the work that it can do block by block.
//
// Expects: simplified code, whose gradients are still requests.
// Ensures: the same values and gradients, but for rounding. A softmax between
// two products, whose scores and weights have no other use, is one op. No op
// takes a mask or a bias that elementwise ops make from smaller values, or keys
// and values whose heads are only repeated.

#include "compiler/attention/folder.h"
#include "compiler/attention/plain_attention.h"
#include "compiler/formulas/attention.h"
#include "compiler/passes.h"
#include "compiler/transforms/simplify.h"

namespace lithe::attention {
namespace {

using internal::Term;
using ir::ShapeOf;
using ir::Size;
using mlir::dyn_cast_if_present;
using mlir::Operation;
using mlir::Value;

// A value whose every slice on an axis stands for `times` in a row.
struct Unrepeated {
  Value value;
  Size times;
};

std::optional<Unrepeated> Unrepeat(ir::Emitter& emit, Value x, int axis);

std::optional<Unrepeated> UnrepeatReshape(ir::Emitter& emit, Value x,
                                          int axis) {
  Value input = x;
  while (auto reshape = Producer<ir::ReshapeOp>(input)) {
    input = reshape.getInput();
  }
  // The axes of the input that join in this one.
  const llvm::ArrayRef<Size> from = ShapeOf(input);
  auto boundary = [&](int axes) {
    const Size before = ir::Product(ShapeOf(x).take_front(axes));
    size_t count = 0;
    while (count <= from.size() &&
           ir::Product(from.take_front(count)) != before) {
      ++count;
    }
    return count;
  };
  const size_t begin = boundary(axis), end = boundary(axis + 1);
  if (begin >= end || end > from.size()) return std::nullopt;
  auto inner = Unrepeat(emit, input, static_cast<int>(end) - 1);
  if (!inner) return std::nullopt;
  ir::Shape shape(ShapeOf(x));
  shape[axis] = ir::Product(ShapeOf(inner->value).slice(begin, end - begin));
  return Unrepeated{emit.Reshape(inner->value, shape), inner->times};
}

std::optional<Unrepeated> Unrepeat(ir::Emitter& emit, Value x, int axis) {
  Operation* op = ProducerOf(x);
  if (mlir::isa_and_present<ir::ReshapeOp>(op)) {
    return UnrepeatReshape(emit, x, axis);
  }
  if (auto transpose = dyn_cast_if_present<ir::TransposeOp>(op)) {
    const llvm::ArrayRef<int64_t> order = transpose.getPermutation();
    auto inner =
        Unrepeat(emit, transpose.getInput(), static_cast<int>(order[axis]));
    if (inner) inner->value = emit.Transpose(inner->value, order);
    return inner;
  }
  auto broadcast = dyn_cast_if_present<ir::BroadcastOp>(op);
  if (!broadcast) return std::nullopt;
  const Value input = broadcast.getInput();
  ir::Shape shape(ShapeOf(x));
  auto inner = ShapeOf(input)[axis] != shape[axis]
                   ? Unrepeated{input, shape[axis]}
                   : Unrepeat(emit, input, axis);
  if (!inner) return std::nullopt;
  shape[axis] = ShapeOf(inner->value)[axis];
  return Unrepeated{emit.Broadcast(inner->value, shape), inner->times};
}

bool ShareRepeatedHeads(ir::AttentionOp op) {
  ir::Emitter emit(op);
  const int axis = op.getType().Rank() - 2;
  const auto key = Unrepeat(emit, op.getKey(), axis);
  const auto value = Unrepeat(emit, op.getValue(), axis);
  if (!key || !value ||
      ShapeOf(key->value)[axis] != ShapeOf(value->value)[axis]) {
    return false;
  }
  op.getKeyMutable().assign(key->value);
  op.getValueMutable().assign(value->value);
  return true;
}

bool FoldMaskAndBias(ir::AttentionOp op, llvm::SetVector<Operation*>& checks) {
  const Value bias = op.getBias(), allowed = op.getAllowed();
  if (op.getChange()) return false;
  Frame frame(formulas::WeightsShape(op.getQuery(), op.getKey()));
  Folder folder(frame, op.getLoc(), op.getType().getElement());
  auto folds = [&](Value x) { return x && folder.Folds(frame.Of(x)); };
  if (!folds(bias) && !folds(allowed)) return false;
  Term scores = folder.input();
  if (bias) scores = scores + folder.Fold(frame.Of(bias));
  if (allowed) scores = HideUnless(folder.Fold(frame.Of(allowed)), scores);
  if (!folder.ok()) return false;
  folder.draft().SetOutputs(Value(scores));
  ir::Emitter emit(op);
  internal::ValueList extras = folder.PlaceSides(emit, frame.order());
  llvm::append_range(extras, op.getExtras());
  op.getBiasMutable().clear();
  op.getAllowedMutable().clear();
  op.getExtrasMutable().assign(extras);
  op.setChangeAttr(folder.draft().Encode());
  checks.insert_range(frame.checks());
  return true;
}

// A check whose result has lost its uses stays, but must not keep its operand.
void RemoveBypassedWork(mlir::func::FuncOp function,
                        llvm::SetVector<Operation*> checks) {
  auto let_go = [](Operation* check) {
    if (!check->use_empty()) return false;
    ir::Emitter emit(check);
    const Value nothing = emit.Carrier({});
    check->setOperand(0, nothing);
    check->getResult(0).setType(nothing.getType());
    return true;
  };
  do {
    RemoveDeadCode(function);
  } while (checks.remove_if(let_go));
}

struct RaiseAttentionPass : NamedPass<RaiseAttentionPass> {
  static constexpr char kName[] = "lithe-raise-attention";
  static constexpr char kSummary[] = "Makes attention ops of plain ops";

  void runOnOperation() override {
    mlir::func::FuncOp function = getOperation();
    llvm::SetVector<Operation*> checks;
    bool changed = false;
    llvm::SmallVector<ir::MatmulOp> matmuls;
    function.walk([&](ir::MatmulOp op) { matmuls.push_back(op); });
    for (ir::MatmulOp op : matmuls) changed |= RaiseAttention(op, checks);
    function.walk([&](ir::AttentionOp op) {
      changed |= ShareRepeatedHeads(op);
      changed |= FoldMaskAndBias(op, checks);
    });
    if (!changed) return;
    RemoveBypassedWork(function, std::move(checks));
    mlir::OpPassManager cleanup(mlir::func::FuncOp::getOperationName());
    cleanup.addPass(CreateSimplifyPass());
    if (mlir::failed(runPipeline(cleanup, function))) signalPassFailure();
  }
};

}  // namespace
}  // namespace lithe::attention

std::unique_ptr<mlir::Pass> lithe::CreateRaiseAttentionPass() {
  return std::make_unique<attention::RaiseAttentionPass>();
}
