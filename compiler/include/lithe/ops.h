// Ops on traced values. docs/reference/ops.md has the shapes, the gradient and
// the behaviour on empty input of each.
//
// A negative axis counts from the end. Operands of one op have one element
// type, except that int32 widens where it meets int64. A mistake that tracing
// can see fails the trace, and one that depends on sizes or data fails the
// call. Ops take ragged values unless they say otherwise.

#ifndef LITHE_OPS_H_
#define LITHE_OPS_H_

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "lithe/dtype.h"
#include "lithe/expr.h"

namespace lithe {

// ---- New values.

// A scalar from a host number or a size.
Expr Constant(const Operand& value, DType dtype);
Expr Zeros(const ShapeExpr& shape, DType dtype = kFloat32,
           Location loc = Location::current());
Expr Ones(const ShapeExpr& shape, DType dtype = kFloat32,
          Location loc = Location::current());
// `value` is a scalar. Without `dtype`, the result has the type of `value`.
Expr Full(const ShapeExpr& shape, const Operand& value,
          std::optional<DType> dtype = std::nullopt);
// These have the shape of `like`, ragged rows included, and by default its
// type.
Expr ZerosLike(const Operand& like, std::optional<DType> dtype = std::nullopt);
Expr OnesLike(const Operand& like, std::optional<DType> dtype = std::nullopt);
Expr FullLike(const Operand& like, const Operand& value,
              std::optional<DType> dtype = std::nullopt);

// The vector start, start + delta, ... that stops before `limit`, from scalars.
// It is empty if `delta` points away from `limit`; a `delta` of 0 is an error.
// `Range(x.dim(0))` is int64, and provably as long as `x`.
Expr Range(const Operand& limit);
Expr Range(const Operand& start, const Operand& limit,
           const Operand& delta = 1);

struct OneHotOptions {
  // Whether an index outside [0, depth), such as a padding of -1, gives zeros.
  bool zeros_out_of_range = false;
};

// Adds a last axis of `depth` that is 1 at the index and 0 elsewhere. An index
// outside [0, depth) fails the call.
Expr OneHot(const Operand& indices, const SizeExpr& depth,
            DType dtype = kFloat32, const OneHotOptions& options = {});

// The bool result[..., t] = t < lengths[...]. The width is by default the
// greatest length.
Expr SequenceMask(const Operand& lengths,
                  const std::optional<SizeExpr>& width = std::nullopt);

// The number of elements; of a ragged value, those that its rows hold.
SizeExpr ElementCount(const Operand& x);

// ---- Functions of each element.

// Float to integer truncates and saturates, and NaN gives 0. To bool is x != 0.
// A size can be cast too: `Cast(x.dim(0), kFloat32)`.
Expr Cast(const Operand& x, DType dtype);

// On floats and integers. The gradient of Abs at 0 is 0.
Expr Negative(const Operand& x);
Expr Abs(const Operand& x);
Expr Sign(const Operand& x);
Expr Square(const Operand& x);

// On floats.
Expr Sqrt(const Operand& x);
Expr Rsqrt(const Operand& x);
Expr Exp(const Operand& x);
Expr Expm1(const Operand& x);
Expr Log(const Operand& x);
Expr Log1p(const Operand& x);
Expr Sin(const Operand& x);
Expr Cos(const Operand& x);
Expr Tanh(const Operand& x);
Expr Sigmoid(const Operand& x);
Expr Erf(const Operand& x);
Expr Floor(const Operand& x);
Expr Ceil(const Operand& x);
// Halves go to the even neighbour.
Expr Round(const Operand& x);
Expr IsNan(const Operand& x);
Expr IsFinite(const Operand& x);

// ---- Functions of elements that correspond.
//
// Shapes align at their last axes, and only a static 1 or a missing leading
// axis broadcasts: two unknown dims must be equal at the call. Ragged operands
// must have equal rows. Against `[rows, ragged, d]`, a dense `[rows, 1, d]` is
// one value for each row.

// Integers wrap.
Expr Add(const Operand& lhs, const Operand& rhs);
Expr Subtract(const Operand& lhs, const Operand& rhs);
Expr Multiply(const Operand& lhs, const Operand& rhs);
// On floats.
Expr Divide(const Operand& lhs, const Operand& rhs);
Expr Pow(const Operand& base, const Operand& exponent);
// On floats and integers. The quotient rounds down, and the remainder has the
// sign of the divisor. An integer divisor of 0 fails the call.
Expr FloorDiv(const Operand& lhs, const Operand& rhs);
Expr FloorMod(const Operand& lhs, const Operand& rhs);
// NaN propagates. On a tie, `lhs` gets the whole gradient.
Expr Maximum(const Operand& lhs, const Operand& rhs);
Expr Minimum(const Operand& lhs, const Operand& rhs);
// The gradient reaches `x` where low <= x <= high.
Expr Clip(const Operand& x, const Operand& low, const Operand& high);

// Bool results. Only NotEqual is true of a NaN.
Expr Equal(const Operand& lhs, const Operand& rhs);
Expr NotEqual(const Operand& lhs, const Operand& rhs);
Expr Less(const Operand& lhs, const Operand& rhs);
Expr LessEqual(const Operand& lhs, const Operand& rhs);
Expr Greater(const Operand& lhs, const Operand& rhs);
Expr GreaterEqual(const Operand& lhs, const Operand& rhs);

// On bools. Both sides are always computed.
Expr LogicalAnd(const Operand& lhs, const Operand& rhs);
Expr LogicalOr(const Operand& lhs, const Operand& rhs);
Expr LogicalNot(const Operand& x);

// Both sides are computed. The one not chosen adds exactly 0 to the gradient,
// even where it is NaN: that of `Select(x > 0, Sqrt(x), 0)` is 0 at -1.
Expr Select(const Operand& condition, const Operand& on_true,
            const Operand& on_false);

inline Expr operator-(const Operand& x) { return Negative(x); }
inline Expr operator!(const Operand& x) { return LogicalNot(x); }

#define LITHE_OPERATOR(symbol, Op)                                      \
  inline Expr operator symbol(const Operand& lhs, const Operand& rhs) { \
    return Op(lhs, rhs);                                                \
  }
LITHE_OPERATOR(+, Add)
LITHE_OPERATOR(-, Subtract)
LITHE_OPERATOR(*, Multiply)
LITHE_OPERATOR(/, Divide)
LITHE_OPERATOR(%, FloorMod)
LITHE_OPERATOR(==, Equal)
LITHE_OPERATOR(!=, NotEqual)
LITHE_OPERATOR(<, Less)
LITHE_OPERATOR(<=, LessEqual)
LITHE_OPERATOR(>, Greater)
LITHE_OPERATOR(>=, GreaterEqual)
LITHE_OPERATOR(&&, LogicalAnd)
LITHE_OPERATOR(||, LogicalOr)
#undef LITHE_OPERATOR

// These make `lhs` name the new value; copies of it keep the old one.
Expr& operator+=(Expr& lhs, const Operand& rhs);
Expr& operator-=(Expr& lhs, const Operand& rhs);
Expr& operator*=(Expr& lhs, const Operand& rhs);
Expr& operator/=(Expr& lhs, const Operand& rhs);

// ---- Reductions.

// One axis, a list such as `{0, 2}`, or by default every axis. An empty
// std::vector is no axis.
class Axes {
 public:
  Axes() = default;
  // NOLINTBEGIN: implicit.
  Axes(int axis) : list_(std::in_place, 1, axis) {}
  Axes(std::initializer_list<int> axes) : list_(axes) {}
  Axes(std::vector<int> axes) : list_(std::move(axes)) {}
  // NOLINTEND

  // Null for every axis.
  const std::optional<std::vector<int>>& list() const { return list_; }

 private:
  std::optional<std::vector<int>> list_;
};

struct ReduceOptions {
  // Whether each reduced axis stays, with a dim of 1.
  bool keepdims = false;
};

// Reducing a ragged axis removes it. An axis that stands before a ragged one
// can be reduced only together with it.
//
// Over nothing, a sum is 0, a product 1, and a mean or a variance NaN.
Expr ReduceSum(const Operand& x, const Axes& axes = {},
               const ReduceOptions& options = {});
Expr ReduceMean(const Operand& x, const Axes& axes = {},
                const ReduceOptions& options = {});
// Divides by the number of elements.
Expr ReduceVariance(const Operand& x, const Axes& axes = {},
                    const ReduceOptions& options = {});
// Gradients are exact where elements are zero.
Expr ReduceProd(const Operand& x, const Axes& axes = {},
                const ReduceOptions& options = {});
// NaN propagates, and ties share the gradient equally. The maximum of an empty
// axis is -inf, and that of an empty ragged row the lowest finite value.
Expr ReduceMax(const Operand& x, const Axes& axes = {},
               const ReduceOptions& options = {});
Expr ReduceMin(const Operand& x, const Axes& axes = {},
               const ReduceOptions& options = {});
// On bools.
Expr ReduceAny(const Operand& x, const Axes& axes = {},
               const ReduceOptions& options = {});
Expr ReduceAll(const Operand& x, const Axes& axes = {},
               const ReduceOptions& options = {});
// log(sum(exp(x))), without overflow.
Expr ReduceLogSumExp(const Operand& x, const Axes& axes = {},
                     const ReduceOptions& options = {});

// The int64 position of the first extreme element, or of the first NaN. An
// empty axis or row is an error.
Expr ArgMax(const Operand& x, int axis = -1);
Expr ArgMin(const Operand& x, int axis = -1);

struct TopKResult {
  Expr values;
  Expr indices;  // int32.
};

// The `k` largest elements of the last axis, which must be uniform and have
// that many, in descending order. Among ties the lower index is first.
TopKResult TopK(const Operand& x, const SizeExpr& k);

struct SortOptions {
  // Whether the largest element is first.
  bool descending = false;
};

// The elements of `x` in order along an axis: if `x` is ragged, along the last
// ragged axis, within each row, or along a later one. Equal elements keep their
// order, and NaN is the largest. Each element's gradient follows it.
Expr Sort(const Operand& x, int axis = -1, const SortOptions& options = {});
// The int64 position on that axis from which Sort takes each element.
Expr ArgSort(const Operand& x, int axis = -1, const SortOptions& options = {});

struct RunningOptions {
  // Whether each result leaves out its own element.
  bool exclusive = false;
  // Whether it runs from the end.
  bool reverse = false;
};

// Running sums, along the last ragged axis or a later one if `x` is ragged.
Expr Cumsum(const Operand& x, int axis = 0, const RunningOptions& options = {});

// result[s, ...] reduces the x[i..., ...] for which ids[i...] is s. `ids`
// covers the leading axes of `x`, in any order; one outside [0, segments) fails
// the call. An empty segment gives 0, 0, the lowest and the highest finite
// value.
Expr SegmentSum(const Operand& x, const Operand& ids, const SizeExpr& segments);
Expr SegmentMean(const Operand& x, const Operand& ids,
                 const SizeExpr& segments);
Expr SegmentMax(const Operand& x, const Operand& ids, const SizeExpr& segments);
Expr SegmentMin(const Operand& x, const Operand& ids, const SizeExpr& segments);

// ---- Products.

struct MatmulOptions {
  // Each swaps the last two axes of its operand first.
  bool transpose_a = false;
  bool transpose_b = false;
};

// `[..., m, k]` times `[..., k, n]`, in floats or integers. Leading axes
// broadcast, and a vector is a row on the left and a column on the right. A
// ragged `[rows, ragged, k]` takes a dense `[k, n]`.
Expr Matmul(const Operand& a, const Operand& b,
            const MatmulOptions& options = {});

// NumPy's einsum: `Einsum("bthd,bshd->bhts", {q, k})`. Operands are multiplied
// from left to right. The axes of a ragged operand, up to its last ragged one,
// must lead the result and be in no dense operand.
Expr Einsum(std::string_view equation, const std::vector<Expr>& operands,
            Location loc = Location::current());

// ---- Layout.

// The elements of a dense value, in order, under another shape. One dim may be
// -1, for whatever is left.
Expr Reshape(const Operand& x, const ShapeExpr& shape);
// Reshapes the last `count` axes, which must be uniform, and keeps the others:
// `ReshapeTrailing(x, 1, {heads, -1})`.
Expr ReshapeTrailing(const Operand& x, int count, const ShapeExpr& dims);
// Inserts an axis of size 1, which is `axis` of the result.
Expr ExpandDims(const Operand& x, int axis);
// Removes an axis, which must have size 1.
Expr Squeeze(const Operand& x, int axis);

// Axis i of the result is axis permutation[i] of `x`. Without a permutation,
// the last two axes swap. Axes up to the last ragged one stay in place.
Expr Transpose(const Operand& x);
Expr Transpose(const Operand& x, const std::vector<int>& permutation);

// Stretches `x` as an elementwise op would.
Expr BroadcastTo(const Operand& x, const ShapeExpr& shape);
Expr BroadcastLike(const Operand& x, const Operand& like);

// Joins values whose other dims are equal. Along a ragged axis it joins row to
// row, and a dense value counts as one with rows of equal length.
Expr Concat(const std::vector<Expr>& values, int axis = 0,
            Location loc = Location::current());
// Joins values of one shape along a new axis.
Expr Stack(const std::vector<Expr>& values, int axis = 0,
           Location loc = Location::current());

// Cuts a uniform axis into parts whose sizes add up to it. One size may be -1,
// for whatever is left.
std::vector<Expr> Split(const Operand& x, const ShapeExpr& sizes, int axis = 0);
// The same with `count` parts of one size.
std::vector<Expr> SplitEvenly(const Operand& x, AnyInt count, int axis = 0);

// What stands before and after a, b, c, d.
enum class PadMode {
  kZeros,      // 0 0 | a b c d | 0 0
  kReflect,    // c b | a b c d | c b
  kReplicate,  // a a | a b c d | d d
  kCircular,   // c d | a b c d | a b
};

// Adds `{before, after}` elements of a scalar on each axis. Axes before the
// last ragged one take `{0, 0}`, and on that one each row is padded.
Expr Pad(const Operand& x,
         const std::vector<std::pair<SizeExpr, SizeExpr>>& paddings,
         const Operand& value = 0);
// The same with elements of `x`. As in NumPy, the pattern repeats if the
// padding is longer than the axis. An empty axis or row gets zeros.
Expr Pad(const Operand& x,
         const std::vector<std::pair<SizeExpr, SizeExpr>>& paddings,
         PadMode mode);
// Repeats `x` multiples[i] times along each axis i. A ragged axis takes 1.
Expr Tile(const Operand& x, const ShapeExpr& multiples);
// Along a ragged axis, each row is reversed within its own length.
Expr Reverse(const Operand& x, const Axes& axes);
// Zeroes x[..., i, j] unless i - j <= lower and j - i <= upper. A negative
// limit is none, so `BandPart(x, -1, 0)` is the lower triangle.
Expr BandPart(const Operand& x, int64_t lower, int64_t upper);

// ---- Selection by index. For slices, see Expr::operator[].

struct GatherOptions {
  int axis = 0;
  // The number of leading axes that `x` and `indices` share: with 1 and an axis
  // of 1, result[b, k] = x[b, indices[b, k]].
  int batch_dims = 0;
};

// Replaces an axis of `x` by the axes of `indices`. An index outside the axis,
// or a negative one, fails the call. Ragged indices give a ragged result; a
// ragged `x` gives whole rows or, with `batch_dims`, elements of each row. The
// shared axes may be ragged too.
Expr Gather(const Operand& x, const Operand& indices,
            const GatherOptions& options = {});

// A dense `x` with updates[i..., ...] added to its row indices[i...]. Repeats
// accumulate in order. An index outside the first axis fails the call. It is
// Scatter's commonest case: axis 0 and ScatterMode::kSum.
Expr ScatterAdd(const Operand& x, const Operand& indices,
                const Operand& updates);

// A dense `x` with `update`, of the same rank, in place of the slice that has
// the shape of `update` and begins at `starts`: an integer scalar or a size for
// each axis. A slice that is not all inside `x` fails the call. On a variable,
// or on loop state whose old value is not used later, it costs only the slice.
//
//   Assign(keys, UpdateSlice(keys, key, {0, position, 0}));
Expr UpdateSlice(const Operand& x, const Operand& update,
                 const std::vector<Operand>& starts);

// NumPy's `x[mask]`: the axes that `mask` covers become one, with the positions
// where it is true. RaggedFromMask keeps the rows apart.
Expr BooleanMask(const Operand& x, const Operand& mask);

}  // namespace lithe

#endif  // LITHE_OPS_H_
