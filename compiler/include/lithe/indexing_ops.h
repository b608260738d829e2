// Ops that find, take and put elements by their positions. They follow the
// rules at the top of ops.h. An index that is negative or past the end of its
// axis fails the call.

#ifndef LITHE_INDEXING_OPS_H_
#define LITHE_INDEXING_OPS_H_

#include <cstdint>
#include <optional>

#include "lithe/dtype.h"
#include "lithe/expr.h"

namespace lithe {

// ---- Taking.

// result[i, j, k] = x[i, indices[i, j, k], k], for an axis of 1. The two have
// one rank, and their other axes broadcast. Along a ragged axis, an index
// counts within its row.
Expr TakeAlongAxis(const Operand& x, const Operand& indices, int axis = -1);

struct GatherNdOptions {
  // The number of leading axes that `x` and `indices` share.
  int batch_dims = 0;
};

// result[i..., ...] = x[indices[i..., 0], ..., indices[i..., k - 1], ...]. The
// last dim of `indices`, k, is static.
Expr GatherNd(const Operand& x, const Operand& indices,
              const GatherNdOptions& options = {});

// ---- Putting. Each op gives a changed copy of `x`, and `updates` broadcasts
// to the places that are named. Updates of one place apply in row-major order,
// on any number of threads.

enum class ScatterMode {
  // The last update of a place replaces it, and alone gets its gradient.
  kSet,
  kSum,
  kProd,
  // Of integers, it rounds down.
  kMean,
  // NaN propagates, and ties share the gradient equally.
  kMax,
  kMin,
};

struct ScatterOptions {
  // How the updates of a place combine.
  ScatterMode mode = ScatterMode::kSet;
  // Whether the old value of a place that is updated counts as one of them.
  bool include_self = true;
};

// Updates the slices of a dense `x` that Gather would take along `axis`.
Expr Scatter(const Operand& x, const Operand& indices, const Operand& updates,
             int axis = 0, const ScatterOptions& options = {});
// Updates the elements that TakeAlongAxis would take.
Expr PutAlongAxis(const Operand& x, const Operand& indices,
                  const Operand& updates, int axis = -1,
                  const ScatterOptions& options = {});
// Updates the slices that GatherNd would take.
Expr ScatterNd(const Operand& x, const Operand& indices, const Operand& updates,
               const ScatterOptions& options = {});

// ---- Finding and counting.

// The int64 `[count, rank]` coordinates of the elements that are not zero or
// false, in row-major order.
Expr Nonzero(const Operand& x);

struct UniqueOptions {
  // Whether only neighbours merge, and keep their order.
  bool consecutive = false;
  // Compares whole slices along this uniform axis, in place of elements.
  std::optional<int> axis = std::nullopt;
};

// All but `values` are int64.
struct UniqueResult {
  Expr values;
  // For each element of `x`, its position in `values`.
  Expr inverse;
  // For each value, how often it occurs.
  Expr counts;
  // For each value, the row-major position in `x` where it first occurs.
  Expr indices;
};

// The distinct elements of `x`, as a vector in ascending order. No NaN equals
// another. The first occurrence of a value gets its gradient.
UniqueResult Unique(const Operand& x, const UniqueOptions& options = {});

struct SearchSortedOptions {
  // Whether a value goes after the elements that equal it.
  bool right = false;
};

// The int64 position at which each of `values` would go into the last axis of
// `sorted`, which ascends as after Sort. `sorted` is a vector, or has the axes
// of `values`, all but the last alike.
Expr SearchSorted(const Operand& sorted, const Operand& values,
                  const SearchSortedOptions& options = {});

struct BincountOptions {
  // What each element adds in place of an int64 1, shaped like `x`.
  Expr weights = {};
  // The result has at least this many bins.
  SizeExpr min_length = 0;
  // It has exactly this many, and an element past them fails the call.
  std::optional<SizeExpr> length = std::nullopt;
};

// How often each of 0, 1, ... up to the greatest element occurs in `x`. A
// negative element fails the call.
Expr Bincount(const Operand& x, const BincountOptions& options = {});

// ---- Moving.

// Repeats each slice along `axis`: [a, b] by 2 is [a, a, b, b]. `counts` is a
// number, a size, an integer scalar, or a vector with a count for each slice.
// Along a ragged axis it is a scalar, or has the axes of `x` up to that one.
Expr Repeat(const Operand& x, const Operand& counts, int axis = 0);

// Moves each slice `shift` places towards the end of `axis`, and those that
// pass it to the start. `shift` is a number, a size or an integer scalar, of
// either sign. Along a ragged axis, each row turns within its own length.
Expr Roll(const Operand& x, const Operand& shift, int axis = 0);

// ---- Diagonals, on axes after any ragged one.

struct DiagonalOptions {
  // Above the main diagonal if positive, and below it if negative.
  int64_t offset = 0;
  // The axes of the rows and of the columns.
  int axis1 = -2;
  int axis2 = -1;
};

// Removes the two axes, and adds a last one with the elements [i, i + offset].
Expr Diagonal(const Operand& x, const DiagonalOptions& options = {});
// Square matrices that have the last axis of `x` on a diagonal, and zeros
// elsewhere. The axes in `options` are those of the result.
Expr DiagonalEmbed(const Operand& x, const DiagonalOptions& options = {});
// The sum of a diagonal.
Expr MatrixTrace(const Operand& x, const DiagonalOptions& options = {});

struct EyeOptions {
  // By default, as many as there are rows.
  std::optional<SizeExpr> columns = std::nullopt;
  // Above the main diagonal if positive, and below it if negative.
  int64_t offset = 0;
  DType dtype = kFloat32;
};

// A matrix with ones on a diagonal, and zeros elsewhere.
Expr Eye(const SizeExpr& rows, const EyeOptions& options = {},
         Location loc = Location::current());

}  // namespace lithe

#endif  // LITHE_INDEXING_OPS_H_
