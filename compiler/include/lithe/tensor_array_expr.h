// Tensor arrays while tracing.

#ifndef LITHE_TENSOR_ARRAY_EXPR_H_
#define LITHE_TENSOR_ARRAY_EXPR_H_

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "lithe/expr.h"

namespace lithe {

namespace internal {
struct ArrayNode;
}

// The shape of an array's elements: `{kVarying, 3}`.
using ElementShape = std::vector<std::optional<SizeExpr>>;
// A dim that may differ from element to element.
inline constexpr std::nullopt_t kVarying = std::nullopt;

// A list of dense tensors of one dtype and rank, whose length is known at run
// time. It is a value: Write and Append return a new array, in O(log n) time
// and with no copy of any element. Gradients pass through every method.
class TensorArrayExpr {
 public:
  // An empty handle, not an array of no elements. Using it fails the trace.
  TensorArrayExpr() = default;

  // An array of no elements, which grows as it is written.
  static TensorArrayExpr Growing(DType dtype, const ElementShape& element,
                                 Location loc = Location::current());
  // `size` unwritten slots. Writing past them fails the call.
  static TensorArrayExpr Fixed(DType dtype, const ElementShape& element,
                               const Operand& size);
  // A growing array with an element for each index of the first axis of a dense
  // value, or for each row of a ragged `[rows, ragged, ...]`.
  static TensorArrayExpr Unstack(const Operand& value);

  // An empty handle answers as an array of float32 scalars would.
  bool empty() const { return node_ == nullptr; }
  DType dtype() const;
  ElementShape element_shape() const;
  // The type, as in messages: "array<f32[?, 3]>".
  std::string ToString() const;

  // The number of slots, as an int64 scalar.
  Expr Size(Location loc = Location::current()) const;
  // `index` is an integer scalar. A slot that is out of range or unwritten
  // fails the call.
  Expr Read(const Operand& index) const;
  [[nodiscard]] TensorArrayExpr Write(const Operand& index,
                                      const Operand& value) const;
  // Fails the trace if the size is fixed.
  [[nodiscard]] TensorArrayExpr Append(const Operand& value) const;

  // These need every slot written. With no elements, varying dims are 0.
  // The elements, all of one shape, along a new first axis.
  Expr Stack(Location loc = Location::current()) const;
  // The elements joined on their first axis; their other dims must agree.
  Expr Concat(Location loc = Location::current()) const;
  // The same, as a ragged value with a row for each element.
  Expr ToRagged(Location loc = Location::current()) const;

 private:
  friend struct internal::ArrayNode;

  std::shared_ptr<const internal::ArrayNode> node_;
};

// Any traced value.
using AnyExpr = std::variant<Expr, TensorArrayExpr>;

}  // namespace lithe

#endif  // LITHE_TENSOR_ARRAY_EXPR_H_
