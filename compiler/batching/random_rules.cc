// The batching rule for random bits. Each row has a key of its own, and gets
// the bits that it would get alone, by the op's formula in integer ops.

#include "compiler/batching/indexing.h"
#include "compiler/batching/rule.h"

namespace lithe::batching {
namespace {

using ir::BinaryKind;

// A shift of an unsigned number.
Term Shifted(const Term& x, int count) {
  const auto bits = x.type().getElement().getIntOrFloatBitWidth() - count;
  return x.Apply(BinaryKind::kShiftRight, count)
      .Apply(BinaryKind::kBitAnd, (int64_t{1} << bits) - 1);
}

Term Folded(const Term& x, int count) {
  return x.Apply(BinaryKind::kBitXor, Shifted(x, count));
}

Term Mix(const Term& x) {
  return Folded(Folded(Folded(x, 16) * 0x21f0aaad, 15) * 0x735a2d97, 15);
}

Term Finalized(const Term& key) {
  constexpr auto kFirst = static_cast<int64_t>(0xbf58476d1ce4e5b9);
  constexpr auto kSecond = static_cast<int64_t>(0x94d049bb133111eb);
  return Folded(Folded(Folded(key, 30) * kFirst, 27) * kSecond, 31);
}

bool BatchRandomBits(ir::RandomBitsOp op, Batcher& b) {
  Rows& rows = b.rows();
  const Dims shape = ir::ShapeOf(op);
  const mlir::Type i32 = b.emit().getI32Type();
  const auto low = [&](const Term& x) { return x.Cast(i32); };
  const auto high = [&](const Term& x) {
    return low(x.Apply(BinaryKind::kShiftRight, 32));
  };
  const Term keys = Finalized({b.emit(), b.Flat(op.getKey())});
  ir::Shape column(rows.Uniform(shape).size() + 1, 1);
  column[0] = rows.Items(shape);
  const Term key = rows.ForItems(keys, shape).Reshape(column);
  const Term position = Positions(rows, shape);
  const Term first = Mix(low(position) + low(key));
  b.SetFlat(op,
            Mix(first.Apply(BinaryKind::kBitXor, high(position) + high(key))));
  return true;
}

}  // namespace

void AddRandomRules(RuleTable& rules) { rules.Add(BatchRandomBits); }

}  // namespace lithe::batching
