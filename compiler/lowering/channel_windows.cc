#include "compiler/lowering/channel_windows.h"

#include "compiler/formulas/windows.h"
#include "dialects/kernel/ops.h"
#include "llvm/ADT/TypeSwitch.h"
#include "runtime/routines/optional.h"

namespace lithe::lowering {
namespace {

using internal::Join;
using internal::Term;
using internal::ValueList;
using ir::ShapeOf;
using ir::Size;
using ir::TypeOf;
using mlir::Value;

// Emits calls of routines, on the windows of one op.
class Routines {
 public:
  template <typename Op>
  Routines(ir::Emitter& emit, Op op)
      : emit_(emit), splits_(op.getSplits()), geometry_({op.getSame()}) {
    core::routines::LinkChannels();
    for (auto [i, size] : llvm::enumerate(op.getWindow())) {
      geometry_.append({size, op.getStrides()[i], op.getDilations()[i],
                        op.getPadding()[2 * i]});
      taps_ *= size;
    }
  }

  int64_t taps() const { return taps_; }

  mlir::ResultRange Call(llvm::StringRef name, mlir::TypeRange types,
                         ValueList operands) const {
    operands.append(splits_);
    return kernel::ChannelWindowsOp::create(emit_, types, name, operands,
                                            geometry_)
        .getResults();
  }

  // Elementwise work on the result of a product runs while that is in cache.
  Value Product(llvm::StringRef name, ir::TensorType type, Value lhs,
                Value rhs) const {
    const ir::Shape dims = {ir::Product(type.getShape().drop_back()),
                            type.getShape().back(), taps_};
    const llvm::ArrayRef<Size> no_layout;
    return kernel::ProductOp::create(
        emit_, type, lhs, rhs, splits_, dims, no_layout, no_layout, no_layout,
        /*packed=*/false, emit_.getStringAttr(name),
        ir::SizesAttr::get(emit_.getContext(),
                           ir::Shape(geometry_.begin(), geometry_.end())));
  }

 private:
  ir::Emitter& emit_;
  ValueList splits_;
  llvm::SmallVector<int64_t> geometry_;
  int64_t taps_ = 1;
};

// With several filters for each channel, the input has a copy for each.
class Depthwise {
 public:
  template <typename Op>
  static bool Is(Op op) {
    return op.getGroups() > 1 && ShapeOf(op.getKernel()).end()[-2] == 1;
  }

  template <typename Op>
  Depthwise(ir::Emitter& emit, Op op)
      : routines_(emit, op),
        input_(emit, op.getInput()),
        kernel_(op.getKernel()),
        one_copy_(Join(input_.shape(), {1})),
        copies_(Join(input_.shape(), {Size::FloorDiv(ShapeOf(kernel_).back(),
                                                     op.getGroups())})),
        repeated_(copies_ == one_copy_ ? input_ : Repeat()) {}

  Value Output(ir::TensorType type) const {
    return routines_.Product("depthwise_conv", type, repeated_, kernel_);
  }

  ValueList Cotangents(Value g) const {
    Term of_input(input_.emit(),
                  routines_.Product("depthwise_input_grad", repeated_.type(), g,
                                    kernel_));
    if (copies_ != one_copy_) {
      of_input =
          of_input.Reshape(copies_).SumTo(one_copy_).Reshape(input_.shape());
    }
    return {of_input, routines_.Call("depthwise_kernel_grad", kernel_.getType(),
                                     {repeated_, g})[0]};
  }

 private:
  Term Repeat() const {
    ir::Emitter& emit = input_.emit();
    return Term(emit, emit.Broadcast(input_.Reshape(one_copy_), copies_))
        .Reshape(Join(input_.shape().drop_back(), {ShapeOf(kernel_).back()}));
  }

  Routines routines_;
  Term input_;
  Value kernel_;
  ir::Shape one_copy_;
  ir::Shape copies_;
  Term repeated_;
};

// `sums`, each divided by the number of real elements in its window.
template <typename Op>
Term Shares(const Term& sums, Op op, const Routines& routines) {
  ir::Emitter& emit = sums.emit();
  if (!formulas::Taps(emit, op, sums).HasPadding()) {
    return sums / routines.taps();
  }
  // All images and channels have the same counts.
  auto one_of = [&](ir::TensorType type) {
    type = type.WithDim(type.Rank() - 1, 1);
    return op.getSplits().empty() ? type.WithDim(0, 1) : type;
  };
  const Value ones = emit.Fill(one_of(TypeOf(op.getInput())), 1);
  return sums / routines.Call("window_sum", one_of(sums.type()), {ones})[0];
}

mlir::ResultRange MaximaAndChoices(const Routines& routines, Value input,
                                   mlir::Type type) {
  return routines.Call("max_pool_choices", {type, type}, {input});
}

ValueList Expand(ir::Emitter& emit, ir::PoolOp op) {
  const Routines routines(emit, op);
  const Value input = op.getInput();
  const mlir::Type type = op.getType();
  if (op.getKind() == ir::PoolKind::kAverage) {
    const Term sums(emit, routines.Call("window_sum", type, {input})[0]);
    return {Shares(sums, op, routines)};
  }
  // The gradient's own call then merges with this one, and needs no input.
  if (llvm::any_of(input.getUsers(), llvm::IsaPred<ir::PoolGradOp>)) {
    return {MaximaAndChoices(routines, input, type)[0]};
  }
  return {routines.Call("max_pool", type, {input})[0]};
}

ValueList Expand(ir::Emitter& emit, ir::PoolGradOp op) {
  const Routines routines(emit, op);
  const Term g(emit, op.getCotangent());
  const ir::TensorType type = TypeOf(op.getInput());
  if (op.getKind() == ir::PoolKind::kAverage) {
    return {
        routines.Call("window_sum_grad", type, {Shares(g, op, routines)})[0]};
  }
  const Value choices = MaximaAndChoices(routines, op.getInput(), g.type())[1];
  return {routines.Product("max_pool_grad", type, g, choices)};
}

}  // namespace

bool LowerChannelWindows(mlir::Operation* op) {
  ir::Emitter emit(op);
  const ValueList results =
      llvm::TypeSwitch<mlir::Operation*, ValueList>(op)
          .Case<ir::PoolOp, ir::PoolGradOp>(
              [&](auto pool) { return Expand(emit, pool); })
          .Case([&](ir::ConvOp conv) -> ValueList {
            if (!Depthwise::Is(conv)) return {};
            return {Depthwise(emit, conv).Output(conv.getType())};
          })
          .Case([&](ir::ConvGradOp conv) -> ValueList {
            if (!Depthwise::Is(conv)) return {};
            return Depthwise(emit, conv).Cotangents(conv.getCotangent());
          })
          .Default(ValueList());
  if (results.empty()) return false;
  op->replaceAllUsesWith(results);
  op->erase();
  return true;
}

}  // namespace lithe::lowering
