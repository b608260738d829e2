// Convolution and pooling layers.

#include <limits>

#include "absl/strings/str_format.h"
#include "lithe/layers.h"
#include "lithe/masks.h"
#include "lithe/ragged_ops.h"
#include "training/inputs.h"

namespace lithe::nn {
namespace {

using namespace lithe::internal;  // NOLINT: the shared checks.

Expr Pool(std::string_view layer, const Expr& x, const PoolOptions& options,
          Expr pool(const Operand&, const PoolOptions&)) {
  const int space_axes = static_cast<int>(options.window.size());
  if (!Require(space_axes == 1 || space_axes == 2,
               "the option `window` needs one or two sizes, as in {2}") ||
      !RequireBatchOf(layer, x, space_axes)) {
    return {};
  }
  return pool(x, options);
}

// The input channels that one filter sees.
int64_t ChannelsOfGroup(const Expr& x, int64_t groups) {
  const int64_t channels = x.dim(-1).RequireStatic();
  const bool divides =
      RequirePositive("groups", groups) &&
      Require(channels % groups == 0,
              absl::StrFormat("%d channels do not divide among %d groups: "
                              "change `groups`",
                              channels, groups));
  return divides ? channels / groups : 0;
}

bool RequireSpace(std::string_view layer, const Expr& x) {
  return RequireBatchOf(layer, x, x.rank() == 4 ? 2 : 1);
}

// The number of real places in each row of `x`, as [batch, 1].
Expr RealPlaces(const Expr& x) {
  const Expr mask = StepMask(x);
  if (mask.empty() && x.rank() == 3) {
    return x.is_ragged() ? ExpandDims(RowLengths(x), 1) : Expr(x.dim(1));
  }
  const Expr first = x.mask().rank() == x.rank()
                         ? x
                         : ReduceSum(x.WithMask({}), -1, {.keepdims = true});
  return ReduceSum(FillMasked(OnesLike(first, kInt64), mask),
                   AxisRange(1, x.rank() - 1));
}

}  // namespace

Expr Conv1D::Forward(const Expr& x) {
  const Options& conv = options();
  if (!RequirePositive("filters", conv.filters) ||
      !RequirePositive("kernel_size", conv.kernel_size) ||
      !RequireBatchOf("Conv1D", x, 1)) {
    return {};
  }
  const Expr kernel =
      Weight("kernel",
             {conv.kernel_size, ChannelsOfGroup(x, conv.groups), conv.filters},
             {conv.kernel_initializer, x.dtype()});
  Expr y = Conv(x, kernel,
                {{conv.strides},
                 {conv.dilation_rate},
                 conv.padding,
                 conv.explicit_padding,
                 conv.groups});
  if (conv.use_bias) {
    y += Weight("bias", {conv.filters}, {conv.bias_initializer, x.dtype()});
  }
  return conv.activation(y);
}

Expr Conv2D::Forward(const Expr& x) {
  const Options& conv = options();
  const auto [height, width] = conv.kernel_size;
  if (!RequirePositive("filters", conv.filters) ||
      !RequirePositive("kernel_size", std::min(height, width)) ||
      !RequireBatchOf("Conv2D", x, 2)) {
    return {};
  }
  const Expr kernel = Weight(
      "kernel", {height, width, ChannelsOfGroup(x, conv.groups), conv.filters},
      {conv.kernel_initializer, x.dtype()});
  Expr y = Conv(x, kernel,
                {{conv.strides[0], conv.strides[1]},
                 {conv.dilation_rate[0], conv.dilation_rate[1]},
                 conv.padding,
                 conv.explicit_padding,
                 conv.groups});
  if (conv.use_bias) {
    y += Weight("bias", {conv.filters}, {conv.bias_initializer, x.dtype()});
  }
  return conv.activation(y);
}

Expr MaxPooling::Forward(const Expr& x) {
  return Pool("MaxPooling", x, options(), MaxPool);
}

Expr AveragePooling::Forward(const Expr& x) {
  return Pool("AveragePooling", x, options(), AveragePool);
}

Expr GlobalMaxPooling::Forward(const Expr& x) {
  if (!RequireSpace("GlobalMaxPooling", x)) return {};
  const std::vector<int> space = AxisRange(1, x.rank() - 1);
  const Expr real = FillPadding(x, -std::numeric_limits<double>::infinity());
  return WithPooledMask(Select(RealPlaces(x) > 0, ReduceMax(real, space), 0), x,
                        space);
}

Expr GlobalAveragePooling::Forward(const Expr& x) {
  if (!RequireSpace("GlobalAveragePooling", x)) return {};
  return ReduceSum(x, AxisRange(1, x.rank() - 1)) /
         Cast(Maximum(RealPlaces(x), 1), x.dtype());
}

}  // namespace lithe::nn
