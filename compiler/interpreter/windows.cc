// Convolution and pooling. A *place* is a position on all axes but the
// channels.

#include <cmath>

#include "compiler/interpreter/composite_ops.h"
#include "compiler/interpreter/factors.h"
#include "compiler/interpreter/tensor_ops.h"

namespace lithe::interpreter {
namespace {

using llvm::ArrayRef;

constexpr int64_t kPadding = -1;

// Takes a place of the output, and the input's place for each position in its
// window, in row-major order.
using WindowVisitor = llvm::function_ref<void(int64_t, ArrayRef<int64_t>)>;

// One image or one ragged row.
struct Space {
  int64_t first_place;
  ArrayRef<int64_t> dims;
};

template <typename Op>
void VisitSpace(Op op, const Space& in, const Space& out, WindowVisitor visit) {
  const ArrayRef<int64_t> window = op.getWindow();
  Dims before;
  for (auto [axis, size] : llvm::enumerate(window)) {
    const int64_t reach = (out.dims[axis] - 1) * op.getStrides()[axis] +
                          (size - 1) * op.getDilations()[axis] + 1;
    before.push_back(op.getSame()
                         ? std::max<int64_t>(reach - in.dims[axis], 0) / 2
                         : op.getPadding()[2 * axis]);
  }
  auto source_of = [&](int64_t place, int64_t tap) {
    int64_t source = in.first_place;
    int64_t stride = 1;
    for (size_t axis = window.size(); axis-- > 0;) {
      const int64_t index = place % out.dims[axis] * op.getStrides()[axis] +
                            tap % window[axis] * op.getDilations()[axis] -
                            before[axis];
      if (index < 0 || index >= in.dims[axis]) return kPadding;
      source += index * stride;
      stride *= in.dims[axis];
      place /= out.dims[axis];
      tap /= window[axis];
    }
    return source;
  };
  std::vector<int64_t> sources(Count(window));
  for (int64_t place : llvm::seq(Count(out.dims))) {
    for (auto [tap, source] : llvm::enumerate(sources)) {
      source = source_of(place, tap);
    }
    visit(out.first_place + place, sources);
  }
}

template <typename Op>
const char* ForEachWindow(Op op, const Frame& frame, const Tensor& output,
                          WindowVisitor visit) {
  const Tensor& input = frame[op.getInput()];
  if (output.count() == 0) return nullptr;
  if (op.getSplits().empty()) {
    const auto from = ArrayRef(input.dims).drop_front().drop_back();
    const auto to = ArrayRef(output.dims).drop_front().drop_back();
    for (int64_t image : llvm::seq(input.dims[0])) {
      VisitSpace(op, {image * Count(from), from}, {image * Count(to), to},
                 visit);
    }
    return nullptr;
  }
  const Tensor& from = frame[op.getSplits()[0]];
  const Tensor& to = frame[op.getSplits()[1]];
  if (from.count() != to.count() || !Divides(from, input.dims[0]) ||
      !Divides(to, output.dims[0])) {
    return "the splits do not divide their axis";
  }
  for (int64_t row : llvm::seq(from.count() - 1)) {
    const int64_t start = from.cells()[row].integer;
    const int64_t length = from.cells()[row + 1].integer - start;
    const int64_t first = to.cells()[row].integer;
    const int64_t windows = to.cells()[row + 1].integer - first;
    VisitSpace(op, {start, length}, {first, windows}, visit);
  }
  return nullptr;
}

// Calls `visit(x, w, y)` with the positions in the input, the kernel and the
// output of each product. `x` may be kPadding.
template <typename Op, typename Visit>
const char* ForEachProduct(Op op, const Frame& frame, const Tensor& output,
                           Visit visit) {
  const int64_t groups = op.getGroups();
  const int64_t channels = frame[op.getInput()].dims.back();
  const int64_t filters = output.dims.back();
  const int64_t seen = frame[op.getKernel()].dims.end()[-2];
  if (seen * groups != channels || filters % groups != 0) {
    return "the groups do not divide the channels and the filters";
  }
  const int64_t run = filters / groups;
  auto visit_window = [&](int64_t place, ArrayRef<int64_t> sources) {
    for (auto [tap, source] : llvm::enumerate(sources)) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        const int64_t x =
            source == kPadding ? kPadding : source * channels + channel;
        const int64_t row = tap * seen + channel % seen;
        const int64_t first = channel / seen * run;
        for (int64_t filter = first; filter < first + run; ++filter) {
          visit(x, row * filters + filter, place * filters + filter);
        }
      }
    }
  };
  return ForEachWindow(op, frame, output, visit_window);
}

double RealOr(const Tensor& tensor, int64_t position, double padding) {
  return position == kPadding ? padding : Real(tensor, position);
}

// Calls `visit(y, xs)` with a position in the output, and those in the input
// that it is the mean of: the first maximum, or all that are real.
template <typename Op, typename Visit>
const char* ForEachPool(Op op, const Frame& frame, const Tensor& output,
                        Visit visit) {
  const Tensor& input = frame[op.getInput()];
  const int64_t channels = output.dims.back();
  std::vector<int64_t> taken;
  auto visit_window = [&](int64_t place, ArrayRef<int64_t> sources) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      taken.clear();
      for (int64_t source : sources) {
        if (source == kPadding) continue;
        const int64_t x = source * channels + channel;
        if (taken.empty() || op.getKind() == ir::PoolKind::kAverage) {
          taken.push_back(x);
        } else if (Real(input, x) > Real(input, taken[0]) ||
                   std::isnan(Real(input, x))) {
          taken[0] = x;
        }
      }
      visit(place * channels + channel, taken);
    }
  };
  return ForEachWindow(op, frame, output, visit_window);
}

}  // namespace

const char* Compute(ir::ConvOp op, const Frame& frame) {
  const Tensor& input = frame[op.getInput()];
  const Tensor& kernel = frame[op.getKernel()];
  const Tensor& result = frame.results[0];
  const bool rounds = op.getRounds();
  return ForEachProduct(
      op, frame, result, [&](int64_t x, int64_t w, int64_t y) {
        Real(result, y) += Factor(RealOr(input, x, 0), rounds) *
                           Factor(Real(kernel, w), rounds);
      });
}

const char* Compute(ir::ConvGradOp op, const Frame& frame) {
  const Tensor& input = frame[op.getInput()];
  const Tensor& kernel = frame[op.getKernel()];
  const Tensor& g = frame[op.getCotangent()];
  const Tensor& of_input = frame.results[0];
  const Tensor& of_kernel = frame.results[1];
  const bool rounds = op.getRounds();
  return ForEachProduct(op, frame, g, [&](int64_t x, int64_t w, int64_t y) {
    const double cotangent = Factor(Real(g, y), rounds);
    if (x != kPadding)
      Real(of_input, x) += cotangent * Factor(Real(kernel, w), rounds);
    Real(of_kernel, w) += cotangent * Factor(RealOr(input, x, 0), rounds);
  });
}

const char* Compute(ir::PoolOp op, const Frame& frame) {
  const Tensor& input = frame[op.getInput()];
  const Tensor& result = frame.results[0];
  return ForEachPool(op, frame, result, [&](int64_t y, ArrayRef<int64_t> xs) {
    double sum = 0;
    for (int64_t x : xs) sum += Real(input, x);
    Real(result, y) = xs.empty() && op.getKind() == ir::PoolKind::kMax
                          ? -HUGE_VAL
                          : sum / static_cast<double>(xs.size());
  });
}

const char* Compute(ir::PoolGradOp op, const Frame& frame) {
  const Tensor& g = frame[op.getCotangent()];
  return ForEachPool(op, frame, g, [&](int64_t y, ArrayRef<int64_t> xs) {
    for (int64_t x : xs) {
      Real(frame.results[0], x) += Real(g, y) / static_cast<double>(xs.size());
    }
  });
}

}  // namespace lithe::interpreter
