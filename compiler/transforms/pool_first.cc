// Takes a max pool before the activation that feeds it, which then runs on the
// maxima alone, in both directions, and keeps only those.
//
// Expects: simplified, before autodiff.
// Ensures: the same results and gradients, but that of two inputs which the
// activation rounds to one number, the greater gets the gradient.
//
// An activation is any elementwise function of one value. It is run on symbols
// to prove that it keeps the order of its inputs.

#include "compiler/passes.h"
#include "compiler/transforms/dependence.h"
#include "compiler/transforms/simplify.h"
#include "llvm/ADT/TypeSwitch.h"

namespace lithe {
namespace {

using ir::BinaryKind;
using mlir::Operation;
using mlir::Value;

// What is known of a value, for all inputs on one side of zero.
struct Course {
  enum Kind {
    kUnknown,
    kConstant,
    // It rises with the input, has its sign, and passes a gradient on to it.
    kRising,
  };

  bool IsZero() const { return kind == kConstant && number == 0; }
  bool RisesOrIsZero() const { return kind == kRising || IsZero(); }

  Kind kind = kUnknown;
  // The constant, or else one of the same sign.
  double number = 0;
};

class Side {
 public:
  // `sign` is -1, 0, 1 or NaN.
  Side(Value input, double sign) { courses_[input] = {Course::kRising, sign}; }

  // `ops` are in program order.
  Course After(llvm::ArrayRef<Operation*> ops) {
    for (Operation* op : ops) Run(op);
    return Of(ops.back()->getResult(0));
  }

 private:
  Course Of(Value value) const {
    auto fill = value.getDefiningOp<ir::FillOp>();
    auto real = fill ? mlir::dyn_cast<mlir::FloatAttr>(fill.getValue())
                     : mlir::FloatAttr();
    return real ? Course{Course::kConstant, real.getValueAsDouble()}
                : courses_.lookup(value);
  }

  void Run(Operation* op) {
    const Course course =
        llvm::TypeSwitch<Operation*, Course>(op)
            .Case<ir::UnaryOp, ir::BinaryOp, ir::CompareOp, ir::SelectOp,
                  ir::CustomGradientOp>([&](auto it) { return Result(it); })
            .Default(Course());
    courses_[op->getResult(0)] = course;
  }

  Course Result(ir::UnaryOp op) const {
    using enum ir::UnaryKind;
    const Course x = Of(op.getInput());
    const bool rises = llvm::is_contained({kExpm1, kTanh}, op.getKind());
    return rises && x.RisesOrIsZero() ? x : Course();
  }

  Course Result(ir::BinaryOp op) const {
    const Course a = Of(op.getLhs()), b = Of(op.getRhs());
    const bool swaps = !a.RisesOrIsZero() || b.kind == Course::kRising;
    const Course x = swaps ? b : a, other = swaps ? a : b;
    if (!x.RisesOrIsZero() || other.kind != Course::kConstant) return {};
    if (op.getKind() == BinaryKind::kMul) {
      return other.number > 0 && std::isfinite(other.number) ? x : Course();
    }
    const bool is_max = op.getKind() == BinaryKind::kMax;
    if (!other.IsZero() || (!is_max && op.getKind() != BinaryKind::kMin)) {
      return {};
    }
    if (std::isnan(x.number)) return x;
    return (is_max ? a.number >= b.number : a.number <= b.number) ? a : b;
  }

  Course Result(ir::CompareOp op) const {
    const Course a = Of(op.getLhs()), b = Of(op.getRhs());
    if (a.kind == Course::kUnknown || !b.IsZero()) return {};
    const bool holds = simplify::Holds(op.getPredicate(), a.number, b.number);
    return {Course::kConstant, holds ? 1.0 : 0.0};
  }

  Course Result(ir::SelectOp op) const {
    const Course condition = Of(op.getCondition());
    if (condition.kind != Course::kConstant) return {};
    return Of(condition.IsZero() ? op.getOnFalse() : op.getOnTrue());
  }

  // Where the output is flat, a gradient would show which input won the tie.
  Course Result(ir::CustomGradientOp op) {
    mlir::Block& rule = op.getBackward().front();
    for (Operation& step : rule.without_terminator()) Run(&step);
    const Course output = Of(op.getOutputs().front());
    const bool passes_none = Of(rule.back().getOperand(0)).IsZero();
    if (passes_none && output.kind != Course::kUnknown && output.number == 0) {
      return {Course::kConstant, 0};
    }
    return output.kind == Course::kRising ? output : Course();
  }

  llvm::DenseMap<Value, Course> courses_;
};

// Whether `ops` rise with `input`, or up to zero are flat and have no gradient.
bool KeepOrder(llvm::ArrayRef<Operation*> ops, Value input) {
  const auto at = [&](double sign) { return Side(input, sign).After(ops); };
  const auto rises = [&](double sign) {
    return at(sign).kind == Course::kRising;
  };
  return rises(1) && rises(NAN) &&
         (at(-1).IsZero() ? at(0).IsZero()
                          : rises(-1) && at(0).RisesOrIsZero());
}

bool IsElementwise(Operation* op) {
  auto custom = mlir::dyn_cast<ir::CustomGradientOp>(op);
  if (!custom) return ir::Is<ir::Elementwise>(op);
  return custom.getInputs().size() == 1 && custom.getOutputs().size() == 1 &&
         custom.getInputs()[0].getType() == op->getResult(0).getType() &&
         HasLinearRule(custom) &&
         llvm::all_of(custom.getBackward().front().without_terminator(),
                      [&](Operation& step) {
                        return (mlir::isa<ir::FillOp>(step) ||
                                ir::Is<ir::Elementwise>(&step)) &&
                               ir::ShapeOf(step.getResult(0)) ==
                                   ir::ShapeOf(op->getResult(0));
                      });
}

// A window of nothing but padding gives -inf, which must stay.
bool HasNoEmptyWindow(ir::PoolOp pool) {
  for (auto [i, window] : llvm::enumerate(pool.getWindow())) {
    const int64_t padding =
        pool.getPadding()[2 * i] + pool.getPadding()[2 * i + 1];
    const bool has_gaps = pool.getDilations()[i] > 1;
    if (padding >= window || (has_gaps && (padding > 0 || pool.getSame()))) {
      return false;
    }
  }
  return true;
}

// A ReLU keeps the infinite slopes before it from what it does not choose, and
// a pool does not. Returns whether none comes between a product and `value`.
bool HasNoSlope(Value value, int depth = 6) {
  Operation* op = value.getDefiningOp();
  if (op == nullptr ||
      mlir::isa<ir::ReadVariableOp, ir::ConstantOp, ir::FillOp, ir::ConvOp,
                ir::MatmulOp, ir::NormOp, ir::PoolOp>(op)) {
    return true;
  }
  return depth > 0 && (ir::IsLinear(op) || mlir::isa<ir::CheckSizesOp>(op)) &&
         llvm::all_of(op->getOperands(), [&](Value operand) {
           return HasNoSlope(operand, depth - 1);
         });
}

struct Activation {
  Value input;
  // In program order. Nothing else uses them.
  llvm::SmallVector<Operation*> ops;
};

// The pool's input, before the checks of its sizes.
mlir::OpOperand& EntryOf(ir::PoolOp pool, const simplify::Rewriter& rewriter) {
  mlir::OpOperand* entry = &pool.getInputMutable();
  while (auto check = rewriter.SoleProducer<ir::CheckSizesOp>(entry->get())) {
    if (check.getType() != check.getInput().getType()) break;
    entry = &check.getInputMutable();
  }
  return *entry;
}

// The longest that keeps order. It has no ops if there is none.
Activation ActivationBefore(mlir::OpOperand& entry,
                            const simplify::Rewriter& rewriter) {
  constexpr size_t kMostOps = 16;
  Activation found;
  llvm::SmallVector<Operation*> ops;
  llvm::SetVector<Value> inputs;
  inputs.insert(entry.get());
  Operation* const reader = entry.getOwner();
  const auto can_join = [&](Value value) {
    Operation* op = value.getDefiningOp();
    return op != nullptr && op->getBlock() == reader->getBlock() &&
           !rewriter.IsPinned(value) && IsElementwise(op) &&
           llvm::all_of(op->getUsers(), [&](Operation* user) {
             user = op->getBlock()->findAncestorOpInBlock(*user);
             return user == reader || llvm::is_contained(ops, user);
           });
  };
  while (ops.size() < kMostOps) {
    const auto* next = llvm::find_if(inputs, can_join);
    if (next == inputs.end()) break;
    ops.insert(ops.begin(), next->getDefiningOp());
    inputs.erase(next);
    for (Value input : InputsOf(ops.front())) {
      if (!rewriter.FillValue(input)) inputs.insert(input);
    }
    if (inputs.size() == 1 && HasNoSlope(inputs.front()) &&
        KeepOrder(ops, inputs.front())) {
      found = {inputs.front(), ops};
    }
  }
  return found;
}

void PoolBefore(ir::PoolOp pool, mlir::OpOperand& entry,
                const Activation& activation, simplify::Rewriter& rewriter) {
  const llvm::ArrayRef<ir::Size> shape = ir::ShapeOf(pool);
  const auto shrink = [&](mlir::ValueRange values) {
    for (Value value : values)
      value.setType(ir::TypeOf(value).WithShape(shape));
  };
  Value result = entry.get();
  pool.replaceAllUsesWith(result);
  entry.set(activation.input);
  mlir::IRMapping pooled;
  pooled.map(activation.input, pool.getResult());
  for (Operation* op : activation.ops) {
    for (Value input : InputsOf(op)) {
      if (pooled.contains(input)) continue;
      shrink(rewriter.clone(*input.getDefiningOp(), pooled)->getResults());
    }
    rewriter.clone(*op, pooled)->walk([&](Operation* twin) {
      shrink(twin->getResults());
      for (mlir::Region& rule : twin->getRegions()) shrink(rule.getArguments());
    });
  }
  result.replaceAllUsesWith(pooled.lookup(result));
  for (Operation* op : llvm::reverse(activation.ops)) op->erase();
}

struct PoolFirstPass : NamedPass<PoolFirstPass> {
  static constexpr char kName[] = "lithe-pool-first";
  static constexpr char kSummary[] = "Takes max pools before their activations";

  void runOnOperation() override {
    simplify::Rewriter rewriter(getOperation());
    llvm::SmallVector<ir::PoolOp> pools;
    getOperation().walk([&](ir::PoolOp pool) { pools.push_back(pool); });
    for (ir::PoolOp pool : pools) {
      if (pool.getKind() != ir::PoolKind::kMax || rewriter.IsPinned(pool) ||
          !HasNoEmptyWindow(pool) ||
          ir::ShapeOf(pool) == ir::ShapeOf(pool.getInput())) {
        continue;
      }
      rewriter.setInsertionPointAfter(pool);
      mlir::OpOperand& entry = EntryOf(pool, rewriter);
      const Activation activation = ActivationBefore(entry, rewriter);
      if (!activation.ops.empty())
        PoolBefore(pool, entry, activation, rewriter);
    }
  }
};

}  // namespace

std::unique_ptr<mlir::Pass> CreatePoolFirstPass() {
  return std::make_unique<PoolFirstPass>();
}

}  // namespace lithe
