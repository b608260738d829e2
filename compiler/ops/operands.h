// Takes the operands of an op, and says what is wrong with them. Like the
// methods of OpContext, each function gives an empty value once the trace has
// failed.

#ifndef LITHE_COMPILER_OPS_OPERANDS_H_
#define LITHE_COMPILER_OPS_OPERANDS_H_

#include <optional>
#include <string>

#include "compiler/formulas/term.h"
#include "compiler/tracer/op_context.h"
#include "lithe/ops.h"

namespace lithe::internal {

// An op computes with kFloats and kNumbers, so it gets bfloat16 as float32.
enum class Elements { kAny, kFloats, kIntegers, kNumbers, kBools };

// An operand, and what messages call it.
struct Named {
  std::string role;
  Traced value;
  bool was_bfloat16 = false;
};

// "x is f32[n, 3]".
std::string Describe(const Named& operand);
// "lhs is f32[n] and rhs is f32[m]".
std::string Describe(const Named& first, const Named& second);

// A host number that must be a float and meets nothing is float32.
Named GetOperand(OpContext& op, const Operand& operand, std::string role,
                 Elements elements = Elements::kAny,
                 std::optional<DType> meets = std::nullopt);

// Operands that must have one element type.
using RoleAndOperand = std::pair<std::string, const Operand*>;
llvm::SmallVector<Named, 3> GetOperands(OpContext& op,
                                        llvm::ArrayRef<RoleAndOperand> operands,
                                        Elements elements);
// The same for a list, whose members are called "`stem` 0" and so on.
llvm::SmallVector<Named, 3> GetOperandList(OpContext& op,
                                           const std::vector<Expr>& list,
                                           const std::string& stem,
                                           Elements elements);

mlir::Value GetScalar(OpContext& op, const Operand& operand, std::string role,
                      DType dtype);

// The same for a value to pad with, where 0 also stands for false.
mlir::Value GetPadding(OpContext& op, const Operand& operand, DType dtype);

// Ascending and distinct.
llvm::SmallVector<int> GetAxes(OpContext& op, const Axes& axes, int rank);

// `size`, checked not to be negative, in a form that never is.
ir::Size CheckDim(OpContext& op, const ir::Size& size, const std::string& role);
ir::Size GetDim(OpContext& op, const SizeExpr& size, const std::string& role);
ir::Shape GetDims(OpContext& op, const ShapeExpr& shape);

// Whether the trace is still good, and `x` has at least `rank` axes.
bool RequireRank(OpContext& op, const Named& x, int rank);
// The same for its last `count` axes being uniform. `advice` ends the message.
bool RequireUniformTail(OpContext& op, const Named& x, int count,
                        const std::string& advice);

// Advice for an op that cannot work across ragged rows.
inline constexpr char kMapOrPad[] =
    "apply it to each row with Map, or pad with ToPadded";

// `indices`, checked to be in [0, limit). In `message`, {v0} is the first that
// is not, {i} its position and {s0} the limit.
mlir::Value CheckIndices(OpContext& op, mlir::Value indices,
                         const ir::Size& limit, const std::string& message);

// `part` under the dims and rows of the leading axes of `whole`, which it must
// equal with no broadcasting. `whole` has `more_axes` others, or any number.
// `need` says all this in the message.
Traced MatchLeading(OpContext& op, const Named& part, const Named& whole,
                    const std::string& need,
                    std::optional<int> more_axes = std::nullopt);

// The same for a `part` that labels the elements or the slices of `whole`: it
// has at least one axis, and every ragged one.
Traced MatchCovering(OpContext& op, const Named& part, const Named& whole);

// For an op that is made of other public ones, each of which would round:
//   if (HasBFloat16({x, w})) return RoundedFor({x, w}, Op(Wide(x), Wide(w)));
// Host numbers and empty values pass through.
bool HasBFloat16(llvm::ArrayRef<Operand> operands);
Operand Wide(const Operand& x);
Expr Wide(const Expr& x);
// `result` as bfloat16, unless one of the operands is of another float type.
Expr RoundedFor(llvm::ArrayRef<Operand> operands, const Expr& result);

// A whole op that applies `formula` to the elements of one operand.
Expr MapElements(const char* name, const Operand& x, Elements elements,
                 llvm::function_ref<Term(Term)> formula);

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_OPS_OPERANDS_H_
