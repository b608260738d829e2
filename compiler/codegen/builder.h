// Short ways to emit the llvm dialect's integers, pointers and memory accesses.

#ifndef LITHE_COMPILER_CODEGEN_BUILDER_H_
#define LITHE_COMPILER_CODEGEN_BUILDER_H_

#include "compiler/element_types.h"
#include "dialects/lithe/ops.h"
#include "runtime/contract/context.h"

namespace lithe::codegen {

// What an element is in a register. A bfloat16 is its bits: LLVM's own type
// would bring calls of library functions, and other code on each CPU.
mlir::Type HeldType(mlir::Type element);
mlir::TypedAttr HeldValue(mlir::TypedAttr scalar);
// What it is in memory: a bool takes a byte.
mlir::Type StoredType(mlir::Type element);
int64_t ElementBytes(mlir::Type element);
using internal::ElementOf;

enum class Arithmetic {
  kAdd,
  kSub,
  kMul,
  kUnsignedDiv,
  kUnsignedRem,
  kSignedDiv,
  kMin,
  kMax,
  kAnd,
  kEqual,
  kUnsignedLess,
  // Stops at a number too large to allocate, instead of wrapping.
  kSaturatingMul,
};

class Builder : public mlir::ImplicitLocOpBuilder {
 public:
  using Value = mlir::Value;
  using mlir::ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  virtual ~Builder() = default;

  mlir::Type PointerType();

  virtual Value Int(int64_t value);
  // On integers or vectors of them.
  virtual Value Compute(Arithmetic kind, Value lhs, Value rhs);
  Value Add(Value lhs, Value rhs) {
    return Compute(Arithmetic::kAdd, lhs, rhs);
  }
  Value Sub(Value lhs, Value rhs) {
    return Compute(Arithmetic::kSub, lhs, rhs);
  }
  Value Mul(Value lhs, Value rhs) {
    return Compute(Arithmetic::kMul, lhs, rhs);
  }

  Value Evaluate(const ir::Size& size,
                 llvm::function_ref<Value(const ir::Size::Atom&)> atom,
                 Arithmetic multiply);
  // An atom that is not a symbol, given the values of its operands.
  Value EvaluateCall(const ir::Size::Atom& atom, Value lhs, Value rhs);

  // The address of element `index`, which may be a vector of indices.
  Value ElementAddress(Value base, mlir::Type element, Value index);
  // Fields of the runtime's structs, and arguments of kernels.
  Value FieldAddress(Value base, size_t offset);
  Value LoadField(mlir::Type type, Value base, size_t offset);
  void StoreField(Value value, Value base, size_t offset);

  // Starts an llvm.func that returns nothing, at the end of `module`, and moves
  // the insertion point into it.
  mlir::Block* BeginFunction(mlir::ModuleOp module, llvm::StringRef name,
                             llvm::ArrayRef<mlir::Type> parameters);
};

}  // namespace lithe::codegen

#endif  // LITHE_COMPILER_CODEGEN_BUILDER_H_
