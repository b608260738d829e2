// Products: padding adds nothing to a sum, and other masked axes survive.

#include <algorithm>
#include <set>

#include "compiler/masks/steps.h"
#include "lithe/masks.h"

namespace lithe::masked {
namespace {

using namespace internal;  // NOLINT: the algebra of masks.

// Makes `x` safe to multiply, and adds its parts to those of a result of
// `rank`. Its axis a is axis to[a] of the result, or -1 if it is summed over.
Expr Factor(const Expr& x, std::vector<int> to, int rank, MaskParts& result) {
  if (!IsPadded(x)) return x;
  AxisSet summed = 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (to[axis] < 0) summed |= Bit(axis);
  }
  std::erase(to, -1);
  const MaskParts parts = PartsOf(x);
  for (const MaskPart& part : Reduced(parts, summed, /*keepdims=*/false)) {
    result.push_back(Remap(part, to, rank));
  }
  return Touching(parts, summed).empty() ? CleanPadding(x) : FillPadding(x);
}

// Lines up the steps that two factors sum over.
Expr LineUpInner(const Expr& b, const Expr& a, int b_axis, int a_axis) {
  if (!HasMask(a) || !HasMask(b) || a.is_ragged() || b.is_ragged() ||
      a.rank() != b.rank()) {
    return b;
  }
  const bool swap = a_axis != b_axis;
  return LineUpWith(b, swap ? lithe::Transpose(a) : a, Bit(b_axis));
}

// Lines up the steps that two operands of an Einsum have the same label for.
Expr LineUpByLabels(const Expr& x, const std::string& labels, const Expr& other,
                    const std::string& other_labels) {
  if (!HasMask(x) || !HasMask(other) || x.is_ragged() || other.is_ragged()) {
    return x;
  }
  std::vector<int> to;
  AxisSet shared = 0;
  for (int axis = 0; axis < other.rank(); ++axis) {
    const size_t place = labels.find(other_labels[axis]);
    const bool is_shared =
        place != std::string::npos && IsOne(x, place) == IsOne(other, axis);
    to.push_back(is_shared ? static_cast<int>(place) : -1);
    if (is_shared) shared |= Bit(axis);
  }
  MaskParts parts = PartsOf(other);
  std::erase_if(parts, [&](const MaskPart& p) { return p.axes() & ~shared; });
  return LineUpSteps(x, Attach(x, Remap(parts, to, x.rank())));
}

}  // namespace

Expr Matmul(const Operand& a, const Operand& b, const MatmulOptions& options) {
  const int rank = lithe::Matmul(Bare(a), Bare(b), options).rank();
  if (!TraceOk()) return {};
  const Expr left = a.ToExpr();
  Expr right = b.ToExpr();
  const int own_axes = (left.rank() > 1) + (right.rank() > 1);
  // `own` is where the axis of the matrix that is not summed over goes.
  auto places = [&](const Expr& x, bool sums_last, int own) {
    if (x.rank() == 1) return std::vector{-1};
    std::vector<int> to;
    for (int axis = x.rank() - 2; axis > 0; --axis) {
      to.push_back(rank - own_axes - axis);
    }
    to.insert(to.end(), {sums_last ? own : -1, sums_last ? -1 : own});
    return to;
  };
  const std::vector<int> left_to =
      places(left, !options.transpose_a, rank - own_axes);
  const std::vector<int> right_to =
      places(right, options.transpose_b, rank - 1);
  auto inner = [](const std::vector<int>& to) -> int {
    return std::ranges::find(to, -1) - to.begin();
  };
  right = LineUpInner(right, left, inner(right_to), inner(left_to));
  MaskParts parts;
  const Expr lhs = Factor(left, left_to, rank, parts);
  const Expr rhs = Factor(right, right_to, rank, parts);
  return Attach(lithe::Matmul(lhs, rhs, options), parts);
}

Expr Einsum(std::string_view equation, const std::vector<Expr>& operands,
            const std::vector<std::string>& inputs, const std::string& output) {
  std::vector<Expr> factors;
  for (const Expr& operand : operands) factors.push_back(Bare(operand));
  const Expr plain = lithe::Einsum(equation, factors);
  if (!TraceOk()) return {};
  MaskParts parts;
  std::vector<Expr> in_line = operands;
  for (size_t i = 0; i < operands.size(); ++i) {
    const std::string& labels = inputs[i];
    if (IsPadded(operands[i]) &&
        std::set(labels.begin(), labels.end()).size() < labels.size()) {
      return LoseMask(plain);
    }
    std::vector<int> to;
    for (char label : labels) {
      const size_t place = output.find(label);
      to.push_back(place == std::string::npos ? -1 : static_cast<int>(place));
    }
    for (size_t j = 0; j < i; ++j) {
      in_line[i] = LineUpByLabels(in_line[i], labels, in_line[j], inputs[j]);
    }
    factors[i] = Factor(in_line[i], to, plain.rank(), parts);
  }
  return Attach(lithe::Einsum(equation, factors), parts);
}

}  // namespace lithe::masked
