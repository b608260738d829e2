// Convolution and pooling.

#include <cmath>

#include "compiler/masks/rules.h"
#include "compiler/ops/rows.h"
#include "compiler/ops/spaces.h"
#include "compiler/ops/window_options.h"
#include "compiler/tracer/precision.h"
#include "lithe/image_ops.h"

namespace lithe {
namespace {

using formulas::Window;
using internal::Bare;
using internal::Describe;
using internal::Elements;
using internal::Named;
using internal::OpContext;
using internal::RaggedAxis;
using internal::RowSizes;
using internal::Term;
using ir::Shape;
using ir::ShapeOf;
using ir::Size;
using llvm::ArrayRef;
using masked::Sliding;
using mlir::Value;

// The windows over one operand.
class Windows {
 public:
  Windows(OpContext& op, const Named& x, const Sliding& sliding)
      : op_(op), input_(x.value.values), axes_(sliding.windows) {
    if (x.value.is_ragged()) {
      input_rows_ = x.value.ragged;
      CountRagged(x.value.ragged[0], sliding.is_pool);
    } else {
      CountDense(x, sliding.is_pool);
    }
  }

  // The operand's flat values, checked to be large enough.
  Value input() const { return input_; }

  // Makes the padding part of the input, but for `kept` at the end of each
  // axis.
  void PadInput(PadMode mode, ArrayRef<int64_t> kept) {
    if (!op_.ok()) return;
    std::vector<Window> made = axes_;
    for (auto [window, part, rest] : llvm::zip_equal(axes_, made, kept)) {
      part.after -= rest;
      window = {window.size, window.stride, window.dilation, 0, rest};
    }
    Expr x = op_.Result({input_, input_rows_});
    if (x.is_ragged()) {
      x = PadRows(
          op_, x, [&](const Expr& n) { return masked::SidesOf(made[0], n); },
          mode);
    } else {
      std::vector<std::pair<SizeExpr, SizeExpr>> sides(x.rank());
      for (auto [i, window] : llvm::enumerate(made)) {
        const Size length = ShapeOf(input_)[i + 1];
        const Size before = window.PaddingBefore(length);
        sides[i + 1] = {op_.ResultSize(before),
                        op_.ResultSize(window.TotalPadding(length) - before)};
      }
      x = Pad(x, sides, mode);
    }
    const internal::Traced padded = op_.Get(x);
    input_ = padded.values;
    if (padded.is_ragged()) splits_[0] = padded.ragged[0].splits;
  }

  // An op, from its own arguments before and after those that all share.
  template <typename Op, typename First, typename Second, typename... Last>
  Op Emit(const Size& channels, First first, Second second, Last... last) {
    const internal::WindowAttributes all(axes_);
    return Op::create(
        op_.emit(),
        ir::TypeOf(input_).WithShape(internal::Join(places_, channels)), first,
        second, splits_, all.sizes, all.strides, all.dilations, all.padding,
        all.same, last...);
  }

  ir::PoolOp EmitPool(ir::PoolKind kind) {
    return Emit<ir::PoolOp>(ShapeOf(input_).back(), kind, input_);
  }

  Expr Result(Value values) { return op_.Result({values, rows_}); }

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
  std::vector<Window> axes_;
  llvm::SmallVector<Value, 2> splits_;
  llvm::SmallVector<RaggedAxis, 1> input_rows_, rows_;
  Shape places_;  // The dims of the result, but for its channels.
};

Sliding GetPoolWindows(OpContext& op, const Named& x, bool max,
                       const PoolOptions& options) {
  if (!op.ok()) return {};
  const int64_t divisor = options.divisor_override;
  if (max && (options.count_include_pad || divisor != 0)) {
    return op.Fail(
        "count_include_pad and divisor_override are for AveragePool");
  }
  if (!max &&
      llvm::any_of(options.dilations, [](int64_t step) { return step != 1; })) {
    return op.Fail("dilations are for MaxPool");
  }
  return GetWindows(
      op, x,
      {options.window.For(x.value.rank() - 2),
       options.strides.empty() ? options.window : options.strides,
       options.dilations, options.padding, options.explicit_padding,
       /*is_pool=*/true, options.ceil_mode});
}

// The same windows, with no padding.
PoolOptions Unpadded(const PoolOptions& options) {
  return {.window = options.window,
          .strides = options.strides,
          .dilations = options.dilations};
}

}  // namespace

Expr Conv(const Operand& x, const Operand& kernel, const ConvOptions& options) {
  OpContext op("Conv", x.location());
  const bool is_masked = masked::IsPadded(x);
  const Operand bare = Bare(x), bare_kernel = is_masked ? Bare(kernel) : kernel;
  auto operands = GetOperands(op, {{"x", &bare}, {"kernel", &bare_kernel}},
                              Elements::kFloats);
  if (!op.ok()) return {};
  const auto sizes = WindowOfKernel(op, operands[1], "channels, filters");
  const int64_t groups = options.groups;
  GetSteps(op, "number of groups", groups, 1);
  Sliding sliding = GetWindows(op, operands[0],
                               {sizes, options.strides, options.dilations,
                                options.padding, options.explicit_padding});
  if (!op.ok()) return {};
  sliding.mode = options.padding_mode;
  if (is_masked) {
    return SlideOver(*x.expr(), sliding, 0,
                     [&](const Expr& values, auto&, auto&) {
                       return Conv(values, FillPadding(kernel.ToExpr()),
                                   {.strides = options.strides,
                                    .dilations = options.dilations,
                                    .groups = groups});
                     });
  }
  Windows windows(op, operands[0], sliding);
  if (sliding.mode != PadMode::kZeros) {
    windows.PadInput(sliding.mode, sliding.overhangs);
  }
  const Shape dims = operands[1].value.shape();
  const auto [input, weights] =
      MatchKernel(op, windows.input(), operands, dims[sizes.size()] * groups,
                  groups, "filters");
  if (!op.ok()) return {};
  const internal::UserProducts products(op);
  return windows.Result(
      windows.Emit<ir::ConvOp>(dims.back(), input, weights, groups));
}

Expr MaxPool(const Operand& x, const PoolOptions& options) {
  OpContext op("MaxPool", x.location());
  const Named input = GetOperand(op, Bare(x), "x", Elements::kFloats);
  const Sliding sliding = GetPoolWindows(op, input, /*max=*/true, options);
  if (!op.ok()) return {};
  if (masked::IsPadded(x)) {
    return SlideOver(*x.expr(), sliding, -HUGE_VAL,
                     [&](const Expr& values, auto&, auto&) {
                       return MaxPool(values, Unpadded(options));
                     });
  }
  Windows windows(op, input, sliding);
  if (!op.ok()) return {};
  return windows.Result(windows.EmitPool(ir::PoolKind::kMax));
}

Expr AveragePool(const Operand& x, const PoolOptions& options) {
  OpContext op("AveragePool", x.location());
  if (internal::HasBFloat16({x})) {
    return internal::RoundedFor({x}, AveragePool(internal::Wide(x), options));
  }
  const Named input = GetOperand(op, Bare(x), "x", Elements::kFloats);
  const Sliding sliding = GetPoolWindows(op, input, /*max=*/false, options);
  if (!op.ok()) return {};
  const bool overrides = options.divisor_override.value() != 0;
  // From the mean of a whole window to its sum over the divisor.
  double factor =
      1 / static_cast<double>(overrides ? options.divisor_override.value() : 1);
  for (const Window& window : sliding.windows) {
    factor *= static_cast<double>(window.size);
  }
  if (masked::IsPadded(x)) {
    auto slide = [&](const Expr& values, const Expr& real, const Expr& padded) {
      const Expr mean = AveragePool(values, Unpadded(options));
      if (overrides) return mean * factor;
      const Expr counted =
          options.count_include_pad ? BroadcastLike(padded, real) : real;
      const Expr share =
          AveragePool(Cast(counted, values.dtype()), Unpadded(options));
      return mean / Select(share > 0, share, 1);
    };
    return SlideOver(*x.expr(), sliding, 0, slide);
  }
  Windows windows(op, input, sliding);
  if (overrides) {
    windows.PadInput(PadMode::kZeros,
                     std::vector<int64_t>(sliding.windows.size()));
  } else if (options.count_include_pad) {
    windows.PadInput(PadMode::kZeros, sliding.overhangs);
  }
  if (!op.ok()) return {};
  const Expr means = windows.Result(windows.EmitPool(ir::PoolKind::kAverage));
  return overrides ? means * factor : means;
}

Expr MaxPoolIndices(const Operand& x, const PoolOptions& options) {
  if (internal::HasBFloat16({x}))
    return MaxPoolIndices(internal::Wide(x), options);
  OpContext op("MaxPoolIndices", x.location());
  const Named input = GetOperand(op, Bare(x), "x", Elements::kFloats);
  const Sliding sliding = GetPoolWindows(op, input, /*max=*/true, options);
  const Value places = op.Get(BroadcastLike(NumberPlaces(op, x), x)).values;
  if (!op.ok()) return {};
  Windows windows(op, input, sliding);
  if (!op.ok()) return {};
  ir::Emitter& emit = op.emit();
  ir::PoolOp pool = windows.EmitPool(ir::PoolKind::kMax);
  const formulas::Taps taps(emit, pool, pool);
  const auto values = taps.Take(windows.input(), -HUGE_VAL);
  // Numbered from 1, so that the padding is 0.
  const auto numbers = taps.Take(Term(emit, places) + 1);
  Term best(emit, values[0]), found(emit, numbers[0]);
  for (size_t i = 1; i < values.size(); ++i) {
    const Term value(emit, values[i]);
    const Term wins = found.Equals(0) | (value > best) | value.Differs(value);
    best = Where(wins, value, best);
    found = Where(wins, {emit, numbers[i]}, found);
  }
  return op.Result(Value(found - 1));
}

}  // namespace lithe
