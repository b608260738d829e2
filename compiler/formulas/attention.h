// The scores of lithe.attention, which also give the user its weights.

#ifndef LITHE_COMPILER_FORMULAS_ATTENTION_H_
#define LITHE_COMPILER_FORMULAS_ATTENTION_H_

#include <optional>

#include "compiler/formulas/expand.h"

namespace lithe::formulas {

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

  // [batch..., heads, queries, keys], with -inf for a hidden key.
  Term Scores(ir::Emitter& emit) const;
};

}  // namespace lithe::formulas

#endif  // LITHE_COMPILER_FORMULAS_ATTENTION_H_
