// Formulas on dense IR values, for the bodies of ops.

#ifndef LITHE_COMPILER_FORMULAS_TERM_H_
#define LITHE_COMPILER_FORMULAS_TERM_H_

#include <concepts>
#include <variant>

#include "dialects/lithe/emitter.h"

namespace lithe::internal {

// A tensor value whose operators emit ops. Nothing is checked.
class Term {
 public:
  // The other side of an operator. A number or a size takes the type of the
  // term, and a value is broadcast to its shape.
  class Other {
   public:
    // NOLINTBEGIN: implicit.
    Other(const Term& term) : value_(term.value_) {}
    Other(mlir::Value value) : value_(value) {}
    Other(const ir::Size& size) : value_(size) {}
    Other(std::integral auto number) : value_(ir::Size(number)) {}
    Other(double number) : value_(number) {}
    // NOLINTEND

   private:
    friend Term;
    std::variant<mlir::Value, ir::Size, double> value_;
  };

  Term(ir::Emitter& emit, mlir::Value value) : emit_(&emit), value_(value) {}

  operator mlir::Value() const { return value_; }  // NOLINT: implicit.
  ir::Emitter& emit() const { return *emit_; }
  ir::TensorType type() const { return ir::TypeOf(value_); }
  llvm::ArrayRef<ir::Size> shape() const { return ir::ShapeOf(value_); }

  // `other`, with the shape of this term.
  Term Like(const Other& other) const;
  // The least and the greatest finite value of the element type.
  Term Lowest() const;
  Term Highest() const;

  Term Apply(ir::UnaryKind kind) const;
  Term Apply(ir::BinaryKind kind, const Other& rhs) const;
  Term Compare(ir::Predicate predicate, const Other& rhs) const;
  Term Cast(mlir::Type element) const;
  Term ToInt64() const { return Cast(emit_->getI64Type()); }
  Term Reshape(llvm::ArrayRef<ir::Size> shape) const;
  Term Flatten() const { return Reshape({type().Count()}); }
  // The rows at the given vector of indices.
  Term At(mlir::Value indices) const;
  // The transpose of a broadcast from `target`, which has the same rank.
  Term SumTo(llvm::ArrayRef<ir::Size> target) const;
  Term StopGradient() const;

  Term operator-() const { return Apply(ir::UnaryKind::kNeg); }
  Term operator+(const Other& rhs) const;
  Term operator-(const Other& rhs) const;
  Term operator*(const Other& rhs) const;
  Term operator/(const Other& rhs) const;
  Term operator&(const Other& rhs) const;
  Term operator|(const Other& rhs) const;
  Term operator<(const Other& rhs) const;
  Term operator<=(const Other& rhs) const;
  Term operator>(const Other& rhs) const;
  Term operator>=(const Other& rhs) const;
  Term Equals(const Other& rhs) const;
  Term Differs(const Other& rhs) const;

 private:
  Term With(mlir::Value value) const { return {*emit_, value}; }

  ir::Emitter* emit_;
  mlir::Value value_;
};

Term Iota(ir::Emitter& emit, llvm::ArrayRef<ir::Size> shape, int axis = 0);
// `on_true` has the shape of the result.
Term Where(const Term& condition, const Term& on_true,
           const Term::Other& on_false);

// These have one spelling for terms and sizes, so that one formula serves the
// length of a dense axis and the lengths of ragged rows.
Term AtLeast(const Term& x, const Term::Other& bound);
Term AtMost(const Term& x, const Term::Other& bound);
Term Quotient(const Term& x, const Term::Other& divisor);
inline Term Lift(const ir::Size& size, const Term& like) {
  return like.Like(size);
}
inline ir::Size AtLeast(const ir::Size& x, const ir::Size& bound) {
  return ir::Size::Max(x, bound);
}
inline ir::Size AtMost(const ir::Size& x, const ir::Size& bound) {
  return ir::Size::Min(x, bound);
}
inline ir::Size Quotient(const ir::Size& x, const ir::Size& divisor) {
  return ir::Size::FloorDiv(x, divisor);
}
inline ir::Size Lift(const ir::Size& size, const ir::Size& /*like*/) {
  return size;
}

using ValueList = llvm::SmallVector<mlir::Value>;

// `output`, with `backward` giving the gradient of each input from that of the
// output. Second derivatives pass through the values that `backward` uses, so
// the ordinary gradient rules must be right for those.
Term WithGradient(llvm::ArrayRef<mlir::Value> inputs, const Term& output,
                  llvm::function_ref<ValueList(Term)> backward);

// The dims of `first`, then those of `second`.
ir::Shape Join(llvm::ArrayRef<ir::Size> first, llvm::ArrayRef<ir::Size> second);

// `x` with `count` axes, from `from` on, moved to stand from `to` on.
mlir::Value MoveAxes(ir::Emitter& emit, mlir::Value x, int from, int count,
                     int to);

// Emitter::Slice, where an empty slice may start anywhere.
mlir::Value SliceAxis(ir::Emitter& emit, mlir::Value x, int axis,
                      const ir::Size& start, const ir::Size& length,
                      int64_t step = 1);

// `x` with `axis` replaced by the axes of `indices`, which are in range.
mlir::Value GatherAxis(ir::Emitter& emit, mlir::Value x, int axis,
                       mlir::Value indices);

// `x` with copies of the scalar `fill`, or zeros if it is null, around an axis.
mlir::Value PadAxis(ir::Emitter& emit, mlir::Value x, int axis,
                    const ir::Size& before, const ir::Size& after,
                    mlir::Value fill);

// `[batch..., m, k]` times `[batch..., k, n]`, in floats or integers.
mlir::Value MultiplyMatrices(ir::Emitter& emit, mlir::Value lhs,
                             mlir::Value rhs);
// `[..., k]` times `[k, n]`, as one product of two matrices.
mlir::Value MultiplyLastAxis(ir::Emitter& emit, mlir::Value lhs,
                             mlir::Value rhs);

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_FORMULAS_TERM_H_
