// Rules that make one dim large, to reach the code for sparse tables, for sorts
// of many indices and for rows that threads share.

#include "tests/fuzz/builder.h"

namespace lithe::fuzz {
namespace {

Expr Ramp(const Builder& b, const SizeExpr& length) {
  return Cast(FloorMod(Range(length), 11) - 5, b.dtype()) / 4;
}

// Its gradient stays as its rows, through sums and branches.
void LargeTable(Builder& b) {
  constexpr int64_t kRows = 2051;
  const int64_t width = b.random().Of({16, 19});
  if (!b.Affords(Zeros({kRows, width}))) return;
  const Expr table = b.Weight({kRows, width});
  auto look_up = [&](const Expr& rows) {
    const Expr ids = b.Indices(b.random().Of({5, 1000})) * 2 + 7;
    return Average(Sin(20 * Gather(rows, ids)), {0, 1}, /*keepdims=*/false);
  };
  Expr y = look_up(table);
  if (b.random().OneIn(2)) y += look_up(table[{Slice(), Slice(3, 11)}]);
  if (b.random().OneIn(2)) {
    y = Cond(
        b.Condition(), [&] { return y * look_up(table); }, [&] { return y; });
  }
  b.Add(b.Any() + Tanh(y));
}

void ManyUpdates(Builder& b) {
  constexpr int64_t kRows = 40'009;
  constexpr int64_t kUpdates = 17'000;
  if (!b.Affords(Zeros({kRows}))) return;
  const Expr x = Reshape(b.Dense(1), {-1});
  // The interpreter is slow, so only a program's largest calls have them all.
  const SizeExpr more = MinSize(x.dim(0) / 100, 1) * kUpdates;
  const Expr updates = Concat({x, Ramp(b, more)}, 0);
  const Expr places = Range(updates.dim(0));
  const Expr sums =
      SegmentSum(updates, FloorMod(places * places, kRows), kRows);
  b.Add(x + Average(Sin(sums) * Ramp(b, kRows), {0}));
}

void FewLongRows(Builder& b) {
  constexpr int64_t kColumns = 4301;
  const Expr x = b.Features(2).flat_values();
  const Expr rows = Reshape(x, {-1, x.dim(-1)})[Slice(0, 3)];
  const Expr first = rows[{Slice(), Slice(0, 1)}];
  if (!b.Affords(first, kColumns)) return;
  b.Add(Concat({rows, Sin(first + Ramp(b, kColumns)) / 8}, 1));
}

}  // namespace

std::vector<Rule> SizeRules() {
  return {{"LargeTable", LargeTable},
          {"ManyUpdates", ManyUpdates},
          {"FewLongRows", FewLongRows}};
}

}  // namespace lithe::fuzz
