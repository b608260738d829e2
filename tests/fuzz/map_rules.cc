// Rules for maps. The interpreter runs each as a plain loop, so every program
// that has one checks its batched form in values and gradients.

#include "tests/fuzz/builder.h"

namespace lithe::fuzz {
namespace {

Expr RowsFor(Builder& b) {
  switch (b.random().Below(4)) {
    case 0:
      return b.ForLoop(b.Dense(2));
    case 1:
      return b.ForLoop(b.AnyRagged());
    default:
      return b.ForLoop(b.Sequences());
  }
}

void MapTwoInputs(Builder& b) {
  const Expr xs = RowsFor(b);
  const Expr others = Sin(Reverse(xs, 0));
  b.Add(Map(std::tuple(xs, others), [&](Expr x, Expr other) {
    return x * b.Fit(b.Nest(b.body(), {other, x}, xs), x);
  }));
}

void MapOfMap(Builder& b) {
  const Expr xs = b.ForLoop(b.Sequences());
  b.Add(Map(xs, [&](Expr row) {
    return Map(row, [&](Expr x) {
      return x * b.Fit(b.Nest(b.body(), {row, x}, xs.flat_values()), x);
    });
  }));
}

// Each row takes a path of its own.
void MapOfPaths(Builder& b) {
  const Expr xs = RowsFor(b);
  b.Add(Map(xs, [&](Expr x) {
    const Expr own = b.Fit(x, Zeros({}));
    const auto change = [&](const Expr& state) {
      return Tanh(state + b.Fit(b.Nest(b.body(), {x, state}, xs), state));
    };
    if (b.random().OneIn(2)) {
      return Cond(
          Chance(own) > 0.123, [&] { return change(x); },
          [&] { return Cos(x); });
    }
    const Expr trips = IntegersFrom(own, 4);
    return std::get<1>(While(
        std::tuple(Constant(0, kInt64), x),
        [&](Expr i, Expr) { return i < trips; },
        [&](Expr i, Expr state) { return std::tuple(i + 1, change(state)); }));
  }));
}

void MapOfScan(Builder& b) {
  const Expr xs = b.ForLoop(b.Sequences());
  const ScanOptions options{.reverse = b.random().OneIn(2)};
  b.Add(Map(xs, [&](Expr row) {
    const Expr first = Average(row, {0}, /*keepdims=*/false);
    const auto step = [&](Expr state, Expr x) {
      const Expr change = b.Nest(b.body(), {first, state, x}, xs.flat_values());
      const Expr next = Tanh(state * x + b.Fit(change, x));
      return std::pair(next, next);
    };
    const auto [last, all] = Scan(first, row, step, options);
    return all + last;
  }));
}

void MapOfGradient(Builder& b) {
  const Expr xs = RowsFor(b);
  const Expr shared = b.Weight({3});
  b.Add(Map(xs, [&](Expr x) {
    const Expr y = b.Nest(b.body(), {shared, x * b.Fit(shared, x)}, xs);
    const auto slopes = Gradients(Sin(y.flat_values()), {x, shared});
    return Tanh(slopes[0] + b.Fit(slopes[1], x));
  }));
}

// One use of a square weight by the steps `x` of a row.
Expr UseOfWeight(const Expr& x, const Expr& w, int64_t width, Builder& b) {
  switch (b.random().Below(6)) {
    case 0:
      return x * Gather(w, IntegersFrom(ReduceSum(x, 1), width));
    case 1:
      return x * Matmul(Average(x, {0}), w);
    case 2:
      return Conv(ExpandDims(x, 0), Stack({w, -w}),
                  {.padding = Padding::kSame})[0];
    case 3:
      return x * Average(Matmul(x[Slice(1, {})], w), {0});
    default:
      return Matmul(x, w, {.transpose_b = b.random().OneIn(2)});
  }
}

// The weight is large enough for its gradients not to be stored. Short rows
// take their norms from Gram matrices, and long ones do not.
void ClippedGradients(Builder& b) {
  const Expr steps = b.ForLoop(b.Sequences());
  const int64_t width = b.random().Of({17, 20});
  Expr xs = Matmul(steps, b.Weight({steps.dim(-1).RequireStatic(), width}));
  if (b.random().OneIn(3)) xs = ToPadded(xs);
  if (!b.Affords(Zeros({width, width}), xs.dim(0))) return;
  const Expr w = b.Weight({width, width});
  const auto gradient = [&](Expr x) {
    for (int uses = b.random().Between(1, 2); uses > 0; --uses) {
      x = Sin(UseOfWeight(x, w, width, b));
    }
    return Gradient(x, w);
  };
  const auto clip = [](const Expr& g) {
    const Expr squares = ReduceSum(Square(g), {-2, -1}, {.keepdims = true});
    return g / Sqrt(squares + 1);
  };
  const Expr clipped = b.random().OneIn(2)
                           ? clip(Map(xs, gradient))
                           : Map(xs, [&](Expr x) { return clip(gradient(x)); });
  const Expr sum = ReduceSum(clipped, 0);
  // A gradient through the sum needs every row's own.
  if (b.random().OneIn(4)) return b.Add(sum);
  b.NoteStoppedGradient();
  b.Add(StopGradient(sum));
}

}  // namespace

std::vector<Rule> MapRules() {
  return {{"MapTwoInputs", MapTwoInputs, 3, true},
          {"MapOfMap", MapOfMap, 2, true},
          {"MapOfPaths", MapOfPaths, 3, true},
          {"MapOfScan", MapOfScan, 2, true},
          {"MapOfGradient", MapOfGradient, 3, true},
          {"ClippedGradients", ClippedGradients, 3}};
}

}  // namespace lithe::fuzz
