// Ops on the tables of recommenders and the edges of graphs. They follow the
// rules at the top of ops.h.

#ifndef LITHE_TABLE_OPS_H_
#define LITHE_TABLE_OPS_H_

#include <cstdint>
#include <optional>

#include "lithe/expr.h"

namespace lithe {

// How the rows of a bag combine.
enum class BagMode {
  kSum,
  kMean,
  // Among ties, the first gets the gradient.
  kMax,
};

struct EmbeddingBagOptions {
  BagMode mode = BagMode::kMean;
  // A factor for each id's row, shaped like `ids`. A mean divides by their sum.
  Expr weights = {};
  // An id that bags leave out. It need not be a row of the table.
  std::optional<int64_t> padding_id = std::nullopt;
};

// Combines the rows of a `[rows, width]` table over the last axis of `ids`,
// which may be ragged or masked: `[bags..., ids]` gives `[bags..., width]`. An
// empty bag gives zeros. An id outside the table fails the call. The table's
// gradient costs only the rows that are named.
Expr EmbeddingBag(const Operand& table, const Operand& ids,
                  const EmbeddingBagOptions& options = {});

// The softmax among the x[i..., ...] that have one ids[i...], such as the edges
// into a node. The result is shaped like `x`, and `ids` is as for SegmentSum. A
// segment of nothing but -inf gives zeros.
Expr SegmentSoftmax(const Operand& x, const Operand& ids,
                    const SizeExpr& segments);

}  // namespace lithe

#endif  // LITHE_TABLE_OPS_H_
