// Sums over the ranks of a job, in a function that is traced with
// {.distributed = true}. Losses, metrics, BatchNorm and gradients do this
// themselves; these are for a loss, a metric or a layer of your own.

#ifndef LITHE_DISTRIBUTED_H_
#define LITHE_DISTRIBUTED_H_

#include <vector>

#include "lithe/expr.h"

namespace lithe {

// The sum of `x` over the ranks, in rank order, so all get the same bits. `x`
// is a dense number of static shape. Every rank must get here, so the op cannot
// stand in a branch, a loop, Recompute or a gradient rule. It has a gradient.
//
// In a trace that is not distributed, it returns `x`.
Expr AllReduce(const Expr& x, Location loc = Location::current());
// The same for several values, which travel together.
std::vector<Expr> AllReduce(const std::vector<Expr>& values,
                            Location loc = Location::current());

// Whether the trace is distributed, and `x` may not be the same on every rank:
// it depends, other than through AllReduce, on an argument, an unknown size or
// a random draw, or is made inside a branch or a loop.
bool DiffersByRank(const Expr& x, Location loc = Location::current());

}  // namespace lithe

#endif  // LITHE_DISTRIBUTED_H_
