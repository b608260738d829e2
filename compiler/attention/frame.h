// Follows the axes of attention's weights back through the ops that only move
// elements, so that a pattern need not care how its values are laid out.

#ifndef LITHE_COMPILER_ATTENTION_FRAME_H_
#define LITHE_COMPILER_ATTENTION_FRAME_H_

#include <optional>

#include "dialects/lithe/emitter.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/SetVector.h"

namespace lithe::attention {

// Numbers of a frame's axes, outermost first.
using Axes = llvm::SmallVector<int, 2>;
// In an order of axes, this stands for a dim of 1.
inline constexpr int kNoAxis = -1;

// A value, as seen from a frame.
struct Seen {
  struct Axis {
    // Those that it runs over together. With none, one index is taken.
    Axes axes;
    // If only a part of it is taken.
    std::optional<ir::Size> start;
  };

  Seen With(mlir::Value other) const { return {other, axes}; }

  mlir::Value value;
  llvm::SmallVector<Axis, 4> axes;
};

// The op that made `value`. Null if a gradient is taken with respect to it, for
// then it stands for itself.
mlir::Operation* ProducerOf(mlir::Value value);
template <typename Op>
Op Producer(mlir::Value value) {
  return mlir::dyn_cast_if_present<Op>(ProducerOf(value));
}

// Whether a frame may see through the op. It may be null.
bool OnlyMoves(mlir::Operation* op);

class Frame {
 public:
  // Adds the axes of the weights, in their order, but for dims of 1.
  explicit Frame(llvm::ArrayRef<ir::Size> weights);
  // Another axis, such as the width of a head.
  int Add(const ir::Size& dim);
  // A value that has the dims of the weights, or 1 in place of some.
  Seen Of(mlir::Value value) const;
  // That of each dim of the weights, or kNoAxis.
  llvm::ArrayRef<int> order() const { return order_; }
  // None, or the one for a dim of the weights that counts from the end.
  Axes FromEnd(int index) const;

  // A reshape of one of `values` may divide any axis but `whole` into parts.
  void AllowParts(const llvm::DenseSet<mlir::Value>* values, int whole) {
    divisible_ = values;
    whole_ = whole;
  }
  // With each divided axis replaced by its parts.
  Axes Parts(llvm::ArrayRef<int> axes) const;
  Axes Parts(const Seen& x) const;
  ir::Shape DimsOf(llvm::ArrayRef<int> order) const;

  // The earliest value that has the elements of `x`.
  Seen Trace(Seen x);
  bool Same(const Seen& a, const Seen& b) const;
  // Whether `x` has each element of the weights at its row-major position.
  bool IsInOrder(const Seen& x) const;
  bool Spans(const Seen& x, llvm::ArrayRef<int> any_of) const;

  // `x` with its axes in `order`, and a dim of 1 for those that it lacks.
  mlir::Value Place(ir::Emitter& emit, Seen x, llvm::ArrayRef<int> order) const;

  // The checks that Trace has seen through.
  llvm::ArrayRef<mlir::Operation*> checks() const {
    return checks_.getArrayRef();
  }

 private:
  struct Axis {
    ir::Size dim;
    Axes parts;
  };

  std::optional<Seen> Before(const Seen& x);
  std::optional<Seen> BeforeReshape(const Seen& x, mlir::Value input);

  llvm::SmallVector<Axis> axes_;
  Axes order_;
  const llvm::DenseSet<mlir::Value>* divisible_ = nullptr;
  int whole_ = kNoAxis;
  llvm::SetVector<mlir::Operation*> checks_;
};

}  // namespace lithe::attention

#endif  // LITHE_COMPILER_ATTENTION_FRAME_H_
