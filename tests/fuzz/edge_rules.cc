// A rule for gathers whose rows go straight into scatters and sums, as in a
// graph network.

#include "tests/fuzz/builder.h"

namespace lithe::fuzz {
namespace {

void Messages(Builder& b) {
  const Expr x = b.Features(2);
  const Expr keys =
      Reshape(ReduceSum(x.is_ragged() ? x.flat_values() : x, -1), {-1});
  const int64_t heads = b.random().Of({1, 1, 3});
  const int64_t width = b.random().Of({8, 17, 32});
  if (!b.Affords(keys, heads * width)) return;
  const int64_t count = b.random().Of({2, 7, 40});
  const Expr nodes = b.Weight({count, heads, width});
  const Expr source = IntegersFrom(keys, count, kInt32);
  const Expr target = IntegersFrom(keys + 1, count);
  Expr edges = Gather(nodes, source);
  if (b.random().OneIn(2)) edges = Sin(edges - 2 * Gather(nodes, target));
  Expr factors = ExpandDims(Cos(keys), -1);
  if (b.random().OneIn(2)) {
    factors = SegmentSoftmax(ReduceMean(edges, -1) * factors, target, count);
  }
  const Expr sums = SegmentSum(edges * ExpandDims(factors, -1), target, count);
  b.Add(Tanh(0.05 * ReduceMean(sums, 1)));
}

}  // namespace

std::vector<Rule> EdgeRules() { return {{"Messages", Messages}}; }

}  // namespace lithe::fuzz
