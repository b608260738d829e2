// Indexing and slicing with square brackets.

#include "compiler/masks/rules.h"
#include "compiler/ops/operands.h"
#include "compiler/ops/rows.h"

namespace lithe {
namespace {

using internal::AtLeast;
using internal::AtMost;
using internal::Describe;
using internal::Elements;
using internal::GatherAxis;
using internal::Lift;
using internal::Named;
using internal::OpContext;
using internal::Quotient;
using internal::RaggedAxis;
using internal::RowSizes;
using internal::RowStarts;
using internal::Selection;
using internal::SliceAxis;
using internal::Term;
using internal::Traced;
using ir::Predicate;
using ir::ShapeOf;
using ir::Size;
using mlir::Value;

// In these templates, T is the Size of a uniform axis or the Term of the
// lengths of ragged rows.

// A negative position counts from the end.
template <typename T>
T FromEitherEnd(const Size& position, const T& length) {
  Size is_negative = AtMost(AtLeast(0 - position, 0), 1);
  if (is_negative == 0) return Lift(position, length);
  return length * is_negative + position;
}

template <typename T>
struct Run {
  T start;  // Out of range only if the run is empty.
  T count;
};

template <typename T>
Run<T> Resolve(OpContext& op, const Slice& slice, const T& length) {
  auto bound = [&](const SizeExpr& size) {
    return FromEitherEnd(op.GetSize(size), length);
  };
  int64_t stride = std::abs(slice.step);
  auto run = [&](const T& start, const T& span) {
    T count = AtLeast(span, 0);
    return Run<T>{start,
                  stride == 1 ? count : Quotient(count + (stride - 1), stride)};
  };
  if (slice.step > 0) {
    T start = slice.start ? AtLeast(bound(*slice.start), 0) : Lift(0, length);
    T stop = slice.stop ? AtMost(bound(*slice.stop), length) : length;
    return run(start, stop - start);
  }
  T start = slice.start ? AtMost(bound(*slice.start), length - 1) : length - 1;
  T stop = slice.stop ? AtLeast(bound(*slice.stop), -1) : Lift(-1, length);
  return run(start, start - stop);
}

// Takes one subscript from `axis` of a value.
class Subscripter {
 public:
  // `where` names the axis as the user wrote it.
  Subscripter(OpContext& op, const Traced& x, int axis, std::string where)
      : op_(op),
        emit_(op.emit()),
        x_(x),
        axis_(axis),
        level_(PlaceOf(x.ragged, axis).level),
        length_(x.shape()[axis]),
        where_(std::move(where)) {}

  Traced operator()(const Slice& slice) {
    // Far beyond any size, and far from overflow.
    constexpr int64_t kLongestStep = int64_t{1} << 40;
    if (slice.step == 0) return op_.Fail("the step of a slice must not be 0");
    if (!slice.start && !slice.stop && slice.step == 1) return x_;
    Slice bounded(slice.start, slice.stop,
                  std::clamp(slice.step, -kLongestStep, kLongestStep));
    if (length_.IsVarying()) {
      const RaggedAxis& rows = x_.ragged[level_];
      Run<Term> run = Resolve(op_, bounded, RowSizes(emit_, rows.splits));
      if (!op_.ok()) return {};
      return TakeRanges(op_, x_, level_, rows.outer,
                        RowStarts(emit_, rows.splits) + run.start, run.count,
                        bounded.step, Selection::kAny);
    }
    Run<Size> run = Resolve(op_, bounded, length_);
    return Rearrange(op_, x_, axis_, [&](Value value, int at) {
      return SliceAxis(emit_, value, at, run.start, run.count, bounded.step);
    });
  }

  Traced operator()(const SizeExpr& size) {
    Size index = op_.GetSize(size);
    if (!op_.ok()) return {};
    if (length_.IsVarying()) return TakeFromRows(emit_.SizeValue(index));
    return Rearrange(op_, x_, axis_, [&](Value value, int at) -> Value {
      std::string message =
          "index {s0} is out of range for size {s2} on " + where_;
      value = op_.CheckSizes(value, index, Predicate::kLt, length_, message,
                             length_);
      value = op_.CheckSizes(value, index, Predicate::kGe, 0 - length_, message,
                             length_);
      if (!op_.ok()) return {};
      ir::Shape shape(ShapeOf(value));
      shape.erase(shape.begin() + at);
      return emit_.Reshape(
          emit_.Slice(value, at, FromEitherEnd(index, length_), 1), shape);
    });
  }

  Traced operator()(const Expr& traced) {
    Named index = GetOperand(op_, traced, "the index", Elements::kIntegers);
    if (!op_.ok()) return {};
    if (index.value.rank() != 0) {
      return op_.Fail("needs a scalar, but " + Describe(index) +
                      "; take several positions with Gather");
    }
    Term wide = Term(emit_, index.value.values).ToInt64();
    if (length_.IsVarying()) return TakeFromRows(wide);
    Term position = CheckPosition(wide, wide.Like(length_), "size {v1}");
    return Rearrange(op_, x_, axis_, [&](Value value, int at) {
      return GatherAxis(emit_, value, at, position);
    });
  }

 private:
  Term CheckPosition(const Term& index, const Term& length,
                     const std::string& range) {
    Term position = Where(index < 0, index + length, index);
    return {emit_, op_.Check((position >= 0) & (position < length), position,
                             "index {v0} is out of range for " + range +
                                 " on " + where_,
                             {index, length})};
  }

  Traced TakeFromRows(Value index) {
    const RaggedAxis& rows = x_.ragged[level_];
    Term lengths = RowSizes(emit_, rows.splits);
    Term position =
        CheckPosition(lengths.Like(index), lengths, "row {i}, of length {v1},");
    Traced taken =
        TakeItems(op_, x_, level_, RowStarts(emit_, rows.splits) + position,
                  Selection::kAny);
    return MakeLevelUniform(emit_, taken, level_, rows.outer);
  }

  OpContext& op_;
  ir::Emitter& emit_;
  const Traced& x_;
  int axis_;
  size_t level_;
  Size length_;
  std::string where_;
};

}  // namespace

Expr Expr::operator[](const Subscripts& subscripts) const {
  OpContext op("Index", subscripts.location());
  if (masked::Follows(*this)) return masked::Index(*this, subscripts);
  Traced x = op.Get(*this);
  if (!op.ok()) return {};
  std::string type = Describe(x);
  if (std::ssize(subscripts.axes()) > x.rank()) {
    return op.Fail(std::to_string(subscripts.axes().size()) +
                   " subscripts are too many for " + type);
  }
  int axis = 0;
  for (auto [given, subscript] : llvm::enumerate(subscripts.axes())) {
    x = std::visit(Subscripter(op, x, axis,
                               "axis " + std::to_string(given) + " of " + type),
                   subscript);
    if (!op.ok()) return {};
    if (std::holds_alternative<Slice>(subscript)) ++axis;
  }
  return op.Result(x);
}

}  // namespace lithe
