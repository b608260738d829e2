// What the public handles point to. A handle may outlive its trace, so whatever
// its queries need is kept apart from the IR.

#ifndef LITHE_COMPILER_TRACER_NODES_H_
#define LITHE_COMPILER_TRACER_NODES_H_

#include <optional>
#include <string>

#include "compiler/tracer/masks.h"
#include "compiler/tracer/op_context.h"
#include "compiler/tracer/probabilities.h"
#include "lithe/tensor_array_expr.h"

namespace lithe::internal {

struct SizeNode {
  // Null for a static size.
  static const SizeNode* Of(const SizeExpr& size) { return size.node_.get(); }
  static ir::Size ValueOf(const SizeExpr& size);
  static SizeExpr Wrap(const ir::Size& size, uint64_t trace);
  // What a step that failed gives: an unknown size of no trace.
  static SizeExpr Empty() { return Wrap(ir::Size::Varying(), 0); }

  ir::Size size;
  uint64_t trace;
};

// Where a value was made, which decides where it may be used.
struct Birth {
  static Birth Here(OpContext& op);
  // Fails the op unless the value may be used now. Null is an empty handle.
  static bool Check(OpContext& op, const Birth* birth);

  uint64_t trace;
  int64_t region;
  std::string producer;
  Location location;
  // The op that lost the mask of an array's elements, or that this stands for.
  std::shared_ptr<const std::string> lost_mask = nullptr;
};

struct ExprNode {
  static const ExprNode* Of(const Expr& expr) { return expr.node_.get(); }
  static Expr Wrap(ExprNode node);
  // What stands for a lost mask. To use it fails the trace.
  static Expr LostMask(Birth birth);

  Birth birth;
  Traced value;
  DType dtype;
  ir::Shape shape;
  // Of a mask that an op made.
  MaskParts parts = {};
  std::shared_ptr<const Probabilities> probabilities = nullptr;
};

struct ArrayNode {
  static const ArrayNode* Of(const TensorArrayExpr& array) {
    return array.node_.get();
  }
  static TensorArrayExpr Wrap(ArrayNode node);

  Birth birth;
  mlir::Value array;
  std::optional<ir::Size> fixed_size;
  DType dtype;
  ir::Shape element_shape;
};

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_TRACER_NODES_H_
