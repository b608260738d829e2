// The programs of the `control_flow` family.

#include <tuple>

#include "lithe/control_flow.h"
#include "lithe/gradients.h"
#include "lithe/ops.h"
#include "tests/conformance/registry.h"

namespace lithe::conformance {
namespace {

using In = const Inputs&;
using Attrs = const Attribute&;

// `for (i = first; i < limit; ++i) state = body(i, state);` with an int64 i.
template <typename State, typename Body>
State For(int first, const Operand& limit, const State& state, Body body,
          const WhileOptions& options = {}) {
  Expr end = Cast(limit, kInt64);
  return std::get<1>(While(
      std::tuple(Constant(first, kInt64), state),
      [&](Expr i, State) { return i < end; },
      [&](Expr i, State current) {
        return std::tuple(i + 1, body(i, current));
      },
      options));
}

Outcome CondOnSum(In in, Attrs) {
  return Cond(
      ReduceSum(in[0]) > 0, [&] { return Tanh(in[0]) * in[1]; },
      [&] { return Square(in[0]); });
}

Outcome CondShapes(In in, Attrs) {
  const Expr& x = in[1];
  return Cond(
      in[0], [&] { return Concat({x, Square(x)}); },
      [&] { return 3 * x[Slice(1, {})]; });
}

Outcome WhileShrink(In in, Attrs) {
  auto [last, trips] = While(
      std::tuple(in[0], Constant(0, kInt32)),
      [](Expr x, Expr) { return ReduceSum(Square(x)) > 1; },
      [](Expr x, Expr n) { return std::tuple(0.6 * x + 0.2 * Sin(x), n + 1); });
  return std::vector{last, trips};
}

Outcome WhileGrow(In in, Attrs) {
  auto grow = [](Expr, Expr x) {
    Expr mean = ReduceMean(x, 0, {.keepdims = true});
    return Concat({x, Tanh(mean - x[-1])});
  };
  return For(0, in[1], in[0], grow, {.changing = {{.value = 1, .axis = 0}}});
}

Outcome WhileCond(In in, Attrs) {
  const Expr& x = in[0];
  return For(0, x.dim(0), Ones({x.dim(1)}), [&](Expr i, Expr h) {
    Expr row = x[i];
    return Cond(
        row[0] > 0, [&] { return h + row; }, [&] { return h * Cos(row); });
  });
}

Outcome WhileNested(In in, Attrs) {
  const Expr& x = in[0];
  return For(0, x.dim(0), Zeros({x.dim(1)}), [&](Expr i, Expr outer) {
    return For(0, in[1][i], outer,
               [&](Expr, Expr h) { return Tanh(0.9 * h + x[i]); });
  });
}

Outcome ScanRnn(In in, Attrs) {
  auto [last, all] = Scan(in[1], in[0], [&](Expr h, Expr x) {
    h = Tanh(x + Matmul(h, in[2]));
    return std::pair(h, h);
  });
  return std::vector{all, last};
}

Outcome MapRows(In in, Attrs) {
  return Map(in[0], [](Expr points) {
    return Matmul(Tanh(Matmul(points, Transpose(points))), points);
  });
}

Outcome ArrayReadBack(In in, Attrs) {
  const Expr& x = in[0];
  auto slots = TensorArrayExpr::Fixed(kFloat32, {x.dim(1)}, x.dim(0));
  auto fill = [&](Expr i, TensorArrayExpr a) {
    return a.Write(i, Tanh(x[i] + a.Read(i - 1) * a.Read(FloorDiv(i, 2))));
  };
  return For(1, x.dim(0), slots.Write(0, x[0]), fill).Stack();
}

Outcome ArrayAppend(In in, Attrs) {
  const Expr& x = in[0];
  auto keep_some = [&](Expr i, TensorArrayExpr a) {
    return Cond(
        x[{i, 0}] > 0, [&] { return a.Append(Square(x[i])); },
        [&] { return a; });
  };
  TensorArrayExpr kept = For(
      0, x.dim(0), TensorArrayExpr::Growing(kFloat32, {x.dim(1)}), keep_some);
  return std::vector{kept.Stack(), Cast(kept.Size(), kInt32)};
}

TensorArrayExpr SummedPieces(const Expr& x, const Expr& lengths) {
  Expr starts = Cumsum(lengths, 0, {.exclusive = true});
  auto slots =
      TensorArrayExpr::Fixed(kFloat32, {kVarying, x.dim(1)}, lengths.dim(0));
  return For(0, lengths.dim(0), slots, [&](Expr i, TensorArrayExpr a) {
    SizeExpr start = ToSize(starts[i]);
    return a.Write(i, Cumsum(x[Slice(start, start + ToSize(lengths[i]))]));
  });
}

Outcome ArrayResult(In in, Attrs) { return SummedPieces(in[0], in[1]); }

Outcome ArrayConcat(In in, Attrs) {
  TensorArrayExpr pieces = SummedPieces(in[0], in[1]);
  return std::vector{pieces.Concat(), pieces.Read(pieces.Size() - 1)};
}

Outcome ArrayArgument(In in, Attrs) {
  const TensorArrayExpr& a = in.Array(0);
  Expr folded = For(0, a.Size(), Zeros({a.element_shape().at(1).value()}),
                    [&](Expr i, Expr h) {
                      return 0.5 * h + ReduceSum(Square(a.Read(i)), 0);
                    });
  return std::vector{ReduceSum(a.Concat()), folded, Cast(a.Size(), kInt32)};
}

Outcome ArrayMap(In in, Attrs) {
  const TensorArrayExpr& a = in.Array(0);
  const Expr& w = in[1];
  auto slots = TensorArrayExpr::Fixed(kFloat32, {kVarying, w.dim(1)}, a.Size());
  return For(0, a.Size(), slots, [&](Expr i, TensorArrayExpr b) {
    return b.Write(i, Tanh(Matmul(a.Read(a.Size() - 1 - i), w)));
  });
}

Outcome SecondDerivative(In in, Attrs) {
  Expr f = ReduceSum(Square(Tanh(Matmul(in[0], in[1]))));
  return std::vector{f, Gradient(f, in[0])};
}

const Registration kRegistration({
    {"cond_on_sum", CondOnSum},
    {"cond_shapes", CondShapes},
    {"while_shrink", WhileShrink},
    {"while_grow", WhileGrow},
    {"while_cond", WhileCond},
    {"while_nested", WhileNested},
    {"scan_rnn", ScanRnn},
    {"map_rows", MapRows},
    {"array_read_back", ArrayReadBack},
    {"array_append", ArrayAppend},
    {"array_result", ArrayResult},
    {"array_concat", ArrayConcat},
    {"array_argument", ArrayArgument},
    {"array_map", ArrayMap},
    {"second_derivative", SecondDerivative},
});

}  // namespace
}  // namespace lithe::conformance
