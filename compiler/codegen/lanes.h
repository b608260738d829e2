// Ordinary notation for emitting arithmetic on a scalar or a 1-D vector.

#ifndef LITHE_COMPILER_CODEGEN_LANES_H_
#define LITHE_COMPILER_CODEGEN_LANES_H_

#include <cstdint>

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Builders.h"
#include "runtime/contract/context.h"

namespace lithe::codegen {

// A value, with the means to emit ops on it. Integers are signed and wrap, and
// floats follow IEEE. The operands of an op all have the same lane count.
class Lanes {
 public:
  Lanes(mlir::ImplicitLocOpBuilder& builder, core::CpuLevel level,
        mlir::Value value)
      : builder_(&builder), level_(level), value_(value) {}

  mlir::Value value() const { return value_; }
  mlir::Type type() const { return value_.getType(); }
  mlir::Type element() const;
  bool is_float() const { return mlir::isa<mlir::FloatType>(element()); }
  int width() const { return element().getIntOrFloatBitWidth(); }
  core::CpuLevel level() const { return level_; }
  mlir::ImplicitLocOpBuilder& builder() const { return *builder_; }

  template <typename Op, typename... Arguments>
  Lanes Create(Arguments... arguments) const {
    return {*builder_, level_, Op::create(*builder_, arguments...)};
  }

  // Constants of this type. `Integer` keeps the low bits.
  Lanes Constant(double number) const;
  Lanes Integer(int64_t number) const;

  // Applies a conversion op that gives each lane the type `element`.
  template <typename Op>
  Lanes Convert(mlir::Type element) const {
    return Create<Op>(WithElement(element), value_);
  }
  // The same bits, as integers if these are floats and the other way round.
  Lanes Reinterpret() const;

 private:
  mlir::Type WithElement(mlir::Type element) const;
  Lanes Splat(mlir::TypedAttr scalar) const;

  mlir::ImplicitLocOpBuilder* builder_;
  core::CpuLevel level_;
  mlir::Value value_;
};

Lanes operator-(Lanes x);
Lanes operator+(Lanes x, Lanes y);
Lanes operator-(Lanes x, Lanes y);
Lanes operator*(Lanes x, Lanes y);
Lanes operator/(Lanes x, Lanes y);
Lanes operator&(Lanes x, Lanes y);
Lanes operator|(Lanes x, Lanes y);
Lanes operator^(Lanes x, Lanes y);
Lanes operator<<(Lanes x, int bits);
Lanes operator>>(Lanes x, int bits);

// These give i1 lanes, and order false before true. Only NotEqual holds of NaN.
Lanes Equal(Lanes x, Lanes y);
Lanes NotEqual(Lanes x, Lanes y);
Lanes Less(Lanes x, Lanes y);
Lanes LessEqual(Lanes x, Lanes y);

Lanes Select(Lanes condition, Lanes on_true, Lanes on_false);

// One instruction each on x86. A NaN in `x` passes; one in `bound` is ignored.
Lanes AtLeast(Lanes x, Lanes bound);
Lanes AtMost(Lanes x, Lanes bound);

Lanes Abs(Lanes x);
Lanes CopySign(Lanes magnitude, Lanes sign);

// `coefficients` start with the constant term.
Lanes Polynomial(Lanes x, llvm::ArrayRef<double> coefficients);

// x * y + z on floats, rounded once on the levels that have such an
// instruction.
Lanes MultiplyAdd(Lanes x, Lanes y, Lanes z);

// To the nearest integer, and half to even.
Lanes Round(Lanes x);

// Calls the libm function with this name, or its float variant, on each lane.
Lanes CallLibm(llvm::StringRef name, llvm::ArrayRef<Lanes> arguments);

}  // namespace lithe::codegen

#endif  // LITHE_COMPILER_CODEGEN_LANES_H_
