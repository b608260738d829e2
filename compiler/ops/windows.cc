// Convolution and pooling. Both take, for each position in the window, the
// *tap*: the input element at that position of every window. A convolution
// joins the taps into one product, and a pool folds them.

#include <cmath>

#include "compiler/masks/rules.h"
#include "compiler/ops/operands.h"
#include "compiler/ops/rows.h"
#include "lithe/nn_ops.h"

namespace lithe {
namespace {

using internal::AtLeast;
using internal::AtMost;
using internal::Describe;
using internal::Elements;
using internal::kMapOrPad;
using internal::Lift;
using internal::MultiplyLastAxis;
using internal::Named;
using internal::OpContext;
using internal::PadAxis;
using internal::Quotient;
using internal::RaggedAxis;
using internal::RowSizes;
using internal::RowStarts;
using internal::SliceAxis;
using internal::Term;
using internal::Traced;
using internal::ValueList;
using ir::Shape;
using ir::ShapeOf;
using ir::Size;
using llvm::ArrayRef;
using mlir::Value;

// Keeps spans far from overflow, and the IR, which has an op for each tap, of a
// size that compiles.
constexpr int64_t kLargestStep = int64_t{1} << 30;
constexpr int64_t kMostTaps = 4096;

// The window on one space axis. T is the Size of a uniform axis, or the Term of
// the lengths of ragged rows.
struct Window {
  int64_t size;
  int64_t stride;
  int64_t dilation;
  Padding padding;

  int64_t span() const { return (size - 1) * dilation + 1; }

  template <typename T>
  T Outputs(const T& length) const {
    int64_t lost = padding == Padding::kValid ? span() - 1 : 0;
    return Quotient(AtLeast(length + (stride - 1 - lost), 0), stride);
  }
  template <typename T>
  T TotalPadding(const T& length) const {
    if (padding == Padding::kValid) return Lift(0, length);
    if (padding == Padding::kCausal) return Lift(span() - 1, length);
    return AtLeast(Outputs(length) * stride - length + (span() - stride), 0);
  }
  template <typename T>
  T PaddingBefore(const T& length) const {
    T total = TotalPadding(length);
    return padding == Padding::kSame ? Quotient(total, 2) : total;
  }
};

class Windows {
 public:
  // `sizes` has one entry for each space axis; the others may be empty for
  // ones.
  static std::optional<Windows> Over(OpContext& op, const Named& x,
                                     ArrayRef<int64_t> sizes,
                                     ArrayRef<int64_t> strides,
                                     ArrayRef<int64_t> dilations,
                                     Padding padding);

  // The operand's flat values, checked to be large enough.
  Term values() const { return {*emit_, x_.values}; }
  // The taps of a value with the space axes of the operand, in row-major order.
  ValueList Taps(const Term& input, double padding) const {
    Value fill;
    if (padding != 0) fill = emit_->Fill(input.type().WithShape({}), padding);
    return x_.is_ragged() ? RaggedTaps(input, fill) : DenseTaps(input, fill);
  }
  Traced Result(Value values) const { return {values, output_rows_}; }

 private:
  Windows(ir::Emitter& emit, Traced x) : emit_(&emit), x_(std::move(x)) {}

  ValueList DenseTaps(Value input, Value fill) const;
  ValueList RaggedTaps(const Term& input, Value fill) const;

  ir::Emitter* emit_;
  Traced x_;
  llvm::SmallVector<Window> axes_;
  llvm::SmallVector<RaggedAxis, 1> output_rows_;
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

std::optional<Windows> Windows::Over(OpContext& op, const Named& x,
                                     ArrayRef<int64_t> sizes,
                                     ArrayRef<int64_t> strides,
                                     ArrayRef<int64_t> dilations,
                                     Padding padding) {
  if (!op.ok()) return std::nullopt;
  size_t count = sizes.size();
  Shape dims = x.value.shape();
  if (count == 0 || dims.size() != count + 2) {
    op.Fail(
        "needs [batch, space..., channels] with a space axis for "
        "each of the window's " +
        std::to_string(count) + ", but " + Describe(x));
    return std::nullopt;
  }
  if (x.value.is_ragged() && (count > 1 || x.value.flat_axis() != 1)) {
    op.Fail("only [batch, ragged, channels] may be ragged, but " + Describe(x) +
            "; " + kMapOrPad);
    return std::nullopt;
  }
  if (!RequireSteps(op, "window size", sizes, count) ||
      !RequireSteps(op, "stride", strides, count) ||
      !RequireSteps(op, "dilation", dilations, count)) {
    return std::nullopt;
  }

  Windows windows(op.emit(), x.value);
  int64_t taps = 1;
  for (size_t i = 0; i < count; ++i) {
    Window window{sizes[i], strides.empty() ? 1 : strides[i],
                  dilations.empty() ? 1 : dilations[i], padding};
    windows.axes_.push_back(window);
    taps *= window.size;
    if (taps > kMostTaps) {
      op.Fail("a window may hold at most " + std::to_string(kMostTaps) +
              " positions; for a whole axis, use a reduction");
      return std::nullopt;
    }
    if (x.value.is_ragged() || padding != Padding::kValid || window.size == 1) {
      continue;
    }
    windows.x_.values = op.CheckSizes(
        windows.x_.values, dims[i + 1], ir::Predicate::kGe, window.span(),
        "the window spans {s1} steps, but axis " + std::to_string(i + 1) +
            " has only {s0}: " + Describe(x) +
            "; use a smaller window, longer input or Padding::kSame");
  }
  if (!op.ok()) return std::nullopt;

  windows.output_rows_ = x.value.ragged;
  const Window& window = windows.axes_[0];
  bool same_lengths =
      window.stride == 1 && (padding != Padding::kValid || window.size == 1);
  if (x.value.is_ragged() && !same_lengths) {
    const RaggedAxis& rows = x.value.ragged[0];
    windows.output_rows_[0] = MakeRaggedAxis(
        op, rows.outer, window.Outputs(RowSizes(op.emit(), rows.splits)));
  }
  return windows;
}

ValueList Windows::DenseTaps(Value input, Value fill) const {
  Shape lengths(ShapeOf(input).drop_front());
  for (auto [i, window] : llvm::enumerate(axes_)) {
    Size before = window.PaddingBefore(lengths[i]);
    Size after = AtLeast(window.TotalPadding(lengths[i]) - before, 0);
    input = PadAxis(*emit_, input, i + 1, before, after, fill);
  }
  ValueList taps = {input};
  for (auto [i, window] : llvm::enumerate(axes_)) {
    for (Value coarse : std::exchange(taps, {})) {
      for (int64_t offset : llvm::seq(window.size)) {
        taps.push_back(SliceAxis(*emit_, coarse, i + 1,
                                 offset * window.dilation,
                                 window.Outputs(lengths[i]), window.stride));
      }
    }
  }
  return taps;
}

ValueList Windows::RaggedTaps(const Term& input, Value fill) const {
  const Window& window = axes_[0];
  if (window.size == 1 && window.stride == 1) return {input};
  ir::Emitter& emit = *emit_;
  Term row = LeadingIndex(emit, output_rows_, 1);
  Term starts = RowStarts(emit, x_.ragged[0].splits);
  Term lengths = RowSizes(emit, x_.ragged[0].splits);
  Term first = PositionOnAxis(emit, output_rows_, 1) * window.stride +
               (starts - window.PaddingBefore(lengths)).At(row);
  ValueList taps;
  for (int64_t offset : llvm::seq(window.size)) {
    Term position = first + offset * window.dilation;
    if (window.padding == Padding::kValid) {
      taps.push_back(input.At(position));
      continue;
    }
    Term inside = AtMost(AtLeast(position, starts.At(row)),
                         (starts + lengths - 1).At(row));
    Term real = inside.Equals(position).Reshape({row.shape()[0], 1});
    taps.push_back(Where(real, input.At(inside),
                         fill ? Term::Other(fill) : Term::Other(0)));
  }
  return taps;
}

Term Fold(ir::Emitter& emit, ir::BinaryKind kind, ArrayRef<Value> taps) {
  Term result(emit, taps[0]);
  for (Value tap : taps.drop_front()) result = result.Apply(kind, tap);
  return result;
}

std::optional<Windows> PoolWindows(OpContext& op, const Operand& x,
                                   const PoolOptions& options) {
  return Windows::Over(
      op, GetOperand(op, x, "x", Elements::kFloats), options.window,
      options.strides.empty() ? options.window : options.strides, {},
      options.padding);
}

}  // namespace

Expr Conv(const Operand& x, const Operand& kernel, const ConvOptions& options) {
  OpContext op("Conv", x.location());
  if (masked::IsPadded(x)) return masked::Conv(x, kernel, options);
  auto operands =
      GetOperands(op, {{"x", &x}, {"kernel", &kernel}}, Elements::kFloats);
  if (!op.ok()) return {};
  Named& input = operands[0];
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
  auto windows = Windows::Over(op, input, sizes, options.strides,
                               options.dilations, options.padding);
  if (!windows) return {};
  ir::Emitter& emit = op.emit();
  int last = windows->values().shape().size() - 1;
  Value matched = op.MatchDim(windows->values(), last, dims[sizes.size()],
                              "x has {s0} channels and the kernel {s1}: " +
                                  Describe(input, operands[1]));
  if (!op.ok()) return {};

  Value patches = emit.Concat(windows->Taps({emit, matched}, 0), last);
  Value weights = emit.Reshape(operands[1].value.values,
                               {ShapeOf(patches).back(), dims.back()});
  return op.Result(windows->Result(MultiplyLastAxis(emit, patches, weights)));
}

Expr MaxPool(const Operand& x, const PoolOptions& options) {
  OpContext op("MaxPool", x.location());
  if (masked::IsPadded(x)) return masked::Pool(/*max=*/true, x, options);
  auto windows = PoolWindows(op, x, options);
  if (!windows) return {};
  return op.Result(
      windows->Result(Fold(op.emit(), ir::BinaryKind::kMax,
                           windows->Taps(windows->values(), -INFINITY))));
}

Expr AveragePool(const Operand& x, const PoolOptions& options) {
  OpContext op("AveragePool", x.location());
  if (masked::IsPadded(x)) return masked::Pool(/*max=*/false, x, options);
  auto windows = PoolWindows(op, x, options);
  if (!windows) return {};
  ir::Emitter& emit = op.emit();
  Term values = windows->values();
  ValueList taps = windows->Taps(values, 0);
  Term sum = Fold(emit, ir::BinaryKind::kAdd, taps);
  if (options.padding == Padding::kValid) {
    return op.Result(windows->Result(sum / std::ssize(taps)));
  }
  int last = values.shape().size() - 1;
  Term ones(emit, emit.Fill(values.type().WithDim(last, 1), 1));
  return op.Result(windows->Result(
      sum / Fold(emit, ir::BinaryKind::kAdd, windows->Taps(ones, 0))));
}

}  // namespace lithe
