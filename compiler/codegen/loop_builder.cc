#include "compiler/codegen/loop_builder.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace lithe::codegen {

namespace LLVM = mlir::LLVM;
namespace scf = mlir::scf;
using mlir::Value;

int LanesOf(Value value) {
  auto vector = mlir::dyn_cast<mlir::VectorType>(value.getType());
  return vector ? static_cast<int>(vector.getNumElements()) : 1;
}

bool LoopBuilder::IsInScope(Value value) const {
  return llvm::any_of(scopes_, [&](const Scope& scope) {
    return scope.block == value.getParentBlock();
  });
}

size_t LoopBuilder::DepthOf(Value value) const {
  size_t depth = 0;
  while (scopes_[depth].block != value.getParentBlock()) ++depth;
  return depth;
}

Value LoopBuilder::Hoisted(llvm::ArrayRef<Value> inputs,
                           llvm::function_ref<Value()> emit) {
  size_t depth = 0;
  for (Value input : inputs) {
    if (input) depth = std::max(depth, DepthOf(input));
  }
  InsertionGuard guard(*this);
  if (depth + 1 < scopes_.size()) {
    setInsertionPoint(scopes_[depth + 1].block->getParentOp());
  } else {
    setInsertionPointToEnd(scopes_.back().block);
  }
  return emit();
}

Value LoopBuilder::Shared(const Key& key, llvm::function_ref<Value()> emit) {
  for (const Scope& scope : scopes_) {
    if (auto it = scope.shared.find(key); it != scope.shared.end()) {
      return it->second;
    }
  }
  Value value = emit();
  scopes_[DepthOf(value)].shared[key] = value;
  return value;
}

mlir::Type LoopBuilder::TypeWithLanes(mlir::Type element, int lanes) {
  return lanes == 1 ? element : mlir::VectorType::get({lanes}, element);
}

Value LoopBuilder::Constant(mlir::TypedAttr scalar, int lanes) {
  scalar = HeldValue(scalar);
  mlir::Type type = TypeWithLanes(scalar.getType(), lanes);
  mlir::Attribute value = scalar;
  if (lanes > 1) {
    value =
        mlir::DenseElementsAttr::get(mlir::cast<mlir::ShapedType>(type), value);
  }
  return Shared({value.getAsOpaquePointer()}, [&] {
    return Hoisted(
        {}, [&] { return LLVM::ConstantOp::create(*this, type, value); });
  });
}

Value LoopBuilder::Int(int64_t value) {
  Value constant = Constant(getI64IntegerAttr(value), 1);
  constants_[constant] = value;
  return constant;
}

Value LoopBuilder::Repeat(Value value, int lanes) {
  if (LanesOf(value) == lanes) return value;
  mlir::Type type = TypeWithLanes(value.getType(), lanes);
  return Shared({type.getAsOpaquePointer(), value.getAsOpaquePointer()}, [&] {
    return Hoisted({value}, [&] {
      Value poison = LLVM::PoisonOp::create(*this, type);
      Value first = LLVM::InsertElementOp::create(*this, poison, value, Int(0));
      return LLVM::ShuffleVectorOp::create(
          *this, first, poison, llvm::SmallVector<int32_t>(lanes, 0));
    });
  });
}

Value LoopBuilder::LaneNumbers(mlir::Type integer, int lanes) {
  if (lanes == 1) return Constant(getIntegerAttr(integer, 0), 1);
  auto type = mlir::VectorType::get({lanes}, integer);
  auto numbers = mlir::DenseElementsAttr::get(
      type, llvm::map_to_vector(llvm::seq(lanes), [&](int lane) {
        return mlir::Attribute(getIntegerAttr(integer, lane));
      }));
  return Shared({numbers.getAsOpaquePointer()}, [&] {
    return Hoisted(
        {}, [&] { return LLVM::ConstantOp::create(*this, type, numbers); });
  });
}

Value LoopBuilder::SomeLanes(Value lhs, Value rhs, int first, int count) {
  if (count == 1) {
    return LLVM::ExtractElementOp::create(*this, lhs, Int(first));
  }
  llvm::SmallVector<int32_t> picked(count);
  for (int lane = 0; lane < count; ++lane) {
    picked[lane] = std::min(first + lane, LanesOf(lhs));
  }
  return LLVM::ShuffleVectorOp::create(*this, lhs, rhs, picked);
}

std::optional<int64_t> LoopBuilder::ConstantOf(Value value) const {
  auto it = constants_.find(value);
  return it == constants_.end() ? std::nullopt : std::optional(it->second);
}

Value LoopBuilder::Compute(Arithmetic kind, Value lhs, Value rhs) {
  using enum Arithmetic;
  std::optional<int64_t> left = ConstantOf(lhs);
  std::optional<int64_t> right = ConstantOf(rhs);
  if ((kind == kAdd || kind == kSub) && right == 0) return lhs;
  if ((kind == kMul || kind == kUnsignedDiv || kind == kSignedDiv) &&
      right == 1) {
    return lhs;
  }
  if ((kind == kAdd && left == 0) || (kind == kMul && left == 1)) return rhs;
  if (kind == kMul && (left == 0 || right == 0)) return Int(0);
  if (kind == kUnsignedRem && right == 1) return Int(0);
  if (kind == kMax && left && right) return Int(std::max(*left, *right));

  int lanes = std::max(LanesOf(lhs), LanesOf(rhs));
  lhs = Repeat(lhs, lanes);
  rhs = Repeat(rhs, lanes);
  Key key = {getI32IntegerAttr(static_cast<int>(kind)).getAsOpaquePointer(),
             lhs.getAsOpaquePointer(), rhs.getAsOpaquePointer()};
  return Shared(key, [&] {
    return Hoisted({lhs, rhs},
                   [&] { return Builder::Compute(kind, lhs, rhs); });
  });
}

void LoopBuilder::EmitScope(mlir::Block* block,
                            llvm::function_ref<Values()> body) {
  InsertionGuard guard(*this);
  block->clear();
  setInsertionPointToEnd(block);
  scopes_.push_back({block, {}});
  scf::YieldOp::create(*this, body());
  scopes_.pop_back();
}

Values LoopBuilder::For(Value begin, Value end, int64_t step, Values carried,
                        llvm::function_ref<Values(Value, Values)> body) {
  auto loop = scf::ForOp::create(*this, begin, end, Int(step), carried);
  EmitScope(loop.getBody(), [&] {
    return body(loop.getInductionVar(),
                llvm::to_vector_of<Value>(loop.getRegionIterArgs()));
  });
  return loop.getResults();
}

Values LoopBuilder::If(Value condition, Values carried,
                       llvm::function_ref<Values(Values)> body) {
  auto branch = scf::IfOp::create(*this, mlir::ValueRange(carried).getTypes(),
                                  condition, /*withElseRegion=*/true);
  EmitScope(branch.thenBlock(), [&] { return body(carried); });
  EmitScope(branch.elseBlock(), [&] { return carried; });
  return branch.getResults();
}

void LoopBuilder::ForEachElement(Value begin, Value end, int lanes,
                                 llvm::function_ref<void(Value, int)> body) {
  Value tail =
      Sub(end, Compute(Arithmetic::kAnd, Sub(end, begin), Int(lanes - 1)));
  for (int step : {lanes, 1}) {
    For(step == 1 ? tail : begin, step == 1 ? end : tail, step, {},
        [&](Value index, const Values&) {
          body(index, step);
          return Values();
        });
  }
}

}  // namespace lithe::codegen
