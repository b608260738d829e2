#include "compiler/row_gradients/unstored.h"

#include "dialects/lithe/queries.h"

namespace lithe::row_gradients {
namespace {

using ir::BinaryKind;
using ir::ShapeOf;
using ir::Size;
using ir::TypeOf;
using mlir::dyn_cast;
using mlir::isa;
using mlir::Operation;
using mlir::Value;

// A smaller value is cheaper to store than to avoid.
constexpr int64_t kSmall = 256;
constexpr int kMaxPaths = 4096;

// Storing a value that is no larger than its factors saves making it twice.
bool Outweighs(Value value, std::initializer_list<Value> factors) {
  Size count = 0;
  for (Value factor : factors) count = count + TypeOf(factor).Count();
  return !ir::IsSurelyAtMost(TypeOf(value).Count(), count);
}

Size CountInRow(Value value, bool stacked) {
  return ir::Product(ShapeOf(value).drop_front(stacked ? 1 : 0));
}

bool KeepsFirstDim(Operation* op) {
  const auto shape = ShapeOf(op->getResult(0));
  return !shape.empty() && llvm::all_of(op->getOperands(), [&](Value operand) {
    return TypeOf(operand).Rank() > 0 && ShapeOf(operand)[0] == shape[0];
  });
}

// The fill, or the value with one element in each row, that `value` repeats.
Value Repeated(Value value, bool stacked) {
  while (CountInRow(value, stacked) != 1) {
    Operation* op = value.getDefiningOp();
    if (op == nullptr) return nullptr;
    if (isa<ir::FillOp>(op)) break;
    if (!isa<ir::BroadcastOp>(op) &&
        !(isa<ir::ReshapeOp>(op) && (!stacked || KeepsFirstDim(op)))) {
      return nullptr;
    }
    value = op->getOperand(0);
  }
  return value;
}

bool IsUnary(Operation* op, ir::UnaryKind kind) {
  auto unary = dyn_cast<ir::UnaryOp>(op);
  return unary && unary.getKind() == kind;
}

ir::ReduceOp AsReduceSum(Operation* op) {
  auto reduce = dyn_cast<ir::ReduceOp>(op);
  return reduce && reduce.getKind() == ir::Reduction::kSum ? reduce : nullptr;
}

}  // namespace

bool Rearranges(Operation* op) {
  return isa<ir::ReshapeOp, ir::TransposeOp, ir::ConcatOp, ir::UnsliceOp>(op);
}

Value Transposed(ir::Emitter& emit, Value matrices) {
  auto transpose = matrices.getDefiningOp<ir::TransposeOp>();
  if (transpose && ir::SwapsLastTwo(transpose.getPermutation())) {
    return transpose.getInput();
  }
  ir::Shape shape(ShapeOf(matrices));
  std::swap(shape.end()[-1], shape.end()[-2]);
  return llvm::is_contained(llvm::ArrayRef(shape).take_back(2), Size(1))
             ? emit.Reshape(matrices, shape)
             : emit.TransposeMatrices(matrices);
}

Unstored::Unstored(ir::ScanOp map, IsBound outside)
    : map_(map), outside_(outside) {
  FindRowValues();
  do {
    Propagate();
  } while (StoreWhatEscapes());
}

bool Unstored::IsStacked(Operation* op) const {
  return op->getBlock() == map_->getBlock();
}

Value Unstored::Yielded(Value result) const {
  return ir::Yielded(
      map().getBody())[mlir::cast<mlir::OpResult>(result).getResultNumber()];
}

std::optional<Scaling> Unstored::AsScaling(Operation* op) const {
  const bool divides = ir::IsBinary(op, BinaryKind::kDiv);
  if (!divides && !ir::IsBinary(op, BinaryKind::kMul)) return std::nullopt;
  const int side = divides || Contains(op->getOperand(0)) ? 0 : 1;
  const Value factor = op->getOperand(1 - side);
  if (Contains(factor) || !Repeated(factor, IsStacked(op))) return std::nullopt;
  return Scaling{op->getOperand(side), factor, divides};
}

Term Unstored::OfEachRow(ir::Emitter& emit, Value value, bool stacked) const {
  const ir::Shape shape(stacked ? 1 : 0, map().getTrips());
  value = Repeated(value, stacked);
  if (auto fill = value.getDefiningOp<ir::FillOp>()) {
    return {emit, ir::FillOp::create(emit, fill.getType().WithShape(shape),
                                     fill.getValue())};
  }
  return {
      emit,
      emit.Broadcast(
          emit.Reshape(value, ShapeOf(value).take_front(shape.size())), shape)};
}

void Unstored::FindRowValues() {
  row_values_.insert_range(map_.getBody().getArguments());
  for (Operation& op : map_.getBody().front()) {
    if (op.getNumRegions() > 0 || !AllBound(&op, outside_) ||
        llvm::any_of(op.getOperands(),
                     [&](Value each) { return row_values_.contains(each); })) {
      row_values_.insert_range(op.getResults());
    }
  }
}

void Unstored::Propagate() {
  members_.clear();
  passing_.clear();
  norms_.clear();
  sums_.clear();
  for (Operation& op : map_.getBody().front().without_terminator()) Visit(&op);
  if (members_.empty()) return;
  for (Value result : map_.getResults().drop_front(map_.getInits().size())) {
    const Value row = Yielded(result);
    if (Contains(row) && !stored_.contains(result) && ShapeOf(row)[0] == 1 &&
        ShapeOf(result)[0] == map_.getTrips()) {
      members_.insert({result, members_.lookup(row)});
    }
  }
  for (Operation* op = map_->getNextNode(); op; op = op->getNextNode()) {
    Visit(op);
  }
}

void Unstored::Visit(Operation* op) {
  Member member = {.paths = 0};
  for (Value operand : op->getOperands()) {
    if (Contains(operand)) member.paths += members_[operand].paths;
  }
  if (member.paths > 0 && op->getNumResults() == 1) {
    if (IsNorm(op) || IsSum(op)) {
      (IsNorm(op) ? norms_ : sums_).push_back(op);
      passing_.insert(op);
      return;
    }
    member.abilities = Passes(op);
    if (member.abilities != 0 && member.paths <= kMaxPaths &&
        !stored_.contains(op->getResult(0))) {
      members_.insert({op->getResult(0), member});
      passing_.insert(op);
      return;
    }
  }
  if (IsStacked(op)) return;
  for (Value result : op->getResults()) {
    if (!stored_.contains(result) && IsSource(result)) {
      members_.insert({result, {kSummable | kSquarable}});
    }
  }
}

// A value that is stored needs those that it is made from.
bool Unstored::StoreWhatEscapes() {
  const size_t before = stored_.size();
  Operation* yield = map_.getBody().front().getTerminator();
  for (Value value : llvm::reverse(members_.keys())) {
    for (mlir::OpOperand& use : value.getUses()) {
      Operation* user = use.getOwner();
      if (user != yield && !passing_.contains(user)) {
        stored_.insert(value);
        continue;
      }
      const Value next = user == yield ? map_.getResult(use.getOperandNumber())
                                       : user->getResult(0);
      if (stored_.contains(next) || (user == yield && !Contains(next))) {
        stored_.insert(value);
      }
    }
  }
  return stored_.size() > before;
}

bool Unstored::IsKnownOutside(const Size& size) const {
  return AllBound(size, [&](llvm::StringRef name) {
    return outside_(name) ||
           llvm::is_contained(map().getSegments(), Size::Symbol(name));
  });
}

bool Unstored::IsSource(Value value) const {
  auto type = dyn_cast<ir::TensorType>(value.getType());
  if (!type || !type.IsFloat() || value.use_empty() ||
      !row_values_.contains(value) || !IsUniform(type.getShape()) ||
      ir::IsSurelyAtMost(type.Count(), kSmall)) {
    return false;
  }
  Operation* op = value.getDefiningOp();
  if (auto product = dyn_cast<ir::MatmulOp>(op)) return IsOuterProduct(product);
  if (auto conv = dyn_cast<ir::ConvGradOp>(op)) {
    return value == conv.getResult(1) && IsKernelGradient(conv);
  }
  if (auto scatter = dyn_cast<ir::ScatterOp>(op)) {
    return scatter.getKind() == ir::Reduction::kSum &&
           !Contains(scatter.getBase()) &&
           IsKnownOutside(ShapeOf(scatter.getIndices())[0]) &&
           Outweighs(value, {scatter.getUpdates()});
  }
  auto unslice = dyn_cast<ir::UnsliceOp>(op);
  return unslice && IsKnownOutside(unslice.getStart()) &&
         IsKnownOutside(ShapeOf(unslice.getInput())[unslice.getAxis()]);
}

// A product with a shared matrix is one large product for all rows already.
bool Unstored::IsOuterProduct(ir::MatmulOp op) const {
  const Size terms = ShapeOf(op.getLhs()).back();
  const auto is_shared_matrix = [&](Value factor) {
    return !row_values_.contains(factor) && !Repeated(factor, false);
  };
  return IsKnownOutside(terms) && Outweighs(op, {op.getLhs(), op.getRhs()}) &&
         (terms == 1 || llvm::none_of(op.getOperands(), is_shared_matrix));
}

bool Unstored::IsKernelGradient(ir::ConvGradOp op) const {
  const auto has_whole = [&](Value x) {
    const auto shape = ShapeOf(x);
    return IsUniform(shape) ||
           (shape.size() == 3 && shape[0] == 1 && IsKnownOutside(shape[1]));
  };
  return op.getSplits().empty() && has_whole(op.getInput()) &&
         has_whole(op.getCotangent()) &&
         IsUniform(ShapeOf(op.getInput())) ==
             IsUniform(ShapeOf(op.getCotangent())) &&
         Outweighs(op.getResult(1), {op.getInput(), op.getCotangent()});
}

bool Unstored::Has(Value value, Ability ability) const {
  return (members_.lookup(value).abilities & ability) != 0;
}

bool Unstored::IsNorm(Operation* op) const {
  const bool stacked = IsStacked(op);
  if (auto dot = dyn_cast<ir::MatmulOp>(op)) {
    return !dot.getRounds() && CountInRow(dot, stacked) == 1 &&
           (!stacked || dot.getType().Rank() > 2) &&
           Has(dot.getLhs(), kSquarable) &&
           ir::BeforeReshapes(dot.getLhs()) == ir::BeforeReshapes(dot.getRhs());
  }
  auto sum = AsReduceSum(op);
  return sum && Has(sum.getInput(), kSquared) && CountInRow(sum, stacked) == 1;
}

bool Unstored::IsSum(Operation* op) const {
  if (!IsStacked(op)) return false;
  if (auto product = dyn_cast<ir::MatmulOp>(op)) {
    return !product.getRounds() && product.getType().Rank() == 2 &&
           ShapeOf(product)[0] == 1 && !Contains(product.getLhs()) &&
           Has(product.getRhs(), kSummable);
  }
  auto sum = AsReduceSum(op);
  return sum && llvm::is_contained(sum.getAxes(), 0) &&
         Has(sum.getInput(), kSummable);
}

// The abilities that the op's result keeps of those of its operands.
int Unstored::Passes(Operation* op) const {
  const bool stacked = IsStacked(op);
  auto type = dyn_cast<ir::TensorType>(op->getResult(0).getType());
  if (!type || !type.IsFloat()) return 0;
  int all = kSummable | kSquarable | kSquared;
  for (Value operand : op->getOperands()) {
    if (!isa<ir::TensorType>(operand.getType())) return 0;
    if (Contains(operand)) all &= members_.lookup(operand).abilities;
  }
  if (auto scatter = dyn_cast<ir::ScatterOp>(op)) {
    return !stacked && scatter.getKind() == ir::Reduction::kSum &&
                   !Contains(scatter.getUpdates()) &&
                   IsKnownOutside(ShapeOf(scatter.getIndices())[0])
               ? all & ~kSquared
               : 0;
  }
  if (stacked ? !KeepsFirstDim(op) || !ir::KeepsRowsApart(op)
              : !AllBound(op, outside_)) {
    return 0;
  }
  if (ir::IsBinary(op, BinaryKind::kMul) &&
      op->getOperand(0) == op->getOperand(1)) {
    return (all & kSquarable) != 0 ? kSquared : 0;
  }
  if (AsScaling(op)) return all;
  if (auto select = dyn_cast<ir::SelectOp>(op)) {
    return Repeated(select.getCondition(), stacked) ? all & ~kSquared : 0;
  }
  // A sum over the rows would not have the digits that this asks for.
  if (isa<ir::CastOp>(op)) {
    return type.getElement().isF64() ? all & ~kSummable : 0;
  }
  if (IsUnary(op, ir::UnaryKind::kAbs)) return all & kSquarable;
  if (!ir::IsLinear(op) || !ir::CanRunAnywhere(op)) return 0;
  if (Rearranges(op)) return all;
  const bool adds = AsReduceSum(op) || ir::IsBinary(op, BinaryKind::kAdd);
  const bool squarable = !stacked || IsUnary(op, ir::UnaryKind::kNeg);
  return all &
         (kSummable | (adds ? kSquared : 0) | (squarable ? kSquarable : 0));
}

}  // namespace lithe::row_gradients
