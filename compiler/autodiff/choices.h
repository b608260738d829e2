// Which elements of a value reach the outputs through the choices made from it.
//
// A select gives the side that it did not choose a cotangent of zero, but zero
// times an infinite or NaN slope is NaN. So a cotangent may come with a
// *chosen* mask, and is exactly zero where that is false. A null mask is all
// true. A zero that only happens to be one is not in it, so a NaN on the chosen
// side stays.

#ifndef LITHE_COMPILER_AUTODIFF_CHOICES_H_
#define LITHE_COMPILER_AUTODIFF_CHOICES_H_

#include <vector>

#include "compiler/autodiff/cotangent.h"
#include "llvm/ADT/DenseMap.h"

namespace lithe::autodiff {

class Choices : private mlir::OpBuilder::Listener {
 public:
  using Value = mlir::Value;

  // Masks are emitted wherever `emit` stands at the time.
  explicit Choices(const ir::Emitter& emit) : emit_(emit) {}

  // For ops that compute masks. Most masks meet no slope that needs them, and
  // EraseUnused removes those again.
  ir::Emitter Emit();
  void EraseUnused();

  // Each contribution to the cotangent of `value` is noted by one of these.
  void Add(Value value, Value chosen);
  // For one to a part of it: the caller adds Counted(chosen) to the result.
  Cotangent& PartsOf(Value value) { return unions_[value].parts; }
  Value Counted(Value chosen);

  // Where any contribution so far is chosen.
  Value Of(Value value);
  // Either may be null.
  Value Both(Value lhs, Value rhs);

 private:
  struct Union {
    bool everywhere = false;
    Value whole;
    Cotangent parts;
  };

  // NOLINTNEXTLINE: MLIR's name.
  void notifyOperationInserted(mlir::Operation* op,
                               mlir::OpBuilder::InsertPoint) override {
    emitted_.push_back(op);
  }

  const ir::Emitter& emit_;
  llvm::DenseMap<Value, Union> unions_;
  std::vector<mlir::Operation*> emitted_;
};

// `contribution` with zeros where it is not chosen.
mlir::Value OnlyWhere(ir::Emitter& emit, mlir::Value chosen,
                      mlir::Value contribution);

// Where `x` decided a maximum or a minimum: it equals that, or is NaN.
mlir::Value Wins(ir::Emitter& emit, mlir::Value x, mlir::Value equals_extreme);

// The number in every element of a float `value`, if it is a constant.
std::optional<double> ConstantOf(mlir::Value value);

}  // namespace lithe::autodiff

#endif  // LITHE_COMPILER_AUTODIFF_CHOICES_H_
