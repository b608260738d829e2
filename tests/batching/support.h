// Compares batched maps with the interpreter, which loops over their rows.

#ifndef LITHE_TESTS_BATCHING_SUPPORT_H_
#define LITHE_TESTS_BATCHING_SUPPORT_H_

#include <functional>
#include <vector>

#include "tests/tracer/harness.h"

namespace lithe::harness {

// `x` is `[n, 4]` and `y` is `[m, 4]`, of one row. `w` is a captured `[4, 4]`.
using RowFormula = std::function<Expr(Expr x, Expr y, Expr w)>;

#define ROW(...)                                                \
  [&]([[maybe_unused]] Expr x, [[maybe_unused]] Expr y,         \
      [[maybe_unused]] Expr w) -> Expr {                        \
    [[maybe_unused]] const SizeExpr n = x.dim(0), m = y.dim(0); \
    return __VA_ARGS__;                                         \
  }

struct Expectation {
  // The loops that are left of a map over ragged rows, and over dense ones.
  int ragged_loops = 0;
  int dense_loops = 0;
  int64_t shortest_row = 0;
};

// Checks the values and gradients of a map of `formula`, and the gradients of
// each row, on dense and ragged batches, also with no rows.
void ExpectBatched(const RowFormula& formula, const Expectation& expected = {},
                   Location loc = Location::current());

// Float64 numbers in (-1, 1), the same for the same arguments.
Tensor Numbers(const std::vector<int64_t>& shape, int seed = 0);
RaggedTensor NumberRows(const std::vector<int64_t>& lengths,
                        std::vector<int64_t> inner, int seed = 0);

// Checks that both back ends agree on each call, and returns how many loops
// batching left.
using Program = std::function<std::vector<Expr>(const std::vector<AnyExpr>&)>;
int CompareWithLoop(const Signature& signature, const Program& program,
                    const std::vector<std::vector<Value>>& calls);

// A sum with unequal weights, so that a gradient in the wrong place shows.
Expr WeightedSum(const Expr& value);

}  // namespace lithe::harness

#endif  // LITHE_TESTS_BATCHING_SUPPORT_H_
