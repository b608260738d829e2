// The parts of lithe.attention that its lowering and the user's weights share
// with its formula.

#ifndef LITHE_COMPILER_FORMULAS_ATTENTION_H_
#define LITHE_COMPILER_FORMULAS_ATTENTION_H_

#include <optional>

#include "compiler/formulas/term.h"

namespace lithe::formulas {

// [batch..., heads, queries, keys]
ir::Shape WeightsShape(mlir::Value query, mlir::Value key);

// How many extras a program takes. It may be null. Those of the change come
// first.
size_t ExtrasOf(mlir::ArrayAttr program);

// Dropout, by random `bits` of the same shape.
internal::Term Dropped(const internal::Term& weights,
                       const internal::Term& bits, double rate);

// The fields are those of the op.
struct Scoring {
  mlir::Value query;
  mlir::Value key;
  mlir::Value bias;
  mlir::Value allowed;
  double scale;
  ir::Causal causal;
  std::optional<int64_t> behind;
  std::optional<int64_t> ahead;

  // With -inf for a hidden key.
  internal::Term Scores(ir::Emitter& emit) const;
};

// The attention whose gradient `op` is, for higher derivatives: two
// batched products around a softmax. It stores the weights, for ragged rows
// those of all queries and all keys.
mlir::Value AttentionFormula(ir::Emitter& emit, ir::AttentionGradOp op);

}  // namespace lithe::formulas

#endif  // LITHE_COMPILER_FORMULAS_ATTENTION_H_
