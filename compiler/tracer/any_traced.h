// Dense, ragged and array values alike, as they enter and leave regions.

#ifndef LITHE_COMPILER_TRACER_ANY_TRACED_H_
#define LITHE_COMPILER_TRACER_ANY_TRACED_H_

#include <optional>
#include <string>

#include "compiler/tracer/op_context.h"
#include "lithe/internal/structure.h"

namespace lithe::internal {

// For an array, `values` is the array and nothing else of Traced applies.
struct AnyTraced : Traced {
  AnyTraced(Traced value = {},  // NOLINT: implicit.
            std::optional<ir::Size> fixed_size = std::nullopt)
      : Traced(std::move(value)), fixed_size(std::move(fixed_size)) {}

  bool is_array() const { return mlir::isa<ir::ArrayType>(values.getType()); }
  // The type of the (flat) values, or of an array's elements.
  ir::TensorType tensor_type() const;

  std::optional<ir::Size> fixed_size;
};

using AnyTracedList = llvm::SmallVector<AnyTraced, 2>;

std::string DescribeArray(DType dtype, llvm::ArrayRef<ir::Size> element);
std::string Describe(const AnyTraced& value);

// OpContext::Get and Result, for values of any kind.
AnyTraced GetAny(OpContext& op, const AnyExpr& value);
AnyTracedList GetAll(OpContext& op, const Flat& values);
AnyExpr AnyResult(OpContext& op, const AnyTraced& value);
Flat AllResults(OpContext& op, llvm::ArrayRef<AnyTraced> values);

// Array ops that loops need too. `index` is known not negative.
mlir::Value ArraySize(ir::Emitter& emit, mlir::Value array);
mlir::Value ReadElement(OpContext& op, const AnyTraced& array,
                        mlir::Value index);
// A ragged value with a row for each element.
Traced JoinElements(OpContext& op, const AnyTraced& array);

// A bool scalar.
mlir::Value GetCondition(OpContext& op, const Operand& condition);

// Runs `body`, unless it is part of a recursion that seems not to end.
void RunUnlessEndless(llvm::function_ref<void()> body);

// What an op with a body does once the trace has failed. The body still runs,
// on empty values, so that a std::vector of results has its usual length.
template <typename Result, typename... Parameters>
Failed SkipBody(const std::function<Result(const Parameters&...)>& body) {
  RunUnlessEndless([&] { body(Parameters()...); });
  return {};
}

// A new value equal to a tensor or an array. For an array, `type` may have `?`
// where the array's own type has a size.
mlir::Value Identity(ir::Emitter& emit, mlir::Value value, mlir::Type type);
// `value` if no handle holds it yet, else an Identity of it.
mlir::Value HoldAlone(OpContext& op, mlir::Value value);

// Whether they agree in all but dims and row lengths.
bool SameStructure(const AnyTraced& lhs, const AnyTraced& rhs);

// `value` with the type and the rows of `like`, checked at run time if need be.
// The message calls it `what`, and ends with `hint(axis)` for a dim.
AnyTraced Conform(OpContext& op, const AnyTraced& value, const AnyTraced& like,
                  const std::string& what,
                  llvm::function_ref<std::string(int axis)> hint = nullptr);

// Conforms what a loop body returns to `state`, value by value.
AnyTracedList ConformState(OpContext& op, const Flat& next,
                           llvm::ArrayRef<AnyTraced> state);
// Fails the op unless a body returned `wanted` values as its next state.
bool CheckStateCount(OpContext& op, size_t found, size_t wanted);

// A ragged value's leaves are those of core::Executable; any other is one leaf.
using Leaves = llvm::SmallVector<mlir::Value, 3>;
Leaves ToLeaves(ir::Emitter& emit, const Traced& value);
// The carriers give the dims, and splits are reshaped to agree with them.
Traced FromLeaves(ir::Emitter& emit, mlir::ValueRange leaves);
inline bool IsSplitsLeaf(size_t leaf) { return leaf % 2 == 1; }

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_TRACER_ANY_TRACED_H_
