// What a public op needs from the trace. An op looks like this:
//
//   Expr Tanh(const Operand& x) {
//     OpContext op("Tanh", x.location());
//     Traced input = op.Get(x);
//     if (!op.ok()) return {};
//     if (!ir::TypeOf(input.values).IsFloat()) {
//       return op.Fail("needs floats, but x is " + Describe(input));
//     }
//     return op.Result(input.WithValues(op.emit().Unary(kTanh, input.values)));
//   }
//
// An op may call other public ops: while its context is alive, theirs take its
// name and location.

#ifndef LITHE_COMPILER_TRACER_OP_CONTEXT_H_
#define LITHE_COMPILER_TRACER_OP_CONTEXT_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "compiler/tracer/traced.h"
#include "dialects/lithe/emitter.h"
#include "lithe/expr.h"

namespace lithe::internal {

class Tracer;

// Converts to the empty value of any type, so `return op.Fail(...)` is enough.
struct Failed {
  template <typename T>
  operator T() const {  // NOLINT: implicit.
    return T();
  }
};

// Doubles the braces of the user's text, for use in a run-time message.
std::string EscapeBraces(std::string_view text);

// Once the trace has failed, or outside one, every method but emit() and
// tracer() is safe to call, with null values too, and returns an empty value.
class OpContext {
 public:
  OpContext(std::string_view name, Location location);
  ~OpContext();
  OpContext(const OpContext&) = delete;
  OpContext& operator=(const OpContext&) = delete;

  // Whether there is a trace, and it has not failed.
  bool ok() const;
  // These two need ok() to have been true at some point of this op.
  ir::Emitter& emit();
  Tracer& tracer() { return *tracer_; }

  // Operands, checked to belong to this trace and to an open region. `meets`
  // types a size or a number, and is not compared with the type of an Expr.
  Traced Get(const Operand& operand, std::optional<DType> meets = std::nullopt);
  // The same for an op that computes with the elements: bfloat16 comes as
  // float32. Result() rounds that back if rounds(), which is so unless another
  // such operand is float32 itself.
  Traced GetWide(const Operand& operand,
                 std::optional<DType> meets = std::nullopt);
  bool rounds() const { return has_bfloat16_ && !has_float32_; }
  // Refuses a ragged value. `role` names the operand in the message.
  mlir::Value GetDense(const Operand& operand, std::string_view role,
                       std::optional<DType> meets = std::nullopt);
  // Not checked for sign.
  ir::Size GetSize(const SizeExpr& size);
  ir::Shape GetShape(llvm::ArrayRef<SizeExpr> shape);
  // The size that an operand is, if it is a size or a host integer.
  std::optional<ir::Size> GetIfSize(const Operand& operand);
  // The type that operands have together: that of the first Expr; else float32
  // if one is a float, int64 if one is a size, int32 if one is an integer.
  static DType CommonType(llvm::ArrayRef<const Operand*> operands);
  // `axis` of `rank`, counted from the start. Fails, and gives 0, if there is
  // no such axis.
  int GetAxis(int64_t axis, int rank);

  // Results. A value that another Expr holds already gets an identity op, so
  // that a gradient can tell the two apart: never return an operand's own Expr.
  Expr Result(const Traced& value);
  SizeExpr ResultSize(const ir::Size& size);

  // Later results have a lost mask. Get() does this for an operand with a mask,
  // so an op that can keep one calls its rule first; see masks.h.
  void LoseMask();

  // Fails the trace with Prefix(), `message`, and a note on each symbol that
  // the message shows between square brackets.
  Failed Fail(std::string_view message);
  // "model.cc:41: in decoder/1: Add: ".
  std::string Prefix() const;

  // A new symbol, valid to the end of the current region; the op must make a
  // value that binds it. A note then reads "`stem` is `meaning`, from Op at
  // model.cc:41".
  ir::Size FreshSymbol(std::string_view stem, std::string_view meaning);
  // A size equal to an i64 scalar that is known not negative.
  ir::Size BindSize(mlir::Value scalar, std::string_view stem,
                    std::string_view meaning);

  // Run-time checks. Each returns `guarded`, and only the returned value is
  // safe to use. `message` gets Prefix(), and has the placeholders of
  // core::Message: {vN} for shown[N], {sN} for sizes[N], {i} for the position.
  mlir::Value Check(mlir::Value ok, mlir::Value guarded,
                    std::string_view message, mlir::ValueRange shown = {},
                    llvm::ArrayRef<ir::Size> sizes = {});
  // Requires `lhs predicate rhs`. If that is proved, nothing is emitted; if it
  // is refuted, the trace fails with the same message. Here {s0} is lhs, {s1}
  // is rhs, and `more_sizes` follow. The result is reshaped to `shape`, if any.
  mlir::Value CheckSizes(
      mlir::Value guarded, const ir::Size& lhs, ir::Predicate predicate,
      const ir::Size& rhs, std::string_view message,
      llvm::ArrayRef<ir::Size> more_sizes = {},
      std::optional<llvm::ArrayRef<ir::Size>> shape = std::nullopt);
  // `x` with `dim` on `axis`: CheckSizes with {s0} x's own dim and {s1} `dim`.
  mlir::Value MatchDim(mlir::Value x, int axis, const ir::Size& dim,
                       std::string_view message);
  // `x` with `shape`, with no broadcasting. The message is `what`, such as
  // "the value must have the variable's shape", then both shapes.
  mlir::Value MatchShape(mlir::Value x, llvm::ArrayRef<ir::Size> shape,
                         std::string_view what);
  // `x` with `rows` as its leading ragged axes, of which it has at least as
  // many. Unequal row lengths fail the call, naming the row. `what` names the
  // two sides, that of `rows` first: "lhs and rhs".
  Traced MatchRows(const Traced& x, llvm::ArrayRef<RaggedAxis> rows,
                   std::string_view what);

 private:
  friend class Tracer;
  friend struct Birth;

  // A line for each symbol of `sizes`, and each between brackets in `message`.
  std::string Notes(std::string_view message, llvm::ArrayRef<ir::Size> sizes);

  Tracer* tracer_;
  // Those of the outermost op, of which this one may be a part.
  std::string name_;
  Location location_;
  bool outermost_ = false;
  // Among the traced operands of GetWide().
  bool has_bfloat16_ = false;
  bool has_float32_ = false;
  std::shared_ptr<const std::string> lost_mask_;
};

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_TRACER_OP_CONTEXT_H_
