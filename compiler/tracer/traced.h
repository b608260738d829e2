// What an Expr stands for in the IR.

#ifndef LITHE_COMPILER_TRACER_TRACED_H_
#define LITHE_COMPILER_TRACER_TRACED_H_

#include <string>

#include "compiler/element_types.h"
#include "dialects/lithe/emitter.h"
#include "lithe/expr.h"

namespace lithe::internal {

// Of a tensor value.
inline DType DTypeOf(mlir::Value value) {
  return DTypeOf(ir::TypeOf(value).getElement());
}

// "[batch, 3]".
std::string Describe(llvm::ArrayRef<ir::Size> shape);
// "f32[batch, 3]", of a tensor value.
std::string Describe(mlir::Value value);
// "f32".
std::string Describe(DType dtype);

// One ragged axis, with the uniform axes between it and the ragged axis before.
//
// `[a, b, ragged, c, ragged, d]` has the axes {outer [a, b], splits [a*b + 1],
// total t0} and {outer [c], splits [t0*c + 1], total t1}, and values [t1, d].
struct RaggedAxis {
  // Never empty for the first ragged axis.
  ir::Shape outer;
  // Two axes have provably equal rows if this is the same value.
  mlir::Value splits;
  // The last split.
  ir::Size total;

  ir::Size rows() const { return ir::ShapeOf(splits)[0] - 1; }
};

// A dense value, or the flat values and the rows of a ragged one.
struct Traced {
  Traced(mlir::Value values = nullptr,  // NOLINT: implicit.
         llvm::ArrayRef<RaggedAxis> ragged = {})
      : values(values), ragged(ragged) {}

  // False for the result of a step that failed.
  explicit operator bool() const { return values != nullptr; }

  bool is_ragged() const { return !ragged.empty(); }
  DType dtype() const { return DTypeOf(values); }
  // The shape that the user sees, with Size::Varying() on each ragged axis.
  ir::Shape shape() const;
  int rank() const { return static_cast<int>(shape().size()); }
  // The position of ragged[level] in shape().
  int AxisOf(int level) const;
  // The axis of shape() that axis 0 of `values` stands at: the last ragged one,
  // or 0. Axis `a` after it is axis `a - flat_axis()` of `values`.
  int flat_axis() const { return is_ragged() ? AxisOf(ragged.size() - 1) : 0; }
  Traced WithValues(mlir::Value other) const { return {other, ragged}; }

  mlir::Value values;
  llvm::SmallVector<RaggedAxis, 1> ragged;  // Outermost first.
};

// "f32[batch, ragged, 3]".
std::string Describe(const Traced& value);
// The same, where Size::Varying() stands for a ragged axis.
std::string Describe(DType dtype, llvm::ArrayRef<ir::Size> shape);

// Between `[rows + 1]` splits and `[rows]` i64 lengths.
mlir::Value LengthsOfSplits(ir::Emitter& emit, mlir::Value splits);
mlir::Value SplitsOfLengths(ir::Emitter& emit, mlir::Value lengths);

// The same elements, with each axis ragged for which `ragged` is true. That
// includes those that are ragged already, and not the first.
Traced MakeRagged(ir::Emitter& emit, const Traced& x,
                  llvm::ArrayRef<bool> ragged);

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_TRACER_TRACED_H_
