// With `a` of `[t, m]` and `b` of `[t, n]`, the squares of transpose(a) @ b add
// up to the sum of (a @ transpose(a)) * (b @ transpose(b)). Those Gram matrices
// take t * t * (m + n) products and the value itself t * m * n, so each row
// takes the cheaper way. Where their terms cancel, or overflow, the Gram
// matrices have too few digits, and the row takes the other way after all.

#include "compiler/row_gradients/squares.h"

#include <cmath>

#include "compiler/batching/control.h"
#include "dialects/lithe/queries.h"
#include "mlir/IR/IRMapping.h"

namespace lithe::row_gradients {
namespace {

using internal::ValueList;
using ir::ShapeOf;
using ir::Size;
using mlir::dyn_cast;
using mlir::isa;
using mlir::Operation;
using mlir::Value;

// How much larger than a sum the sum of its terms' magnitudes may be.
constexpr double kMaxCancellation = 256;

Term Wide(ir::Emitter& emit, Value x) {
  return Term(emit, x).Cast(emit.getF64Type());
}

Term SumOf(const Term& x) {
  return x.SumTo(ir::Shape(x.shape().size(), 1)).Reshape({});
}

Term SumOfSquares(ir::Emitter& emit, Value x) {
  const Term wide = Wide(emit, x);
  return SumOf(wide * wide);
}

// A matrix as a sum of products transpose(left) @ right, and of `updates` that
// are added to the rows `ids`.
struct Factors {
  ir::Shape shape;
  ValueList lefts, rights, ids, updates;
};

class Factoring {
 public:
  Factoring(ir::Emitter& emit, const Unstored& unstored)
      : emit_(emit), unstored_(unstored) {}

  // Nothing if `value` has another form. What it emits until then is dead.
  std::optional<Factors> Of(Value value) {
    if (!unstored_.Contains(value)) return std::nullopt;
    Operation* op = value.getDefiningOp();
    if (auto product = dyn_cast<ir::MatmulOp>(op)) return OfProduct(product);
    if (auto scatter = dyn_cast<ir::ScatterOp>(op)) return OfScatter(scatter);
    if (ir::IsBinary(op, ir::BinaryKind::kAdd)) {
      return Join(Of(op->getOperand(0)), Of(op->getOperand(1)));
    }
    if (const auto scaling = unstored_.AsScaling(op)) return OfScaled(*scaling);
    if (isa<ir::ReshapeOp>(op)) return Of(op->getOperand(0));
    if (!isa<ir::TransposeOp, ir::SliceOp>(op)) return std::nullopt;
    std::optional<Factors> factors = Of(op->getOperand(0));
    if (!factors || !factors->ids.empty() ||
        ShapeOf(op->getOperand(0)) != llvm::ArrayRef(factors->shape)) {
      return std::nullopt;
    }
    factors->shape = ir::Shape(ShapeOf(value));
    if (auto slice = dyn_cast<ir::SliceOp>(op)) {
      const uint64_t axis = slice.getAxis();
      for (Value& side : axis == 0 ? factors->lefts : factors->rights) {
        side = emit_.Slice(side, 1, slice.getStart(), factors->shape[axis],
                           slice.getStep());
      }
    } else if (mlir::cast<ir::TransposeOp>(op).getPermutation()[0] == 1) {
      std::swap(factors->lefts, factors->rights);
    }
    return factors;
  }

 private:
  std::optional<Factors> OfProduct(ir::MatmulOp op) {
    if (ir::Product(ShapeOf(op).drop_back(2)) != 1) return std::nullopt;
    const auto matrix = [&](Value x) {
      x = emit_.Reshape(x, ShapeOf(x).take_back(2));
      return op.getRounds() ? emit_.RoundToBFloat16(x) : x;
    };
    Factors factors = {ir::Shape(ShapeOf(op).take_back(2)), {}, {}, {}, {}};
    factors.lefts.push_back(matrix(Transposed(emit_, op.getLhs())));
    factors.rights.push_back(matrix(op.getRhs()));
    return factors;
  }

  std::optional<Factors> OfScatter(ir::ScatterOp op) {
    const Size width = ir::Product(ShapeOf(op).drop_front());
    const Value ids = emit_.Cast(op.getIndices(), emit_.getI64Type());
    const Value updates =
        emit_.Reshape(op.getUpdates(), {ShapeOf(ids)[0], width});
    Factors own = {{ShapeOf(op)[0], width}, {}, {}, {ids}, {updates}};
    if (ir::IsZeros(op.getBase())) return own;
    return Join(Of(op.getBase()), own);
  }

  std::optional<Factors> OfScaled(const Scaling& scaling) {
    std::optional<Factors> factors = Of(scaling.x);
    if (!factors) return std::nullopt;
    const Term factor = unstored_.OfEachRow(emit_, scaling.factor, false);
    for (Value& side : llvm::concat<Value>(factors->rights, factors->updates)) {
      const Term x(emit_, side);
      side = scaling.divides ? x / factor : x * factor;
    }
    return factors;
  }

  static std::optional<Factors> Join(std::optional<Factors> a,
                                     const std::optional<Factors>& b) {
    if (!a || !b || a->shape != b->shape) return std::nullopt;
    a->lefts.append(b->lefts);
    a->rights.append(b->rights);
    a->ids.append(b->ids);
    a->updates.append(b->updates);
    return a;
  }

  ir::Emitter& emit_;
  const Unstored& unstored_;
};

// Adds up the updates of equal ids, in no more memory than they have.
Term SquaresOfLookups(ir::Emitter& emit, Value ids, Value updates) {
  if (ShapeOf(ids)[0] == 1) return SumOfSquares(emit, updates);
  const Term places = internal::Iota(emit, ShapeOf(ids));
  const Value order = ir::SortOp::create(emit, ids.getType(), ids, places,
                                         /*splits=*/nullptr, /*axis=*/0,
                                         /*descending=*/false);
  const Term sorted = Term(emit, ids).At(order);
  const Term is_new = sorted.Differs(sorted.At(AtLeast(places - 1, 0)));
  const Value slots =
      emit.Cumsum(is_new.ToInt64(), 0, /*exclusive=*/false, /*reverse=*/false);
  const Value zeros = emit.FillLike(updates, 0);
  return SumOfSquares(emit, emit.Scatter(ir::Reduction::kSum, zeros, slots,
                                         emit.Gather(updates, order)));
}

class RowSquares {
 public:
  RowSquares(ir::Emitter& emit, Value value, const Unstored& unstored)
      : emit_(emit), value_(value), unstored_(unstored) {}

  Value Emit() {
    const std::optional<Factors> factors =
        Factoring(emit_, unstored_).Of(value_);
    if (!factors) {
      const Value always = emit_.Fill(Scalar(emit_.getI1Type()), 1);
      return ByRow(
          always, [&] { return Directly(); },
          [&] { return emit_.Fill(Scalar(emit_.getF64Type()), 0); });
    }
    if (factors->lefts.empty()) {
      const Value ids = Joined(factors->ids);
      return SquaresOfLookups(emit_, ids, Joined(factors->updates));
    }
    Size terms = 0;
    for (Value left : factors->lefts) terms = terms + ShapeOf(left)[0];
    if (terms == 1 && factors->lefts.size() == 1 && factors->ids.empty()) {
      const Term left = SumOfSquares(emit_, factors->lefts[0]);
      return left * SumOfSquares(emit_, factors->rights[0]);
    }
    const Size m = factors->shape[0], n = factors->shape[1];
    return ByRow(
        Term(emit_, emit_.SizeValue(terms * (m + n))) <= m * n,
        [&] { return ByGramMatrices(*factors); }, [&] { return Directly(); });
  }

 private:
  static ir::TensorType Scalar(mlir::Type element) {
    return ir::TensorType::get({}, element);
  }

  Value Joined(const ValueList& parts) {
    return parts.size() == 1 ? parts[0] : emit_.Concat(parts, 0);
  }

  Value ByRow(Value condition, llvm::function_ref<Value()> on_true,
              llvm::function_ref<Value()> on_false) {
    auto cond = ir::CondOp::create(
        emit_, mlir::TypeRange(Scalar(emit_.getF64Type())), condition);
    cond->setAttr(batching::kOneRowAtATime, emit_.getUnitAttr());
    const mlir::OpBuilder::InsertionGuard guard(emit_);
    emit_.createBlock(&cond.getThenRegion());
    ir::YieldOp::create(emit_, on_true());
    emit_.createBlock(&cond.getElseRegion());
    ir::YieldOp::create(emit_, on_false());
    return cond.getResult(0);
  }

  Value Directly() {
    mlir::IRMapping copies;
    return SumOfSquares(emit_, Copy(value_, copies));
  }

  // A transpose or a fill is free here, and would be stored outside.
  Value Copy(Value value, mlir::IRMapping& copies) {
    Operation* op = value.getDefiningOp();
    if (!copies.contains(value) &&
        (unstored_.Contains(value) ||
         mlir::isa_and_present<ir::TransposeOp, ir::BroadcastOp, ir::FillOp>(
             op))) {
      for (Value operand : op->getOperands()) Copy(operand, copies);
      emit_.clone(*op, copies);
    }
    return copies.lookupOrDefault(value);
  }

  // The dot product of each row of `x` with each of `y`.
  Term Dots(Value x, Value y) {
    return Wide(emit_, emit_.Matmul(x, emit_.TransposeMatrices(y)));
  }

  Value ByGramMatrices(const Factors& factors) {
    const Value left = Joined(factors.lefts);
    const Value right = Joined(factors.rights);
    const Term of_left = Dots(left, left);
    const Term terms = of_left * Dots(right, right);
    Term sum = SumOf(terms);
    Term magnitude = SumOf(terms.Apply(ir::UnaryKind::kAbs));
    if (!factors.ids.empty()) {
      const Value ids = Joined(factors.ids);
      const Value updates = Joined(factors.updates);
      const Term own = SquaresOfLookups(emit_, ids, updates);
      const Term dots = Dots(updates, right);
      const Term shared = SumOf(
          dots * Wide(emit_, emit_.Gather(emit_.TransposeMatrices(left), ids)));
      sum = sum + own + shared * 2;
      magnitude = magnitude + own;
    }
    const Term is_finite = magnitude < HUGE_VAL;
    return ByRow(
        is_finite & (sum * kMaxCancellation >= magnitude),
        [&]() -> Value { return sum; }, [&] { return Directly(); });
  }

  ir::Emitter& emit_;
  Value value_;
  const Unstored& unstored_;
};

}  // namespace

Value SquaresFromFactors(ir::Emitter& emit, Value value,
                         const Unstored& unstored) {
  return RowSquares(emit, value, unstored).Emit();
}

}  // namespace lithe::row_gradients
