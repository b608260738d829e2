// The norm, one set of elements at a time.

#include <cmath>

#include "compiler/interpreter/composite_ops.h"

namespace lithe::interpreter {
namespace {

// A real element of the input.
struct Member {
  int64_t position;
  double unit;  // Its value before the scale and the offset.
};

// The offsets of all positions that are 0 on each axis but `axes`.
std::vector<int64_t> OffsetsAlong(llvm::ArrayRef<int64_t> dims,
                                  llvm::ArrayRef<int64_t> axes) {
  std::vector<int64_t> offsets = {0};
  for (int64_t axis : axes) {
    const int64_t stride = Count(dims.drop_front(axis + 1));
    for (int64_t coarse : std::exchange(offsets, {})) {
      for (int64_t i : llvm::seq(dims[axis])) {
        offsets.push_back(coarse + i * stride);
      }
    }
  }
  return offsets;
}

template <typename Term>
double MeanOf(llvm::ArrayRef<Member> members, Term term) {
  double sum = 0;
  for (const Member& member : members) sum += term(member);
  return sum / static_cast<double>(members.size());
}

// Calls `visit(members, inverse of their deviation)` for each set.
template <typename Op, typename Visit>
void ForEachSet(Op op, const Frame& frame, Visit visit) {
  const Tensor& x = frame[op.getInput()];
  const Tensor* mask = frame.Find(op.getMask());
  if (x.count() == 0) return;
  Dims other_axes;
  for (int64_t axis : llvm::seq<int64_t>(x.dims.size())) {
    if (!llvm::is_contained(op.getAxes(), axis)) other_axes.push_back(axis);
  }
  const std::vector<int64_t> offsets = OffsetsAlong(x.dims, op.getAxes());
  std::vector<Member> members;
  for (int64_t first : OffsetsAlong(x.dims, other_axes)) {
    members.clear();
    for (int64_t offset : offsets) {
      const int64_t at = first + offset;
      if (!mask || mask->cells()[StretchedFrom(*mask, x.dims, at)].integer) {
        members.push_back({at, Real(x, at)});
      }
    }
    // The second round takes out what rounding left of the mean.
    for (int round = 0; op.getCenter() && round < 2; ++round) {
      const double mean = MeanOf(members, [](auto& it) { return it.unit; });
      for (Member& member : members) member.unit -= mean;
    }
    const double variance =
        MeanOf(members, [](auto& it) { return it.unit * it.unit; });
    const double inverse =
        1 / std::sqrt(variance + op.getEpsilon().convertToDouble());
    for (Member& member : members) member.unit *= inverse;
    visit(members, inverse);
  }
}

// The element of `tensor` that is broadcast to a member of `x`.
double& For(const Member& member, const Tensor& x, const Tensor& tensor) {
  return Real(tensor, StretchedFrom(tensor, x.dims, member.position));
}

}  // namespace

const char* Compute(ir::NormOp op, const Frame& frame) {
  const Tensor& y = frame.results[0];
  const Tensor* scale = frame.Find(op.getScale());
  const Tensor* offset = frame.Find(op.getOffset());
  ForEachSet(op, frame, [&](llvm::ArrayRef<Member> members, double) {
    for (const Member& member : members) {
      Real(y, member.position) =
          member.unit * (scale ? For(member, y, *scale) : 1) +
          (offset ? For(member, y, *offset) : 0);
    }
  });
  return nullptr;
}

const char* Compute(ir::NormGradOp op, const Frame& frame) {
  const Tensor& g = frame[op.getCotangent()];
  const Tensor* scale = frame.Find(op.getScale());
  auto of_unit = [&](const Member& member) {
    return Real(g, member.position) * (scale ? For(member, g, *scale) : 1);
  };
  ForEachSet(op, frame, [&](llvm::ArrayRef<Member> members, double inverse) {
    const double level = op.getCenter() ? MeanOf(members, of_unit) : 0;
    const double slope =
        MeanOf(members, [&](auto& it) { return of_unit(it) * it.unit; });
    for (const Member& member : members) {
      const double own = Real(g, member.position);
      Real(frame.results[0], member.position) =
          (of_unit(member) - level - member.unit * slope) * inverse;
      if (scale) For(member, g, frame.results[1]) += own * member.unit;
      if (op.getOffset()) For(member, g, frame.results.back()) += own;
    }
  });
  return nullptr;
}

}  // namespace lithe::interpreter
