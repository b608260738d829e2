// Finds what a loop computes anew on each trip, and moves it before the loop.

#ifndef LITHE_COMPILER_TRANSFORMS_INVARIANTS_H_
#define LITHE_COMPILER_TRANSFORMS_INVARIANTS_H_

#include "compiler/transforms/regions.h"
#include "mlir/IR/IRMapping.h"

namespace lithe {

// The values of a loop that are the same on every trip.
class Invariants {
 public:
  Invariants(mlir::Operation* loop, IsBound outside)
      : body_(loop->getRegion(0).front()), outside_(outside), before_(loop) {}

  bool Contains(mlir::Value value) const {
    return value.getParentBlock() != &body_ || inside_.contains(value);
  }

  // No op that gives one of these a slope of its own is taken to be invariant.
  void KeepSlopesOf(llvm::DenseSet<mlir::Value> values) {
    kept_ = std::move(values);
  }
  const llvm::DenseSet<mlir::Value>& kept() const { return kept_; }

  // Takes the ops of the body in order. Returns whether `op` is invariant.
  bool Visit(mlir::Operation* op);

  // An equal value from before the loop.
  mlir::Value Outside(mlir::Value value);

 private:
  mlir::Block& body_;
  IsBound outside_;
  mlir::OpBuilder before_;
  llvm::DenseSet<mlir::Value> inside_;
  llvm::DenseSet<mlir::Value> kept_;
  mlir::IRMapping copies_;
};

// The float values of a loop's body whose gradient may be cut off, element by
// element, by a choice that differs from trip to trip. Autodiff keeps such
// zeros exact only within a body, so a slope above them must stay in it until
// then.
llvm::DenseSet<mlir::Value> AboveChoices(mlir::Operation* loop,
                                         IsBound outside);

// Visits the loop's body with `invariants`, and moves those that are worth it.
void HoistInvariants(mlir::Operation* loop, Invariants& invariants,
                     bool before_autodiff);

}  // namespace lithe

#endif  // LITHE_COMPILER_TRANSFORMS_INVARIANTS_H_
