// Rules for control flow, variables and gradients.

#include "tests/fuzz/builder.h"

namespace lithe::fuzz {
namespace {

Expr Zero() { return Constant(0, kInt64); }

// The next value of loop state, which has its type.
Expr Advance(const Expr& state, const Expr& change, Builder& b) {
  return Tanh(0.5 * state + b.Fit(change, state));
}

// A trip count of 0 to 3 that depends on data.
Expr FewTrips(Builder& b) { return IntegersFrom(b.Partner(Zeros({})), 4); }

void Branch(Builder& b) {
  const Expr condition = b.Condition();
  const Expr like = b.Any();
  const std::span<const Step> steps = b.body();
  const size_t half = steps.size() / 2;
  auto side = [&](std::span<const Step> part) {
    return [&, part] { return like * b.Fit(b.Nest(part, {}), like); };
  };
  b.Add(Cond(condition, side(steps.subspan(half)), side(steps.first(half))));
}

void BranchOfShapes(Builder& b) {
  const Expr condition = b.Condition();
  int rank = 0;
  auto taken = [&] {
    const Expr x = b.Nest(b.body(), {}).flat_values();
    rank = x.rank();
    return x;
  };
  auto other = [&] {
    Expr x = b.Dense(rank);
    while (x.rank() > rank) x = Average(x, {0}, /*keepdims=*/false);
    return x;
  };
  b.Add(Cond(condition, taken, other));
}

void Loop(Builder& b) {
  const Expr trips = FewTrips(b);
  const Expr first = b.Any();
  const Expr second = b.Dense();
  const auto [count, x, y] = While(
      std::tuple(Zero(), first, second),
      [&](Expr i, Expr, Expr) { return i < trips; },
      [&](Expr i, Expr p, Expr q) {
        const Expr next = Advance(p, b.Nest(b.body(), {q, p}, Range(3)), b);
        return std::tuple(i + 1, next,
                          b.random().OneIn(2) ? q : Advance(q, p, b));
      });
  b.Add(x + b.Fit(y, x));
}

void GrowingLoop(Builder& b) {
  const Expr trips = FewTrips(b);
  const auto [count, x] = While(
      std::tuple(Zero(), b.Dense(1)), [&](Expr i, Expr) { return i < trips; },
      [&](Expr i, Expr p) {
        const Expr next = Advance(p, b.Nest(b.body(), {p}, Range(3)), b);
        return std::tuple(i + 1, Concat({next, p[Slice(0, 2)]}));
      },
      {.changing = {{.value = 1, .axis = 0}}});
  b.Add(x);
}

// Reads rows one by one, and appends to an array.
void CollectingLoop(Builder& b) {
  const Expr x = b.ForLoop(b.Dense(2));
  const bool from_array = b.random().OneIn(2);
  const TensorArrayExpr source = from_array ? b.Array() : TensorArrayExpr();
  const Expr trips = from_array ? source.Size() : Expr(x.dim(0));
  const auto [count, list] = While(
      std::tuple(Zero(), TensorArrayExpr::Growing(b.dtype(), {kVarying})),
      [&](Expr i, TensorArrayExpr) { return i < trips; },
      [&](Expr i, TensorArrayExpr so_far) {
        const Expr row = from_array ? source.Read(i) : x[i];
        const Expr value = b.Nest(b.body(), {row}, x).flat_values();
        return std::tuple(i + 1,
                          so_far.Append(Reshape(value, {ElementCount(value)})));
      });
  b.Add(list.ToRagged());
}

void DenseScan(Builder& b) {
  const Expr xs = b.ForLoop(b.Dense(1));
  const ShapeExpr shape = xs.shape();
  const Expr row = Zeros({shape.begin() + 1, shape.end()}, b.dtype());
  const Expr initial = row + b.Partner(row);
  const ScanOptions options{.reverse = b.random().OneIn(2)};
  const auto [last, all] = Scan(
      initial, xs,
      [&](Expr state, Expr x) {
        const Expr y = b.Nest(b.body(), {state, x}, xs);
        const Expr next = Advance(state + x, y, b);
        return std::pair(next, b.random().OneIn(2) ? next : x * b.Fit(y, x));
      },
      options);
  b.Add(b.random().Of({last, all, all + last}));
}

void Recurrence(Builder& b) {
  const Expr xs = b.Sequences();
  const int64_t depth = xs.dim(-1).RequireStatic();
  const int64_t width = b.random().Width();
  Expr initial = Zeros({xs.dim(0), width}, b.dtype());
  if (b.random().OneIn(2)) initial += b.Partner(initial);
  const ScanOptions options{.reverse = b.random().OneIn(2)};
  const auto [last, all] = RaggedScan(
      initial, xs,
      [&](Expr state, Expr x) {
        const Expr recurrent = Matmul(state, b.Weight({width, width}));
        const Expr mixed = Matmul(x, b.Weight({depth, width})) + recurrent;
        const Expr next =
            Advance(mixed, b.NestAlone(b.body(), {x, state, mixed}), b);
        return std::pair(next, next);
      },
      options);
  b.Add(b.random().Of({last, all, all + ExpandDims(last, 1)}));
}

void MapRows(Builder& b) {
  const Expr xs = b.ForLoop(b.random().OneIn(3) ? b.Dense(1) : b.AnyRagged());
  b.Add(Map(xs, [&](Expr x) {
    const Expr y = b.Nest(b.body(), {x}, xs);
    if (b.random().OneIn(3)) return b.Fit(y, Zeros({3}));
    return x * b.Fit(y, x);
  }));
}

void Attention(Builder& b) {
  const Expr xs = b.ForLoop(b.Sequences());
  const int64_t width = xs.dim(-1).RequireStatic();
  b.Add(Map(xs, [&](Expr x) {
    const Expr query = Matmul(x, b.Weight({width, width}));
    return Matmul(Softmax(Matmul(query, x, {.transpose_b = true})), x);
  }));
}

void Recomputed(Builder& b) {
  b.Add(Recompute([&] { return b.Nest(b.body(), {}); }));
}

void Called(Builder& b) {
  const Function callee = TraceOnCall([](Expr x, Expr y) {
    return Cond(
        ReduceSum(Chance(y).flat_values()) > 0, [&] { return Sin(x) * y; },
        [&] { return x - y; });
  });
  const Expr x = b.Any();
  b.Add(callee.Apply({x, BroadcastLike(b.Partner(x), x)}));
}

void Derivative(Builder& b) {
  const Expr x = b.Any();
  const Expr y = b.Nest(b.body(), {x});
  b.Add(Tanh(Gradient(Sin(y.flat_values()), x)));
}

// The rule is right, so finite differences still apply.
void OwnGradient(Builder& b) {
  const Expr x = b.Any();
  b.Add(CustomGradient({x}, Sin(x), [&](const Expr& cotangent) {
    return std::vector{cotangent * Cos(x)};
  }));
}

void Stop(Builder& b) {
  const Expr x = b.Any();
  b.NoteStoppedGradient();
  b.Add(x * StopGradient(b.Partner(x)));
}

void Update(Builder& b) {
  const Variable state = b.State();
  const Expr before = state;
  Assign(state, Advance(before, b.Any(), b));
  if (!b.random().OneIn(3)) return;
  // No gradient passes through an assign, on this trip or an earlier one.
  b.NoteStoppedGradient();
  b.Add(before * state);
}

// `x`, with a slice from elsewhere in it changed and put at a computed place.
Expr WithSliceMoved(Builder& b, const Expr& x) {
  std::vector<Subscript> source;
  std::vector<Operand> starts;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const SizeExpr length =
        MinSize(x.dim(axis), b.random().Of<SizeExpr>({1, 2, x.dim(axis)}));
    source.emplace_back(Slice(0, length));
    starts.emplace_back(
        FloorMod(ReduceSum(b.Indices(5)) + axis, x.dim(axis) - length + 1));
  }
  const Expr part = x[Subscripts(source)];
  return UpdateSlice(
      x, b.random().OneIn(3) ? part : Sin(part) * b.Partner(part), starts);
}

void Overwrite(Builder& b) { b.Add(WithSliceMoved(b, b.Dense(1))); }

void UpdatePart(Builder& b) {
  const Variable state = b.State();
  const Expr before = state;
  const Expr ids = b.Indices(3);
  const Expr rows = Gather(before, ids);
  auto update = [&] {
    Assign(state, b.random().OneIn(2)
                      ? WithSliceMoved(b, state)
                      : ScatterAdd(state, ids, Sin(rows) / (ids.dim(0) + 1)));
  };
  if (b.random().OneIn(2)) {
    update();
  } else {
    Cond(b.Condition(), update, [] {});
  }
  if (b.random().OneIn(3)) return;
  b.NoteStoppedGradient();
  b.Add(b.random().OneIn(3) ? before * state : rows * Gather(state, ids));
}

void Check(Builder& b) {
  const Expr x = b.Dense(1);
  const Expr places = Range(x.dim(0));
  Assert(places != 8, std::string(kPlannedFailure));
}

// Integers, since the back ends round floats differently.
void Say(Builder& b) {
  const Expr x = b.Dense(1);
  Print("{} rows:", {x.dim(0), Range(x.dim(-1))});
}

}  // namespace

std::vector<Rule> ControlRules() {
  return {{"Branch", Branch, 2, true},
          {"BranchOfShapes", BranchOfShapes, 1, true},
          {"Loop", Loop, 2, true},
          {"GrowingLoop", GrowingLoop, 1, true},
          {"CollectingLoop", CollectingLoop, 1, true},
          {"DenseScan", DenseScan, 3, true},
          {"Recurrence", Recurrence, 3, true},
          {"MapRows", MapRows, 3, true},
          {"Recomputed", Recomputed, 1, true},
          {"Derivative", Derivative, 3, true},
          {"Attention", Attention},
          {"Called", Called},
          {"OwnGradient", OwnGradient},
          {"Stop", Stop},
          {"Update", Update, 3},
          {"Overwrite", Overwrite, 2},
          {"UpdatePart", UpdatePart, 3},
          {"Check", Check},
          {"Say", Say}};
}

}  // namespace lithe::fuzz
