#include "compiler/ops/window_options.h"

#include "compiler/ops/spaces.h"

namespace lithe::internal {
namespace {

using formulas::Window;

// Keeps spans far from overflow, and the lowered IR, which has an op for each
// position in the window, of a size that compiles.
constexpr int64_t kLargestStep = int64_t{1} << 30;
constexpr int64_t kMostTaps = 4096;

bool RequireSpace(OpContext& op, const Named& x, size_t axes) {
  if (!op.ok()) return false;
  if (axes == 0 || x.value.shape().size() != axes + 2) {
    return op.Fail(
        "needs [batch, space..., channels] with a space axis for "
        "each of the window's " +
        std::to_string(axes) + ", but " + Describe(x));
  }
  return CountSpaceAxes(op, op.Result(x.value), Elements::kAny) > 0;
}

void SetExplicitPadding(OpContext& op, const WindowRequest& request,
                        std::vector<Window>& windows) {
  const ExplicitPadding& pairs = request.explicit_padding;
  if (request.padding != Padding::kValid) {
    op.Fail(
        "explicit_padding goes with Padding::kValid; give one or the other");
  } else if (pairs.size() != 1 && pairs.size() != windows.size()) {
    op.Fail("explicit_padding " +
            NeedsOnePerAxis("{before, after}", windows.size(), pairs.size()));
  }
  for (size_t axis = 0; axis < windows.size() && op.ok(); ++axis) {
    Window& window = windows[axis];
    std::tie(window.before, window.after) = pairs[pairs.size() == 1 ? 0 : axis];
    const int64_t most = request.is_pool ? window.span() - 1 : kLargestStep;
    for (int64_t side : {window.before, window.after}) {
      if (side >= 0 && side <= most) continue;
      op.Fail("explicit_padding must be from 0 to " + std::to_string(most) +
              (request.is_pool ? ", so that no window is all padding" : "") +
              ", but is " + std::to_string(side));
    }
  }
}

void SetNamedPadding(Padding padding, std::vector<Window>& windows) {
  const bool strided = llvm::any_of(
      windows, [](const Window& window) { return window.stride > 1; });
  for (Window& window : windows) {
    const int64_t lost = window.span() - 1;
    if (padding == Padding::kCausal) {
      window.before = lost;
    } else if (padding == Padding::kSame) {
      window.same = strided;
      window.before = strided ? 0 : lost / 2;
      window.after = strided ? 0 : lost - window.before;
    }
  }
}

}  // namespace

std::vector<int64_t> GetSteps(OpContext& op, const std::string& what,
                              const PerAxis& given, size_t axes,
                              int64_t least) {
  if (given.empty()) return std::vector<int64_t>(axes, least);
  const std::vector<int64_t> steps = given.For(static_cast<int>(axes));
  if (steps.size() != axes) op.Fail(NeedsOnePerAxis(what, axes, steps.size()));
  for (int64_t step : steps) {
    if (step >= least && step <= kLargestStep) continue;
    op.Fail("a " + what + " must be from " + std::to_string(least) + " to " +
            std::to_string(kLargestStep) + ", but is " + std::to_string(step));
  }
  return steps;
}

std::vector<int64_t> WindowOfKernel(OpContext& op, const Named& kernel,
                                    const std::string& layout) {
  const ir::Shape dims = kernel.value.shape();
  bool fits = dims.size() >= 3 && !kernel.value.is_ragged();
  std::vector<int64_t> sizes;
  for (size_t axis = 0; fits && axis + 2 < dims.size(); ++axis) {
    fits = dims[axis].IsStatic();
    sizes.push_back(dims[axis].constant());
  }
  if (fits) return sizes;
  return op.Fail("needs a dense [window..., " + layout +
                 "] with a static window, but " + Describe(kernel));
}

masked::Sliding GetWindows(OpContext& op, const Named& x,
                           const WindowRequest& request) {
  const size_t axes = request.sizes.size();
  if (!RequireSpace(op, x, axes)) return {};
  const auto sizes = GetSteps(op, "window size", request.sizes, axes);
  const auto strides = GetSteps(op, "stride", request.strides, axes);
  const auto dilations = GetSteps(op, "dilation", request.dilations, axes);
  if (!op.ok()) return {};
  masked::Sliding sliding = {.is_pool = request.is_pool};
  int64_t taps = 1;
  for (size_t axis = 0; axis < axes; ++axis) {
    if ((taps *= sizes[axis]) > kMostTaps) {
      return op.Fail("a window may hold at most " + std::to_string(kMostTaps) +
                     " positions; for a whole axis, use a reduction");
    }
    sliding.windows.push_back({sizes[axis], strides[axis], dilations[axis]});
  }
  if (request.explicit_padding.empty()) {
    SetNamedPadding(request.padding, sliding.windows);
  } else {
    SetExplicitPadding(op, request, sliding.windows);
  }
  if (request.ceil_mode && request.padding != Padding::kValid) {
    op.Fail("ceil_mode goes with Padding::kValid; the others round up already");
  }
  for (Window& window : sliding.windows) {
    // With span - 1 after it, the last window starts on the last element.
    const int64_t overhang =
        request.ceil_mode
            ? std::min(window.stride - 1, window.span() - 1 - window.after)
            : 0;
    window.after += sliding.overhangs.emplace_back(overhang);
  }
  return sliding;
}

std::pair<mlir::Value, mlir::Value> MatchKernel(OpContext& op, mlir::Value x,
                                                llvm::ArrayRef<Named> operands,
                                                const ir::Size& channels,
                                                int64_t groups,
                                                const char* last_axis) {
  const std::string both = Describe(operands[0], operands[1]);
  const std::string runs = std::to_string(groups) + " groups";
  const ir::Size last = operands[1].value.shape().back();
  if (!op.ok()) return {};
  return {op.MatchDim(x, ir::ShapeOf(x).size() - 1, channels,
                      "x has {s0} channels and the kernel {s1}" +
                          (groups == 1 ? "" : " in its " + runs) + ": " + both),
          op.CheckSizes(operands[1].value.values, last, ir::Predicate::kEq,
                        ir::Size::FloorDiv(last, groups) * groups,
                        std::string("{s0} ") + last_axis +
                            " do not divide among " + runs + ": " + both)};
}

}  // namespace lithe::internal
