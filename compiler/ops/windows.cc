// Convolution and pooling.

#include "compiler/formulas/windows.h"

#include "compiler/masks/rules.h"
#include "compiler/ops/operands.h"
#include "compiler/ops/rows.h"
#include "lithe/nn_ops.h"

namespace lithe {
namespace {

using formulas::Window;
using internal::Describe;
using internal::Elements;
using internal::kMapOrPad;
using internal::Named;
using internal::OpContext;
using internal::RaggedAxis;
using internal::RowSizes;
using internal::Term;
using ir::Shape;
using ir::ShapeOf;
using ir::Size;
using llvm::ArrayRef;
using mlir::Value;

// Keeps spans far from overflow, and the lowered IR, which has an op for each
// position in the window, of a size that compiles.
constexpr int64_t kLargestStep = int64_t{1} << 30;
constexpr int64_t kMostTaps = 4096;

// What the user asked for. `sizes` has one entry for each space axis; the other
// lists may be empty.
struct Request {
  ArrayRef<int64_t> sizes;
  ArrayRef<int64_t> strides;
  ArrayRef<int64_t> dilations;
  Padding padding;
  const ExplicitPadding& explicit_padding;
  // Whether every window must hold a real element.
  bool is_pool;
};

bool RequireSteps(OpContext& op, const char* what, ArrayRef<int64_t> steps,
                  size_t axes) {
  if (!steps.empty() && steps.size() != axes) {
    op.Fail(std::string("needs one ") + what + " for each of " +
            std::to_string(axes) + " space axes, but has " +
            std::to_string(steps.size()));
  }
  for (int64_t step : steps) {
    if (step >= 1 && step <= kLargestStep) continue;
    op.Fail(std::string("a ") + what + " must be from 1 to " +
            std::to_string(kLargestStep) + ", but is " + std::to_string(step));
  }
  return op.ok();
}

bool RequirePadding(OpContext& op, const Request& request) {
  const ExplicitPadding& pairs = request.explicit_padding;
  if (pairs.empty()) return true;
  if (request.padding != Padding::kValid) {
    return op.Fail(
        "explicit_padding goes with Padding::kValid; give one or the other");
  }
  if (pairs.size() != request.sizes.size()) {
    return op.Fail("explicit_padding needs {before, after} for each of " +
                   std::to_string(request.sizes.size()) +
                   " space axes, but has " + std::to_string(pairs.size()));
  }
  for (auto [pair, size] : llvm::zip(pairs, request.sizes)) {
    const int64_t most = request.is_pool ? size - 1 : kLargestStep;
    for (int64_t side : {pair.first, pair.second}) {
      if (side >= 0 && side <= most) continue;
      return op.Fail(
          "explicit_padding must be from 0 to " + std::to_string(most) +
          (request.is_pool ? ", so that no window is all padding" : "") +
          ", but is " + std::to_string(side));
    }
  }
  return true;
}

bool RequireWindows(OpContext& op, const Named& x, const Request& request) {
  if (!op.ok()) return false;
  const size_t count = request.sizes.size();
  if (count == 0 || x.value.shape().size() != count + 2) {
    return op.Fail(
        "needs [batch, space..., channels] with a space axis for "
        "each of the window's " +
        std::to_string(count) + ", but " + Describe(x));
  }
  if (x.value.is_ragged() && (count > 1 || x.value.flat_axis() != 1)) {
    return op.Fail("only [batch, ragged, channels] may be ragged, but " +
                   Describe(x) + "; " + kMapOrPad);
  }
  if (!RequireSteps(op, "window size", request.sizes, count) ||
      !RequireSteps(op, "stride", request.strides, count) ||
      !RequireSteps(op, "dilation", request.dilations, count) ||
      !RequirePadding(op, request)) {
    return false;
  }
  int64_t taps = 1;
  for (int64_t size : request.sizes) {
    if ((taps *= size) <= kMostTaps) continue;
    return op.Fail("a window may hold at most " + std::to_string(kMostTaps) +
                   " positions; for a whole axis, use a reduction");
  }
  return true;
}

Window WindowOn(size_t axis, const Request& request) {
  Window window{request.sizes[axis],
                request.strides.empty() ? 1 : request.strides[axis],
                request.dilations.empty() ? 1 : request.dilations[axis]};
  const int64_t lost = window.span() - 1;
  if (!request.explicit_padding.empty()) {
    std::tie(window.before, window.after) = request.explicit_padding[axis];
  } else if (request.padding == Padding::kCausal) {
    window.before = lost;
  } else if (request.padding == Padding::kSame) {
    window.same =
        llvm::any_of(request.strides, [](int64_t step) { return step > 1; });
    window.before = window.same ? 0 : lost / 2;
    window.after = window.same ? 0 : lost - window.before;
  }
  return window;
}

// The windows over one operand, in the terms of composite_ops.td.
class Windows {
 public:
  // Does nothing but fail the trace if the request is bad.
  Windows(OpContext& op, const Named& x, const Request& request)
      : op_(op), input_(x.value.values) {
    if (!RequireWindows(op, x, request)) return;
    for (size_t axis = 0; axis < request.sizes.size(); ++axis) {
      axes_.push_back(WindowOn(axis, request));
    }
    if (x.value.is_ragged()) {
      CountRagged(x.value.ragged[0], request.is_pool);
    } else {
      CountDense(x, request.is_pool);
    }
  }

  // The operand's flat values, checked to be large enough.
  Value input() const { return input_; }

  // An op, from its own arguments before and after those that all share.
  template <typename Op, typename First, typename Second, typename... Last>
  Expr Emit(const Size& channels, First first, Second second, Last... last) {
    llvm::SmallVector<int64_t> sizes, strides, dilations, padding;
    for (const Window& window : axes_) {
      sizes.push_back(window.size);
      strides.push_back(window.stride);
      dilations.push_back(window.dilation);
      padding.append({window.before, window.after});
    }
    const Value result = Op::create(
        op_.emit(),
        ir::TypeOf(input_).WithShape(internal::Join(places_, channels)), first,
        second, splits_, sizes, strides, dilations, padding, axes_[0].same,
        last...);
    return op_.Result({result, rows_});
  }

 private:
  void CountRagged(const RaggedAxis& rows, bool is_pool) {
    const Window& window = axes_[0];
    rows_ = {rows};
    if (window.stride != 1 || window.shortest() != 1) {
      const Term lengths = RowSizes(op_.emit(), rows.splits);
      Term outputs = window.Outputs(lengths);
      if (is_pool && window.shortest() < 1) {
        outputs = Where(lengths > 0, outputs, 0);
      }
      rows_[0] = MakeRaggedAxis(op_, rows.outer, outputs);
    }
    splits_ = {rows.splits, rows_[0].splits};
    places_ = {rows_[0].total};
  }

  void CountDense(const Named& x, bool is_pool) {
    const Shape dims = x.value.shape();
    places_ = {dims[0]};
    for (auto [i, window] : llvm::enumerate(axes_)) {
      const Size& length = dims[i + 1];
      places_.push_back(window.Outputs(length));
      const std::string axis = "axis " + std::to_string(i + 1);
      if (window.shortest() > 1) {
        input_ = op_.CheckSizes(
            input_, length, ir::Predicate::kGe, window.shortest(),
            std::string("the window spans {s1} steps") +
                (window.shortest() < window.span() ? " beyond its padding"
                                                   : "") +
                ", but " + axis + " has only {s0}: " + Describe(x) +
                "; use a smaller window, longer input or Padding::kSame");
      } else if (is_pool && window.shortest() < 1) {
        input_ = op_.CheckSizes(input_, length, ir::Predicate::kGe, 1,
                                "a window would be all padding, as " + axis +
                                    " is empty: " + Describe(x));
      }
    }
  }

  OpContext& op_;
  Value input_;
  llvm::SmallVector<Window> axes_;
  llvm::SmallVector<Value, 2> splits_;
  llvm::SmallVector<RaggedAxis, 1> rows_;
  Shape places_;  // The dims of the result, but for its channels.
};

Expr Pool(const char* name, ir::PoolKind kind, const Operand& x,
          const PoolOptions& options) {
  OpContext op(name, x.location());
  if (masked::IsPadded(x)) {
    return masked::Pool(kind == ir::PoolKind::kMax, x, options);
  }
  Windows windows(op, GetOperand(op, x, "x", Elements::kFloats),
                  {options.window,
                   options.strides.empty() ? options.window : options.strides,
                   {},
                   options.padding,
                   options.explicit_padding,
                   /*is_pool=*/true});
  if (!op.ok()) return {};
  return windows.Emit<ir::PoolOp>(ShapeOf(windows.input()).back(), kind,
                                  windows.input());
}

}  // namespace

Expr Conv(const Operand& x, const Operand& kernel, const ConvOptions& options) {
  OpContext op("Conv", x.location());
  if (masked::IsPadded(x)) return masked::Conv(x, kernel, options);
  auto operands =
      GetOperands(op, {{"x", &x}, {"kernel", &kernel}}, Elements::kFloats);
  if (!op.ok()) return {};
  Shape dims = operands[1].value.shape();
  bool fits = dims.size() >= 3 && !operands[1].value.is_ragged();
  llvm::SmallVector<int64_t> sizes;
  for (size_t axis = 0; fits && axis + 2 < dims.size(); ++axis) {
    fits = dims[axis].IsStatic();
    sizes.push_back(dims[axis].constant());
  }
  if (!fits) {
    return op.Fail(
        "needs a dense [window..., channels, filters] with a static "
        "window, but " +
        Describe(operands[1]));
  }
  const int64_t groups = options.groups;
  if (!RequireSteps(op, "number of groups", groups, 1)) return {};
  Windows windows(op, operands[0],
                  {sizes, options.strides, options.dilations, options.padding,
                   options.explicit_padding, /*is_pool=*/false});
  if (!op.ok()) return {};

  const std::string both = Describe(operands[0], operands[1]);
  const std::string runs = std::to_string(groups) + " groups";
  const Value input =
      op.MatchDim(windows.input(), ShapeOf(windows.input()).size() - 1,
                  dims[sizes.size()] * groups,
                  "x has {s0} channels and the kernel {s1}" +
                      (groups == 1 ? "" : " in its " + runs) + ": " + both);
  const Size& filters = dims.back();
  const Value weights =
      op.CheckSizes(operands[1].value.values, filters, ir::Predicate::kEq,
                    Size::FloorDiv(filters, groups) * groups,
                    "{s0} filters do not divide among " + runs + ": " + both);
  if (!op.ok()) return {};
  return windows.Emit<ir::ConvOp>(filters, input, weights, groups);
}

Expr MaxPool(const Operand& x, const PoolOptions& options) {
  return Pool("MaxPool", ir::PoolKind::kMax, x, options);
}

Expr AveragePool(const Operand& x, const PoolOptions& options) {
  return Pool("AveragePool", ir::PoolKind::kAverage, x, options);
}

}  // namespace lithe
