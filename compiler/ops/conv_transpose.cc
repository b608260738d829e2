// The transposed convolution.

#include "compiler/ops/rows.h"
#include "compiler/ops/spaces.h"
#include "compiler/ops/window_options.h"
#include "compiler/tracer/precision.h"
#include "lithe/image_ops.h"

namespace lithe {
namespace {

using formulas::Window;
using namespace internal;  // NOLINT: the parts of ops.
using ir::Shape;
using ir::ShapeOf;
using ir::Size;
using llvm::ArrayRef;
using masked::Sliding;
using mlir::Value;

// A space axis of a transposed convolution.
struct Transposed {
  // That of the convolution from the result back to the input.
  Window window;
  // Elements at the end of the result that no window reaches.
  int64_t unreached;

  // The length of the result is the input's times the stride, plus this.
  int64_t gain() const { return window.shortest() - window.stride + unreached; }
};

std::vector<Transposed> GetTransposed(OpContext& op, const Named& x,
                                      const std::vector<int64_t>& sizes,
                                      const ConvTransposeOptions& options) {
  const Sliding sliding =
      GetWindows(op, x,
                 {sizes, options.strides, options.dilations, options.padding,
                  options.explicit_padding});
  const std::vector<int64_t> extras = GetSteps(
      op, "size in output_padding", options.output_padding, sizes.size(), 0);
  if (!op.ok()) return {};
  std::vector<Transposed> axes;
  for (auto [given, asked] : llvm::zip_equal(sliding.windows, extras)) {
    Window window = given;
    int64_t extra = asked;
    if (extra > 0 && options.padding != Padding::kValid) {
      return op.Fail(
          "output_padding goes with Padding::kValid; use explicit_padding");
    }
    if (extra >= std::max(window.stride, window.dilation)) {
      return op.Fail(
          "output_padding must be less than the stride or the dilation, but "
          "is " +
          std::to_string(extra));
    }
    if (options.padding != Padding::kValid) {
      const int64_t cut = std::max<int64_t>(window.span() - window.stride, 0);
      window.same = false;
      window.before = options.padding == Padding::kSame ? cut / 2 : 0;
      window.after = cut - window.before;
      extra = std::max<int64_t>(window.stride - window.span(), 0);
    }
    const int64_t restored = std::min(extra, window.after);
    window.after -= restored;
    axes.push_back({window, extra - restored});
  }
  return axes;
}

// The op is the gradient of a convolution with respect to its input.
Expr EmitTransposed(OpContext& op, const Named& x, Value kernel,
                    ArrayRef<Transposed> axes, int64_t groups) {
  ir::Emitter& emit = op.emit();
  Value input = x.value.values;
  const Size filters = ShapeOf(kernel).drop_back().back() * groups;
  std::vector<Window> windows;
  for (const Transposed& axis : axes) windows.push_back(axis.window);
  llvm::SmallVector<RaggedAxis, 1> rows = x.value.ragged;
  llvm::SmallVector<Value, 2> splits;
  Shape dims = {ShapeOf(input)[0]};
  // Zeros that would have room for one more window.
  llvm::SmallVector<int64_t> tails;
  if (x.value.is_ragged()) {
    if (windows[0].stride != 1 || axes[0].gain() != 0) {
      const Term lengths = RowSizes(emit, rows[0].splits);
      const Term grown = lengths * windows[0].stride + axes[0].gain();
      rows[0] = MakeRaggedAxis(op, rows[0].outer,
                               Where(lengths > 0, AtLeast(grown, 0), 0));
    }
    splits = {rows[0].splits, x.value.ragged[0].splits};
    dims = {rows[0].total};
  } else {
    for (auto [i, axis] : llvm::enumerate(axes)) {
      const Window& window = axis.window;
      const Size length = ShapeOf(input)[i + 1];
      tails.push_back(axis.unreached < window.stride ? 0 : axis.unreached);
      const Size grown = length * window.stride + (axis.gain() - tails.back());
      if (window.shortest() < 1) {
        input =
            op.CheckSizes(input, grown, ir::Predicate::kGe, 0,
                          "the padding cuts more than the result holds, and "
                          "leaves a size of {s0} on axis " +
                              std::to_string(i + 1) + ": " + Describe(x));
        if (!op.ok()) return {};
      }
      dims.push_back(Size::Max(grown, 0));
    }
  }
  dims.push_back(filters);
  const WindowAttributes all(windows);
  const ir::TensorType type = ir::TypeOf(input).WithShape(dims);
  const internal::UserProducts products(op);
  Value y = ir::ConvGradOp::create(
                emit, mlir::TypeRange{type, kernel.getType()}, input,
                emit.Fill(type, 0), kernel, splits, all.sizes, all.strides,
                all.dilations, all.padding, /*same=*/false, groups)
                .getResult(0);
  for (auto [i, tail] : llvm::enumerate(tails)) {
    y = PadAxis(emit, y, i + 1, 0, tail, nullptr);
  }
  return op.Result({y, rows});
}

}  // namespace

Expr ConvTranspose(const Operand& x, const Operand& kernel,
                   const ConvTransposeOptions& options) {
  OpContext op("ConvTranspose", x.location());
  const int count = CountSpaceAxes(op, x, Elements::kFloats);
  Spaces spaces(op, x.ToExpr(), count + 1);
  const Operand bare = spaces.values();
  auto operands =
      GetOperands(op, {{"x", &bare}, {"kernel", &kernel}}, Elements::kFloats);
  if (!op.ok()) return {};
  const auto sizes = WindowOfKernel(op, operands[1], "filters, channels");
  const int64_t groups = options.groups;
  GetSteps(op, "number of groups", groups, 1);
  const std::vector<Transposed> axes =
      GetTransposed(op, operands[0], sizes, options);
  const auto [input, weights] =
      MatchKernel(op, operands[0].value.values, operands,
                  operands[1].value.shape().back(), groups, "channels");
  if (!op.ok()) return {};
  operands[0].value.values = input;
  spaces.Replace(EmitTransposed(op, operands[0], weights, axes, groups),
                 [&](int axis, const Expr& lengths) {
                   const Transposed& along = axes[axis - 1];
                   const Expr grown =
                       lengths * along.window.stride + along.gain();
                   return Select(lengths > 0, Maximum(grown, 0), 0);
                 });
  return spaces.Result();
}

}  // namespace lithe
