// Rules for values that are stored as bfloat16. One rounding the other way
// would hide any fault, so both back ends get the very same numbers to round.

#include "tests/fuzz/builder.h"

namespace lithe::fuzz {
namespace {

// Numbers of ten bits in the form of `x`, rounded, with the gradient of `x`.
Expr Stored(Builder& b, const Expr& x) {
  b.NoteStoppedGradient();
  const Expr k = IntegersFrom(x, 15);
  const Expr exact = Cast(FloorMod(k * k * 37, 1021) - 510, b.dtype()) / 256;
  return Cast(exact + (x - StopGradient(x)), kBFloat16);
}

Expr Moved(Builder& b, const Expr& x) {
  const int axis = static_cast<int>(b.random().Below(x.rank()));
  switch (b.random().Below(9)) {
    case 0:
      return Transpose(x);
    case 1:
      return Reverse(x, axis);
    case 2:
      return Concat({x, -x}, axis);
    case 3:
      return Gather(x, b.Indices(x.dim(0)));
    case 4:
      return x[{Slice(), Slice(1, {})}];
    case 5: {
      std::vector<std::pair<SizeExpr, SizeExpr>> paddings(x.rank(), {0, 0});
      paddings[axis] = {2, 1};
      return Pad(x, paddings, 0.3);
    }
    case 6:
      return Cond(b.Condition(), [&] { return x; }, [&] { return x * x; });
    case 7:
      return Map(b.ForLoop(x), [](const Expr& row) { return Reverse(row, 0); });
    default:
      return TensorArrayExpr::Unstack(x).Stack();
  }
}

void MoveBFloat16(Builder& b) {
  Expr x = Stored(b, b.Dense(2));
  for (int moves = 0; moves < 2 && b.Affords(x, 4); ++moves) x = Moved(b, x);
  b.Add(Cast(x, b.dtype()));
}

void ComputeInBFloat16(Builder& b) {
  const Expr like = b.Any();
  const Expr x = Stored(b, like);
  const Expr y = Stored(b, b.Partner(like));
  b.Add(Cast(b.random().OneIn(2) ? x * y + x : Select(x < y, x - y, y),
             b.dtype()));
}

}  // namespace

std::vector<Rule> Bfloat16Rules() {
  return {{"MoveBFloat16", MoveBFloat16},
          {"ComputeInBFloat16", ComputeInBFloat16}};
}

}  // namespace lithe::fuzz
