// The geometry of sliding windows.

#ifndef LITHE_COMPILER_FORMULAS_WINDOWS_H_
#define LITHE_COMPILER_FORMULAS_WINDOWS_H_

#include "compiler/formulas/expand.h"

namespace lithe::formulas {

// The window on one space axis. T is the Size of a uniform axis, or the Term of
// the lengths of ragged rows.
struct Window {
  int64_t size;
  int64_t stride;
  int64_t dilation;
  int64_t before = 0;
  int64_t after = 0;
  // Whether the padding follows from the length instead.
  bool same = false;

  int64_t span() const { return (size - 1) * dilation + 1; }
  // The least length that has a window.
  int64_t shortest() const { return same ? 1 : span() - before - after; }

  template <typename T>
  T Outputs(const T& length) const {
    return internal::Quotient(
        internal::AtLeast(length + (stride - shortest()), 0), stride);
  }
  template <typename T>
  T TotalPadding(const T& length) const {
    if (!same) return internal::Lift(before + after, length);
    return internal::AtLeast(
        Outputs(length) * stride - length + (span() - stride), 0);
  }
  template <typename T>
  T PaddingBefore(const T& length) const {
    return same ? internal::Quotient(TotalPadding(length), 2)
                : internal::Lift(before, length);
  }
};

// For each position in the window of an op, its *tap* is the input element at
// that position of every window.
class Taps {
 public:
  // `output` has the shape of the forward op's result.
  template <typename Op>
  Taps(ir::Emitter& emit, Op op, mlir::Value output)
      : emit_(emit),
        splits_(op.getSplits()),
        input_(ir::ShapeOf(op.getInput()).drop_back()),
        output_(ir::ShapeOf(output).drop_back()) {
    for (auto [i, size] : llvm::enumerate(op.getWindow())) {
      axes_.push_back({size, op.getStrides()[i], op.getDilations()[i],
                       op.getPadding()[2 * i], op.getPadding()[2 * i + 1],
                       op.getSame()});
    }
  }

  int64_t count() const;
  bool HasPadding() const;
  // The dims before the channels.
  llvm::ArrayRef<ir::Size> input_dims() const { return input_; }

  // The taps, in row-major order, of a value whose shape starts with
  // input_dims().
  ValueList Take(mlir::Value x, double padding = 0) const;
  // The transpose of Take: sums each tap into the places that it came from.
  mlir::Value PutBack(llvm::ArrayRef<mlir::Value> taps) const;

 private:
  // Where one tap of ragged rows lies among the flat values.
  struct Source {
    mlir::Value index;
    mlir::Value is_real;  // Null if there is no padding.
  };

  ir::Size PaddedLength(size_t axis) const;
  bool TakesEachRowOnce() const;
  // Flat values get a row to spare if an empty row can have windows.
  int64_t SpareRows() const { return axes_[0].shortest() <= 0 ? 1 : 0; }
  llvm::SmallVector<Source> Sources() const;
  Term WhereReal(const Source& source, mlir::Value tap, double padding) const;
  mlir::Value PutBackDense(llvm::ArrayRef<mlir::Value> taps, size_t axis) const;

  ir::Emitter& emit_;
  ValueList splits_;
  ir::Shape input_;
  ir::Shape output_;
  llvm::SmallVector<Window> axes_;
};

}  // namespace lithe::formulas

#endif  // LITHE_COMPILER_FORMULAS_WINDOWS_H_
