// Traced values: what a function's body computes with while it is traced.
//
// An op that cannot be traced fails the trace. The first error is kept, later
// ops do nothing and return empty values, and Trace() returns that error.

#ifndef LITHE_EXPR_H_
#define LITHE_EXPR_H_

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "lithe/any_int.h"
#include "lithe/dtype.h"
#include "lithe/location.h"

namespace lithe {

class Expr;
class Operand;
class Subscripts;
class Tensor;
class Variable;

namespace internal {
class OpContext;
struct ExprNode;
struct SizeNode;
}  // namespace internal

// A size while tracing: a number, or an expression such as `2*n + 1` over dims
// that are unknown until the call. It can stand in a shape, and as an operand,
// where it takes the type of the value that it meets. Comparing sizes gives a
// bool Expr; a size never converts to a host number or bool.
class SizeExpr {
 public:
  SizeExpr() = default;
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  SizeExpr(T value)  // NOLINT: implicit.
      : constant_(static_cast<int64_t>(value)) {}
  SizeExpr(AnyInt value) : constant_(value) {}  // NOLINT: implicit.

  // The value, if it is the same on every call.
  std::optional<int64_t> static_value() const {
    return node_ ? std::nullopt : std::optional(constant_);
  }
  // The same, but an unknown size fails the trace and gives 1.
  int64_t RequireStatic(Location loc = Location::current()) const;

  // "3", "batch" or "2*n + 1".
  std::string ToString() const;

  friend SizeExpr operator+(const SizeExpr& lhs, const SizeExpr& rhs);
  friend SizeExpr operator-(const SizeExpr& lhs, const SizeExpr& rhs);
  friend SizeExpr operator*(const SizeExpr& lhs, const SizeExpr& rhs);
  // Division rounds down. A divisor of 0 is an error.
  friend SizeExpr operator/(const SizeExpr& lhs, const SizeExpr& rhs);
  friend SizeExpr operator%(const SizeExpr& lhs, const SizeExpr& rhs);
  friend SizeExpr operator-(const SizeExpr& size) { return 0 - size; }

 private:
  friend struct internal::SizeNode;

  int64_t constant_ = 0;
  std::shared_ptr<const internal::SizeNode> node_;
};

using ShapeExpr = std::vector<SizeExpr>;

SizeExpr MinSize(const SizeExpr& lhs, const SizeExpr& rhs);
SizeExpr MaxSize(const SizeExpr& lhs, const SizeExpr& rhs);

// What tracing alone can show. Both are false when it depends on the call.
bool ProvablyEqual(const SizeExpr& lhs, const SizeExpr& rhs);
bool ProvablyDifferent(const SizeExpr& lhs, const SizeExpr& rhs);

// A dense or ragged tensor in a trace. Copies are cheap and are the same value.
// It is valid only in the trace, branch or loop body that made it. It does not
// convert to a host bool: branch with Cond or While.
class Expr {
 public:
  // An empty value. Using it as an operand fails the trace.
  Expr() = default;
  // The value that was last assigned to `variable`.
  Expr(const Variable& variable,  // NOLINT: implicit.
       Location loc = Location::current());
  // A constant: later changes to borrowed memory are not seen.
  Expr(const Tensor& constant,  // NOLINT: implicit.
       Location loc = Location::current());
  // An int64 scalar.
  Expr(const SizeExpr& size,  // NOLINT: implicit.
       Location loc = Location::current());

  // An empty value answers the queries below as a float32 scalar would.
  bool empty() const { return node_ == nullptr; }
  DType dtype() const;
  // The number of axes, ragged ones included.
  int rank() const;
  // A negative `axis` counts from the end. One that is out of range or ragged
  // fails the trace.
  SizeExpr dim(int axis, Location loc = Location::current()) const;
  // Every dim. A ragged value fails the trace.
  ShapeExpr shape(Location loc = Location::current()) const;
  // The type, as in messages: "f32[batch, ragged, 3]".
  std::string ToString() const;
  // The name of the op that made the value, such as "Softmax". flat_values()
  // and WithFlatValues() keep that of the elements.
  std::string_view producer() const;
  // The same value under another producer, such as a layer.
  Expr WithProducer(std::string_view producer) const;

  // For a padded value, a bool over its leading axes that is true on real
  // steps; else empty. Ops, layers, losses and metrics honour it and pass it
  // on; see docs/guides/masks.md. If an op has lost it, to use it fails the
  // trace.
  Expr mask() const {
    Expr mask;
    mask.node_ = mask_;
    return mask;
  }
  // The same value with another mask or, given an empty one, with none.
  Expr WithMask(const Expr& mask) const {
    Expr masked = *this;
    masked.mask_ = mask.node_;
    return masked;
  }

  // The number of ragged axes.
  int ragged_rank() const;
  bool is_ragged() const { return ragged_rank() > 0; }
  bool is_ragged_axis(int axis) const;
  // The elements as a dense `[total, dims after the last ragged axis...]`. A
  // dense value gives itself.
  Expr flat_values(Location loc = Location::current()) const;
  // The same rows around other flat values, which must be as many. A dense
  // value gives `values`.
  Expr WithFlatValues(const Expr& values,
                      Location loc = Location::current()) const;

  // NumPy's basic indexing: `x[0]`, `x[Slice(1, {})]`, and for `x[:, :-1]`,
  // `x[{Slice(), Slice({}, -1)}]`.
  Expr operator[](const Subscripts& subscripts) const;

 private:
  friend struct internal::ExprNode;

  std::shared_ptr<const internal::ExprNode> node_;
  std::shared_ptr<const internal::ExprNode> mask_;
};

// A parameter that takes an Expr, a Variable (which is read), a Tensor (a
// constant), a size or a host number, and remembers the caller's line.
//
// A size or a number takes the type of the value that it meets. A float that
// meets an integer, or a number that does not fit, fails the trace. Alone, a
// size is int64, and a number is float32, int32 or bool.
class Operand {
 public:
  // NOLINTBEGIN: implicit.
  Operand(Expr value, Location loc = Location::current())
      : value_(std::move(value)), location_(loc) {}
  Operand(const Variable& variable, Location loc = Location::current())
      : Operand(Expr(variable, loc), loc) {}
  Operand(const Tensor& constant, Location loc = Location::current())
      : Operand(Expr(constant, loc), loc) {}
  Operand(SizeExpr size, Location loc = Location::current())
      : value_(std::move(size)), location_(loc) {}
  Operand(AnyInt number, Location loc = Location::current())
      : Operand(number.value(), loc) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  Operand(T number, Location loc = Location::current()) : location_(loc) {
    if constexpr (std::same_as<T, bool>) {
      value_.emplace<bool>(number);
    } else if constexpr (std::floating_point<T>) {
      value_.emplace<double>(static_cast<double>(number));
    } else if constexpr (std::is_signed_v<T>) {
      value_.emplace<int64_t>(number);
    } else if (std::in_range<int64_t>(+number)) {
      value_.emplace<int64_t>(static_cast<int64_t>(number));
    } else {
      value_.emplace<double>(static_cast<double>(number));
    }
  }
  // NOLINTEND

  Location location() const { return location_; }
  // The traced value, or null for a size or a number.
  const Expr* expr() const { return std::get_if<Expr>(&value_); }
  // The operand as a traced value. `meets` matters to a size or a number only.
  Expr ToExpr(std::optional<DType> meets = std::nullopt) const;

 private:
  friend class internal::OpContext;

  std::variant<Expr, SizeExpr, double, int64_t, bool> value_;
  Location location_;
};

// An integer scalar as a size, for use in shapes. A negative one fails the
// call.
SizeExpr ToSize(const Operand& scalar);

// Python's `start:stop:step` on one axis. `{}` omits a bound, a negative bound
// counts from the end, and bounds clamp.
struct Slice {
  Slice() = default;
  Slice(std::optional<SizeExpr> start, std::optional<SizeExpr> stop,
        int64_t step = 1)
      : start(std::move(start)), stop(std::move(stop)), step(step) {}

  std::optional<SizeExpr> start;
  std::optional<SizeExpr> stop;
  int64_t step = 1;
};

// What to take on one axis: a slice, or one index, which drops the axis.
using Subscript = std::variant<Slice, SizeExpr, Expr>;

// What stands between the brackets: a subscript for each leading axis.
class Subscripts {
 public:
  // NOLINTBEGIN: implicit.
  template <std::convertible_to<Subscript> T>
  Subscripts(T subscript, Location loc = Location::current())
      : axes_{Subscript(std::move(subscript))}, location_(loc) {}
  Subscripts(std::initializer_list<Subscript> axes,
             Location loc = Location::current())
      : axes_(axes), location_(loc) {}
  Subscripts(std::vector<Subscript> axes, Location loc = Location::current())
      : axes_(std::move(axes)), location_(loc) {}
  // NOLINTEND

  const std::vector<Subscript>& axes() const { return axes_; }
  Location location() const { return location_; }

 private:
  std::vector<Subscript> axes_;
  Location location_;
};

// Variables. A read (any use of a Variable as an Expr) sees the latest assign.
// Others see a call's assigns when it succeeds, and never if it fails. The
// value must have the variable's type, or be a number, which fills it.
void Assign(const Variable& variable, const Operand& value);
void AssignAdd(const Variable& variable, const Operand& value);
void AssignSub(const Variable& variable, const Operand& value);

// A variable made inside a traced body would be made once per trace, not once
// per call, so using it fails the trace. Code that keeps its variables, as a
// layer does, makes them and their first values while one of these is alive.
class VariableCreationScope {
 public:
  VariableCreationScope();
  ~VariableCreationScope();
  VariableCreationScope(const VariableCreationScope&) = delete;
  VariableCreationScope& operator=(const VariableCreationScope&) = delete;
};

// Names the ops that are traced while it is alive, so that an error reads
// "model.cc:41: in decoder/1: Add: ...". Nested names join with "/", and a name
// that starts with "/" is a whole path. Ops inside Lithe's own layers are
// reported at `caller`. Outside a trace it does nothing.
class Scope {
 public:
  explicit Scope(std::string_view name, Location caller = Location::current());
  ~Scope();
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 private:
  uint64_t trace_ = 0;
};

// Whether layers such as dropout and batch norm train or infer.
enum class Mode { kUnspecified, kTraining, kInference };

// The mode that the function or the innermost ModeScope states.
Mode CurrentMode();

// Overrides the mode while it is alive.
class ModeScope {
 public:
  explicit ModeScope(Mode mode);
  ~ModeScope();
  ModeScope(const ModeScope&) = delete;
  ModeScope& operator=(const ModeScope&) = delete;

 private:
  uint64_t trace_ = 0;
  Mode previous_ = Mode::kUnspecified;
};

// What float32 products, convolutions and attention multiply. With kBFloat16
// they round their operands to bfloat16, in the backward pass too, and still
// sum in float32. kUnspecified leaves the choice to the code around, and in the
// end means kFloat32. See docs/guides/precision.md.
enum class Precision { kUnspecified, kFloat32, kBFloat16 };

// Sets the precision of the ops that are traced while it is alive, and of their
// gradients. Outside a trace it does nothing.
class PrecisionScope {
 public:
  explicit PrecisionScope(Precision precision);
  ~PrecisionScope();
  PrecisionScope(const PrecisionScope&) = delete;
  PrecisionScope& operator=(const PrecisionScope&) = delete;

 private:
  uint64_t trace_ = 0;
  Precision previous_ = Precision::kUnspecified;
};

// Whether this thread is in a trace that has not failed. Code with lasting
// effects, such as making variables, asks before it trusts a shape.
bool TraceOk();

// Fails the trace, unless it has failed already, and returns an empty value.
// The location and the scope are put before `message`.
Expr FailTrace(std::string_view message, Location loc = Location::current());

// Runs `undo` at the end of this thread's trace if that fails, the latest one
// first. Outside a trace it does nothing.
void OnTraceFailure(std::function<void()> undo);

// Writes a warning to stderr, once for each trace, and adds it to
// Function::warnings().
void WarnTrace(std::string_view message, Location loc = Location::current());

}  // namespace lithe

#endif  // LITHE_EXPR_H_
