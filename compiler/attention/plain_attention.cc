#include "compiler/attention/plain_attention.h"

#include <cmath>

#include "compiler/attention/folder.h"
#include "compiler/attention/softmax_pattern.h"
#include "dialects/lithe/properties.h"
#include "dialects/lithe/queries.h"
#include "dialects/lithe/verify.h"

namespace lithe::attention {
namespace {

using ir::BinaryKind;
using ir::ShapeOf;
using ir::Size;
using mlir::Operation;
using mlir::Value;
using ValueSet = llvm::DenseSet<Value>;

constexpr size_t kMostValuesSearched = 160;
// With fewer keys than this, or than a wide head has columns, the weights are
// too small to matter.
constexpr int64_t kFewKeys = 8;
constexpr int64_t kWideHead = 256;

bool KeepsElementsApart(Operation* op) {
  return OnlyMoves(op) || ir::Is<ir::Elementwise>(op) ||
         mlir::isa_and_present<ir::StopGradientOp, ir::CustomGradientOp>(op);
}

// The products whose elements reach `weights` through an exponential.
llvm::SetVector<Operation*> ProductsBehind(Value weights) {
  llvm::SetVector<Operation*> products;
  // Each with whether the exponential comes after it.
  llvm::SetVector<std::pair<Value, unsigned>> found;
  found.insert({weights, 0});
  for (size_t i = 0; i < std::min(found.size(), kMostValuesSearched); ++i) {
    auto [value, is_logit] = found[i];
    Operation* op = value.getDefiningOp();
    if (is_logit != 0 && mlir::isa_and_present<ir::MatmulOp>(op)) {
      products.insert(op);
    }
    if (!KeepsElementsApart(op)) continue;
    auto unary = mlir::dyn_cast<ir::UnaryOp>(op);
    if (unary && unary.getKind() == ir::UnaryKind::kExp) is_logit = 1;
    for (Value operand : op->getOperands()) found.insert({operand, is_logit});
  }
  return products;
}

// All that is computed from `first`, if it all ends in `last`.
std::optional<ValueSet> ValuesBetween(ir::MatmulOp first, ir::MatmulOp last) {
  ValueSet values = {first};
  for (llvm::SmallVector<Value> work = {first}; !work.empty();) {
    for (Operation* user : work.pop_back_val().getUsers()) {
      if (user == last) continue;
      if (mlir::isa<ir::YieldOp>(user)) {
        user = user->getParentOp();
        if (!mlir::isa<ir::CustomGradientOp>(user)) return std::nullopt;
      }
      if (!KeepsElementsApart(user) && !mlir::isa<ir::ReduceOp>(user)) {
        return std::nullopt;
      }
      llvm::SmallVector<Value> made(user->getResults());
      for (mlir::Region& rule : user->getRegions()) {
        llvm::append_range(made, rule.getArguments());
      }
      for (Value value : made) {
        if (values.insert(value).second) work.push_back(value);
      }
    }
  }
  return values;
}

Seen Transposed(Seen x) {
  std::swap(x.axes.end()[-1], x.axes.end()[-2]);
  return x;
}

ir::Shape WeightDims(Value weights, bool is_transposed) {
  ir::Shape dims(ShapeOf(weights));
  if (is_transposed) std::swap(dims.end()[-1], dims.end()[-2]);
  return dims;
}

// One attempt, from the product of queries and keys to that with the values.
class Pattern {
 public:
  // The weights are the right operand of `last` if `is_transposed`.
  Pattern(ir::MatmulOp first, ir::MatmulOp last, bool is_transposed,
          const ValueSet& between)
      : first_(first),
        last_(last),
        is_transposed_(is_transposed),
        between_(between),
        frame_(WeightDims(last->getOperand(is_transposed), is_transposed)),
        change_(frame_, last.getLoc(), last.getType().getElement()),
        reweight_(frame_, last.getLoc(), last.getType().getElement()) {}

  bool Match() {
    if (!IsWorthIt() || between_.contains(values())) return false;
    frame_.AllowParts(&between_, frame_.order().back());
    Seen weights = {last_->getOperand(is_transposed_), {}};
    for (int axis : frame_.order()) {
      weights.axes.push_back({frame_.Parts(axis), std::nullopt});
    }
    if (is_transposed_) weights = Transposed(weights);
    if (!FindSoftmax(weights)) return false;

    reweight_.SetDependents(&between_, [&](const Seen& x) {
      return frame_.Same(x, normalized_) ? Value(reweight_.input()) : Value();
    });
    reweight_.draft().SetOutputs(Value(reweight_.Fold(weights)));
    change_.SetDependents(&between_, [&](const Seen& x) { return Scaled(x); });
    change_.draft().SetOutputs(Value(change_.Fold(softmax_->logits)));
    return reweight_.ok() && change_.ok() && product_ && FindFactors();
  }

  void Replace() {
    ir::Emitter emit(last_);
    const auto [batch, head, query] = Order();
    const int key = frame_.order().back();
    auto with = [&, &batch = batch](int a, int b, int c) {
      Axes order = batch;
      order.append({a, b, c});
      return order;
    };
    auto steps = [&, head = head](const Seen& x, int step, int column) {
      const Axes order = with(step, head, column);
      return emit.Broadcast(frame_.Place(emit, x, order), frame_.DimsOf(order));
    };
    const int column =
        frame_.Add(ShapeOf(last_).end()[is_transposed_ ? -2 : -1]);
    Seen value = {values(), {}};
    for (int axis : frame_.order().drop_back(2)) {
      value.axes.push_back({frame_.Parts(axis), std::nullopt});
    }
    value.axes.append({{{key}, {}}, {{column}, {}}});
    if (is_transposed_) value = Transposed(value);

    const Value q = steps(queries_, query, width_);
    const Value k = steps(keys_, key, width_);
    const Value v = steps(value, key, column);
    internal::ValueList extras =
        change_.PlaceSides(emit, with(head, query, key));
    extras.append(reweight_.PlaceSides(emit, with(head, query, key)));
    auto program = [](Folder& folder) {
      return folder.draft().outputs()[0] == folder.input()
                 ? mlir::ArrayAttr()
                 : folder.draft().Encode();
    };
    const Value attended = ir::AttentionOp::create(
        emit,
        last_.getType().WithShape(frame_.DimsOf(with(query, head, column))), q,
        k, v, /*bias=*/nullptr, /*allowed=*/nullptr, /*seed=*/nullptr,
        /*splits=*/mlir::ValueRange(), extras, llvm::APFloat(scale_),
        ir::Causal::kNone, /*dropout=*/llvm::APFloat(0.0), /*behind=*/nullptr,
        /*ahead=*/nullptr, program(change_), program(reweight_),
        softmax_->nan_if_blind, first_.getRounds(), last_.getRounds());
    const int axis = static_cast<int>(batch.size());
    const Value result =
        emit.Reshape(internal::MoveAxes(emit, attended, axis, 1, axis + 1),
                     WeightDims(last_, is_transposed_));
    last_.replaceAllUsesWith(is_transposed_ ? emit.TransposeMatrices(result)
                                            : result);
  }

  const Frame& frame() const { return frame_; }

 private:
  Value values() { return last_->getOperand(is_transposed_ ? 0 : 1); }

  bool IsWorthIt() {
    const Size keys = frame_.DimsOf(frame_.order()).back();
    const Size width = ShapeOf(first_.getLhs()).back();
    if (first_->getBlock() != last_->getBlock() ||
        first_.getType().getElement() != last_.getType().getElement()) {
      return false;
    }
    if (!keys.IsStatic()) return true;
    return keys.constant() >= kFewKeys &&
           !(width.IsStatic() && width.constant() > kWideHead &&
             width.constant() > keys.constant());
  }

  // Goes back through steps that are linear in the weights.
  bool FindSoftmax(const Seen& weights) {
    normalized_ = frame_.Trace(weights);
    if ((softmax_ = MatchSoftmax(frame_, normalized_))) return true;
    Operation* op = ProducerOf(normalized_.value);
    if (op == nullptr) return false;
    const auto dependent = llvm::filter_to_vector(
        op->getOperands(), [&](Value it) { return between_.contains(it); });
    if (dependent.size() != 1) return false;
    const Value input = dependent[0];
    auto select = mlir::dyn_cast<ir::SelectOp>(op);
    const bool is_linear =
        ir::IsBinary(op, BinaryKind::kMul) ||
        (ir::IsBinary(op, BinaryKind::kDiv) && input == op->getOperand(0)) ||
        (select && input != select.getCondition() &&
         (FillOf(select.getOnTrue()) == 0 || FillOf(select.getOnFalse()) == 0));
    return is_linear && FindSoftmax(normalized_.With(input));
  }

  // What `x` is the first product times.
  std::optional<double> FactorOf(const Seen& x) {
    if (x.value == first_) {
      if (!product_) product_ = x;
      return frame_.Same(x, *product_) ? std::optional(1.0) : std::nullopt;
    }
    auto op = Producer<ir::BinaryOp>(x.value);
    const bool divides = ir::IsBinary(op, BinaryKind::kDiv);
    if (!between_.contains(x.value) ||
        (!divides && !ir::IsBinary(op, BinaryKind::kMul))) {
      return std::nullopt;
    }
    const int side = !divides && FillOf(op.getLhs()) ? 1 : 0;
    const double constant = FillOf(op->getOperand(1 - side)).value_or(0);
    // Queries are scaled first, so they must not overflow.
    if (!(std::abs(constant) > 1e-6 && std::abs(constant) < 1e6)) {
      return std::nullopt;
    }
    const auto inner = FactorOf(frame_.Trace(x.With(op->getOperand(side))));
    if (!inner) return std::nullopt;
    return divides ? *inner / constant : *inner * constant;
  }

  // The first multiple of the product that is met becomes the op's scale.
  Value Scaled(const Seen& x) {
    const std::optional<double> factor = FactorOf(x);
    if (!factor) return nullptr;
    if (scale_ == 0) scale_ = *factor;
    return *factor == scale_ ? change_.input()
                             : change_.input() * (*factor / scale_);
  }

  bool FindFactors() {
    width_ = frame_.Add(ShapeOf(first_.getLhs()).back());
    queries_ = product_->With(first_.getLhs());
    keys_ = product_->With(first_.getRhs());
    queries_.axes.end()[-1] = keys_.axes.end()[-2] = {{width_}, std::nullopt};
    const Axes key = frame_.FromEnd(-1);
    if (frame_.Spans(queries_, key)) std::swap(queries_, keys_);
    const auto [batch, head, query] = Order();
    return frame_.Spans(keys_, key) && !frame_.Spans(queries_, key) &&
           !frame_.Spans(keys_, query) && std::ssize(batch) + 3 < ir::kMaxRank;
  }

  struct Roles {
    Axes batch;
    int head;
    int query;
  };

  // The op's result has its heads inside its queries. So an axis that was never
  // there is better left to the batch.
  Roles Order() {
    Roles roles = {frame_.Parts(frame_.order().drop_back()), kNoAxis, kNoAxis};
    if (!frame_.FromEnd(-2).empty()) roles.query = roles.batch.pop_back_val();
    const bool was_moved =
        mlir::isa_and_present<ir::TransposeOp, ir::BroadcastOp>(
            ir::BeforeReshapes(values()).getDefiningOp());
    if (roles.batch.size() > (was_moved ? 0 : 1)) {
      roles.head = roles.batch.pop_back_val();
    }
    return roles;
  }

  ir::MatmulOp first_;
  ir::MatmulOp last_;
  const bool is_transposed_;
  const ValueSet& between_;
  Frame frame_;
  Folder change_;
  Folder reweight_;
  // The result of the softmax.
  Seen normalized_;
  std::optional<Softmax> softmax_;
  std::optional<Seen> product_;
  double scale_ = 0;
  int width_ = kNoAxis;
  Seen queries_;
  Seen keys_;
};

bool Raise(ir::MatmulOp matmul, llvm::SetVector<Operation*>& checks) {
  for (bool is_transposed : {false, true}) {
    for (Operation* op : ProductsBehind(matmul->getOperand(is_transposed))) {
      auto first = mlir::cast<ir::MatmulOp>(op);
      const std::optional<ValueSet> between = ValuesBetween(first, matmul);
      if (!between) continue;
      Pattern pattern(first, matmul, is_transposed, *between);
      if (!pattern.Match()) continue;
      pattern.Replace();
      checks.insert_range(pattern.frame().checks());
      return true;
    }
  }
  return false;
}

// Tries (exps @ values) / sums as (exps / sums) @ values.
bool RaiseWithLateDivision(ir::MatmulOp matmul,
                           llvm::SetVector<Operation*>& checks) {
  Operation* division = matmul->hasOneUse() ? *matmul->user_begin() : nullptr;
  if (!ir::IsBinary(division, BinaryKind::kDiv) ||
      division->getBlock() != matmul->getBlock()) {
    return false;
  }
  auto divisor = Producer<ir::BroadcastOp>(division->getOperand(1));
  if (!divisor || ShapeOf(divisor.getInput()).back() != 1) {
    return false;
  }
  ir::Emitter emit(division);
  const Value exps = matmul.getLhs(), values = matmul.getRhs();
  const Value weights =
      emit.Div(exps, emit.Broadcast(divisor.getInput(), ShapeOf(exps)));
  auto early = emit.Matmul(weights, values, matmul.getRounds())
                   .getDefiningOp<ir::MatmulOp>();
  // Meanwhile the two old ops must not count as users of the weights.
  const Value nothing = emit.FillLike(matmul, 0);
  matmul->setOperands({nothing, nothing});
  division->setOperand(1, nothing);
  division->replaceAllUsesWith(early);
  const bool raised = Raise(early, checks);
  early->replaceAllUsesWith(division);
  matmul->setOperands({exps, values});
  division->setOperand(1, divisor);
  early.erase();
  return raised;
}

}  // namespace

bool RaiseAttention(ir::MatmulOp matmul, llvm::SetVector<Operation*>& checks) {
  return Raise(matmul, checks) || (!ProductsBehind(matmul.getLhs()).empty() &&
                                   RaiseWithLateDivision(matmul, checks));
}

}  // namespace lithe::attention
