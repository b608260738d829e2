#include "compiler/batching/batcher.h"

#include "compiler/batching/in_order.h"
#include "compiler/batching/indexing.h"
#include "compiler/batching/rule.h"
#include "compiler/transforms/regions.h"

namespace lithe::batching {
namespace {

using ir::Shape;
using ir::ShapeOf;
using ir::Size;
using mlir::Operation;
using mlir::Value;

// Whether `op` or any op in it has an operand, or a symbol, that passes a test.
bool Mentions(Operation* op, llvm::function_ref<bool(Value)> is_value,
              llvm::function_ref<bool(llvm::StringRef)> is_symbol) {
  auto visit = [&](Operation* nested) {
    bool found = llvm::any_of(nested->getOperands(), is_value);
    if (!found) {
      ir::ForEachSymbol(
          nested, [&](llvm::StringRef name) { found |= is_symbol(name); });
    }
    return found ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
  };
  return op->walk(visit).wasInterrupted();
}

bool GivesTensors(Operation* op) {
  return llvm::all_of(op->getResultTypes(), llvm::IsaPred<ir::TensorType>);
}

bool Prints(Operation* op) {
  return op->walk([](ir::PrintOp) { return mlir::WalkResult::interrupt(); })
      .wasInterrupted();
}

// Whether the op may run for a batch of no rows, in which no check has run.
bool NeedsNoRow(Operation* op) {
  return ir::CanRunAnywhere(op) || op->hasTrait<ir::Marker>() ||
         mlir::isa<ir::CustomGradientOp, ir::BarrierOp, ir::BindSizeOp>(op);
}

// Runs `op` only if there are rows. With none, nothing reads its results.
mlir::ValueRange IfAnyRows(Rows& rows, Operation* op) {
  ir::Emitter& emit = rows.emit();
  const Value any = Term(emit, emit.SizeValue(rows.count())) > 0;
  auto cond = ir::CondOp::create(emit, op->getResultTypes(), any);
  const mlir::OpBuilder::InsertionGuard guard(emit);
  mlir::Block* block = emit.createBlock(&cond.getThenRegion());
  op->moveBefore(block, block->end());
  ir::YieldOp::create(emit, op->getResults());
  emit.createBlock(&cond.getElseRegion());
  ir::YieldOp::create(
      emit, llvm::map_to_vector(op->getResults(), [&](Value result) {
        // A float of 1 gives later ops a finite slope.
        return emit.FillLike(result, ir::TypeOf(result).IsFloat() ? 1 : 0);
      }));
  return cond.getResults();
}

bool RepeatsSymbol(Dims dims) {
  llvm::StringMap<const Size*> first;
  bool repeats = false;
  for (const Size& dim : dims) {
    dim.ForEachSymbol([&](llvm::StringRef name) {
      repeats |= first.try_emplace(name, &dim).first->second != &dim;
    });
  }
  return repeats;
}

}  // namespace

Batcher Batcher::Nested(Operation* op) {
  if (llvm::any_of(Captures(op),
                   [&](Value value) { return open_.Defines(value); })) {
    Emit(open_);
  }
  Batcher nested(rows_);
  nested.outer_ = this;
  return nested;
}

const Batcher::Form* Batcher::Find(Value value) const {
  if (auto found = forms_.find(value); found != forms_.end()) {
    return &found->second;
  }
  return outer_ ? outer_->Find(value) : nullptr;
}

bool Batcher::IsShared(Value value) const {
  if (open_.Defines(value) || last_.Defines(value)) return false;
  const Form* form = Find(value);
  return form == nullptr || form->is_shared;
}

bool Batcher::IsSquare(Value value) const {
  return squares_.contains(value) || (outer_ && outer_->IsSquare(value));
}

bool Batcher::DependsOnRow(Operation* op) const {
  // Each row gets noise of its own.
  const auto stop = [](ir::AddNoiseOp) {
    return mlir::WalkResult::interrupt();
  };
  if (op->walk(stop).wasInterrupted()) return true;
  return Mentions(
      op, [&](Value value) { return !IsShared(value); },
      [&](llvm::StringRef name) { return rows_.IsRowSymbol(name); });
}

Value Batcher::Of(Value value) {
  if (open_.Defines(value)) Emit(open_);
  const Form* form = Find(value);
  return form ? form->value : value;
}

Value Batcher::Flat(Value value) {
  return IsShared(value) ? Stretched(value, ShapeOf(value)) : Of(value);
}

llvm::SmallVector<Value> Batcher::FlatOperands(Operation* op) {
  return llvm::map_to_vector(op->getOperands(),
                             [&](Value operand) { return Flat(operand); });
}

Value Batcher::Stretchable(Value value, Dims shape) {
  const Dims own = ShapeOf(value);
  Shape flat = {1};
  for (auto [dim, wanted] : llvm::zip_equal(own, shape)) {
    if (!rows_.Varies(wanted)) flat.push_back(dim);
  }
  Value result = Of(value);
  if (!IsShared(value)) {
    flat[0] = rows_.Items(shape);
    if (rows_.Varying(own).size() != rows_.Varying(shape).size()) {
      result = emit().Gather(result, SourceItems(rows_, own, shape));
    }
  }
  return emit().Reshape(result, flat);
}

Value Batcher::Stretched(Value value, Dims shape) {
  const Value stretchable = Stretchable(value, shape);
  return emit().Broadcast(stretchable, rows_.FlatShape(shape));
}

void Batcher::SetFlat(Value value, Value flat) {
  flat = emit().Reshape(flat, rows_.FlatShape(ShapeOf(value)));
  forms_[value] = {flat, /*is_shared=*/false};
}

void Batcher::SetShared(Value value, Value shared) {
  forms_[value] = {shared, /*is_shared=*/true};
}

void Batcher::SetLike(Value value, Value like, Value batched) {
  forms_[value] = {batched, IsShared(like)};
}

Operation* Batcher::CloneFlat(Operation* op, mlir::ValueRange operands) {
  const auto types = llvm::map_to_vector(op->getResults(), [&](Value result) {
    return rows_.FlatType(result.getType());
  });
  Operation* copy = emit().insert(op->cloneWithoutRegions());
  copy->setOperands(operands);
  for (auto [result, flat, type] :
       llvm::zip(op->getResults(), copy->getResults(), types)) {
    flat.setType(type);
    SetFlat(result, flat);
  }
  return copy;
}

void Batcher::Carry(Value argument, Value init, mlir::OpOperand& next,
                    bool reverse) {
  last_.states.push_back({argument, init, &next});
  last_.values.insert(argument);
  last_.reverse = reverse;
}

void Batcher::Run(mlir::Block& block) {
  block_ = &block;
  const mlir::Location location = emit().getLoc();
  for (Operation& op : block.without_terminator()) Visit(&op);
  Emit(open_);
  Emit(last_);
  emit().setLoc(location);
}

void Batcher::RunInstead(
    Operation* op,
    llvm::function_ref<internal::ValueList(ir::Emitter&)> expand) {
  Operation* previous = op->getPrevNode();
  ir::Emitter before(op);
  op->replaceAllUsesWith(expand(before));
  for (Operation* made = previous ? previous->getNextNode()
                                  : &op->getBlock()->front();
       made != op; made = made->getNextNode()) {
    Visit(made);
  }
}

void Batcher::Visit(Operation* op) {
  if (op->use_empty() && !ir::CanBindSymbols(op) &&
      mlir::isMemoryEffectFree(op)) {
    return;
  }
  emit().setLoc(op->getLoc());
  if (MustKeepOrder(op)) return Defer(op, last_);
  if (!DependsOnRow(op) && RunOnce(op)) return;
  // An array has no flat form, so it stays in one loop with all its users.
  if (!GivesTensors(op)) return Defer(op, last_);
  for (Value result : op->getResults()) {
    if (ComesOutSquare(result)) squares_.insert(result);
  }
  const RuleTable::Rule* rule = RuleTable::Find(op->getName());
  if (rule != nullptr && !StaysInLoop(op) && (*rule)(op, *this)) return;
  Defer(op, open_);
  if (open_.symbols.empty()) return;
  open_.exports_symbols = true;
  Emit(open_);
}

bool Batcher::MustKeepOrder(Operation* op) const {
  return Prints(op) || in_order_.contains(op) ||
         (HasNonlinearRule(op) && !DependsOnRow(op)) ||
         (!last_.values.empty() &&
          Mentions(
              op, [&](Value value) { return last_.Defines(value); },
              [&](llvm::StringRef name) {
                return last_.symbols.contains(name);
              }));
}

bool Batcher::RunOnce(Operation* op) {
  const bool is_safe =
      NeedsNoRow(op) || ir::ProveAtMost(1, rows_.count()) == ir::Truth::kTrue;
  if (!is_safe && (!GivesTensors(op) || !NewSymbols(op).empty())) return false;
  mlir::IRMapping mapping;
  for (Value operand : op->getOperands()) mapping.map(operand, Of(operand));
  for (Value capture : Captures(op)) mapping.map(capture, Of(capture));
  Operation* copy = emit().clone(*op, mapping);
  const mlir::ValueRange results =
      is_safe ? copy->getResults() : IfAnyRows(rows_, copy);
  for (auto [result, shared] : llvm::zip(op->getResults(), results)) {
    SetShared(result, shared);
  }
  for (const Size& symbol : NewSymbols(op)) rows_.BindShared(symbol);
  return true;
}

Shape Batcher::NewSymbols(Operation* op) const {
  Shape symbols;
  if (!ir::CanBindSymbols(op)) return symbols;
  for (mlir::Type type : op->getResultTypes()) {
    ir::ForEachBindableSymbol(type, [&](llvm::StringRef name, int) {
      if (!rows_.IsBound(name) && !last_.symbols.contains(name) &&
          !llvm::is_contained(symbols, Size::Symbol(name))) {
        symbols.push_back(Size::Symbol(name));
      }
    });
  }
  return symbols;
}

// An image has two varying axes too, so what counts is where a value came from.
bool Batcher::ComesOutSquare(Value result) const {
  const Shape varying = rows_.Varying(ShapeOf(result));
  if (varying.size() < 2) return false;
  if (RepeatsSymbol(varying)) return true;
  Operation* op = result.getDefiningOp();
  const mlir::OperandRange operands = op->getOperands();
  auto is_square = [&](Value operand) { return IsSquare(operand); };
  auto is_remade = [&](Value operand) { return IsRemade(operand, *this); };
  auto is_smaller = [&](Value operand) {
    return rows_.Varying(ShapeOf(operand)).size() < varying.size();
  };
  auto is_image = [&](Value operand) {
    return !is_square(operand) && !is_remade(operand);
  };
  const bool is_float = ir::TypeOf(result).IsFloat();
  if (op->hasTrait<ir::Elementwise>()) {
    return llvm::none_of(operands, is_image) &&
           (is_float || llvm::any_of(operands, is_square));
  }
  return llvm::any_of(operands, is_square) ||
         (is_float && mlir::isa<ir::MatmulOp, ir::BroadcastOp>(op) &&
          llvm::all_of(operands, is_smaller) &&
          rows_.Varies(ShapeOf(operands[0])));
}

bool Batcher::StaysInLoop(Operation* op) const {
  // Attention computes its masks where it needs them.
  if (mlir::isa<ir::AttentionOp, ir::AttentionGradOp>(op)) return false;
  auto is_square = [&](Value value) { return IsSquare(value); };
  if (llvm::any_of(op->getOperands(), is_square) ||
      llvm::any_of(op->getResults(), is_square)) {
    return true;
  }
  // To end the loop here would store a square value for all rows, which only a
  // product with a weight repays.
  const Value weight = ir::SharedWeight(op);
  return open_until_ != nullptr && op->isBeforeInBlock(open_until_) &&
         !(weight && IsShared(weight)) &&
         Mentions(
             op, [&](Value value) { return open_.Defines(value); },
             [](llvm::StringRef) { return false; });
}

void Batcher::Defer(Operation* op, RowLoop& loop) {
  loop.ops.push_back(op);
  loop.values.insert_range(op->getResults());
  for (const Size& symbol : NewSymbols(op)) {
    loop.symbols.insert(symbol.AsSymbol());
  }
  for (Value result : op->getResults()) {
    if (&loop != &open_ || !IsSquare(result) || IsRemade(result, *this)) {
      continue;
    }
    for (Operation* user : result.getUsers()) {
      user = op->getBlock()->findAncestorOpInBlock(*user);
      if (!open_until_ || open_until_->isBeforeInBlock(user)) {
        open_until_ = user;
      }
    }
  }
}

void Batcher::Emit(RowLoop& loop) {
  const RowLoop taken = std::exchange(loop, {});
  open_until_ = nullptr;
  if (!taken.ops.empty() || !taken.states.empty()) {
    llvm::append_range(carried_, EmitRowLoop(taken, *this));
  }
}

}  // namespace lithe::batching
