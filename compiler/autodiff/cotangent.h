// The sum of the contributions to one value's gradient.

#ifndef LITHE_COMPILER_AUTODIFF_COTANGENT_H_
#define LITHE_COMPILER_AUTODIFF_COTANGENT_H_

#include "dialects/lithe/emitter.h"

namespace lithe::autodiff {

// Floats, and arrays of them.
bool IsDifferentiable(mlir::Type type);

// `type` with `?` for every dim, as the element of an array.
mlir::Type AnyShape(mlir::Type type);

// A tensor's own type, but f32 for bf16, in which a sum would lose its small
// terms. The cotangent of an array has elements of any shape, so it fits
// wherever the array flows.
mlir::Type CotangentType(mlir::Type type);

// The cotangent that adds nothing to one of a value of this type.
mlir::Value Zeros(ir::Emitter& emit, mlir::Type type);

// The same value under a type whose sizes are the same at run time.
mlir::Value Retype(ir::Emitter& emit, mlir::Value value, mlir::Type type);

// Contributions that touch only a part of the value wait until the total is
// needed, so that none costs as much as the whole value.
class Cotangent {
 public:
  Cotangent() = default;
  explicit Cotangent(mlir::Value sum) : sum_(sum) {}

  void Add(ir::Emitter& emit, mlir::Value whole);

  struct Slice {
    mlir::Value value;
    int axis;
    ir::Size start;
    int64_t step;
    mlir::Location loc;
  };
  void AddSlice(Slice slice) { slices_.push_back(std::move(slice)); }

  // Rows of a tensor at a vector of indices, or one slot of an array.
  struct Indexed {
    mlir::Value value;
    mlir::Value index;
    mlir::Location loc;
  };
  void AddIndexed(Indexed indexed) { indexed_.push_back(indexed); }

  // Null if nothing was added. `type` is that of the value.
  mlir::Value Total(ir::Emitter& emit, mlir::Type type);

 private:
  void JoinSlices(ir::Emitter& emit, ir::TensorType type, int axis);

  mlir::Value sum_;
  std::vector<Slice> slices_;
  std::vector<Indexed> indexed_;
};

}  // namespace lithe::autodiff

#endif  // LITHE_COMPILER_AUTODIFF_COTANGENT_H_
