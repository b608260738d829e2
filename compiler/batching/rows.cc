#include "compiler/batching/rows.h"

#include "compiler/transforms/scan_editor.h"

namespace lithe::batching {

using internal::Join;
using ir::Shape;
using ir::Size;
using mlir::Value;

Rows Rows::Other(const Size& count) const {
  Rows other(*emit_, *namer_, count, outside_);
  other.shared_ = shared_;
  return other;
}

void Rows::BindLengths(const Size& symbol, Value lengths) {
  symbols_.push_back(symbol);
  names_.insert(symbol.AsSymbol());
  lengths_[symbol.digest()] = emit_->Reshape(lengths, {count_});
}

void Rows::BindSplits(const Size& symbol, Value splits,
                      std::optional<Size> total) {
  splits = emit_->Reshape(splits, {count_ + 1});
  const Value ends = emit_->Slice(splits, 0, 1, count_);
  BindLengths(symbol, emit_->Sub(ends, emit_->Slice(splits, 0, 0, count_)));
  spaces_[symbol.digest()] = {symbol, splits, total};
}

bool Rows::Varies(const Size& size) const {
  bool varies = false;
  size.ForEachSymbol(
      [&](llvm::StringRef name) { varies |= names_.contains(name); });
  return varies;
}

bool Rows::Varies(Dims shape) const {
  return llvm::any_of(shape, [&](const Size& dim) { return Varies(dim); });
}

Shape Rows::Varying(Dims shape) const {
  return llvm::filter_to_vector<4>(
      shape, [&](const Size& dim) { return Varies(dim); });
}

Shape Rows::Uniform(Dims shape) const {
  return llvm::filter_to_vector<4>(
      shape, [&](const Size& dim) { return !Varies(dim); });
}

int Rows::FlatAxis(Dims shape, int axis) const {
  return 1 + static_cast<int>(Uniform(shape.take_front(axis)).size());
}

Term Rows::LengthsOfAtom(const std::shared_ptr<const Size::Atom>& atom) {
  const Size size(atom);
  if (!Varies(size) || lengths_.contains(size.digest())) return Lengths(size);
  const Term lhs = Lengths(atom->lhs);
  const Term lengths =
      lhs.Apply(atom->kind == Size::Atom::kFloorDiv ? ir::BinaryKind::kFloorDiv
                : atom->kind == Size::Atom::kMin    ? ir::BinaryKind::kMin
                                                    : ir::BinaryKind::kMax,
                Lengths(atom->rhs));
  lengths_[size.digest()] = lengths;
  return lengths;
}

Term Rows::Lengths(const Size& size) {
  if (!Varies(size)) {
    return {*emit_, emit_->Broadcast(emit_->SizeValue(size), {count_})};
  }
  if (auto known = lengths_.find(size.digest()); known != lengths_.end()) {
    return {*emit_, known->second};
  }
  std::optional<Term> sum;
  for (const Size::Term& term : size.terms()) {
    Term product = LengthsOfAtom(term.factors.front()) * term.coefficient;
    for (const auto& factor : llvm::drop_begin(term.factors)) {
      product = product * LengthsOfAtom(factor);
    }
    sum = sum ? *sum + product : product;
  }
  if (size.constant() != 0) sum = *sum + size.constant();
  lengths_[size.digest()] = *sum;
  return *sum;
}

Rows::Space& Rows::SpaceOf(Dims shape) {
  const Size per_row = ir::Product(Varying(shape));
  return spaces_.try_emplace(per_row.digest(), Space{per_row}).first->second;
}

// Sums the terms apart, so that types prove what they did for one row.
std::optional<Size> Rows::KnownTotal(const Size& per_row) {
  auto is_length = [](const Size& size) {
    return size.LowerBound().value_or(-1) >= 0;
  };
  if (!is_length(per_row)) return std::nullopt;
  Size total = count_ * per_row.constant();
  for (const Size::Term& term : per_row.terms()) {
    const Shape factors = llvm::map_to_vector<4>(
        term.factors, [](const auto& atom) { return Size(atom); });
    const Size varying = ir::Product(Varying(factors));
    if (varying == per_row || !is_length(varying)) return std::nullopt;
    total = total +
            Items(varying) * ir::Product(Uniform(factors)) * term.coefficient;
  }
  return total.Compact();
}

Size Rows::Items(Dims shape) {
  if (!Varies(shape)) return count_;
  Space& space = SpaceOf(shape);
  if (!space.total) space.total = KnownTotal(space.per_row);
  if (!space.total) space.total = BindTotal(*emit_, Splits(shape), *namer_);
  return *space.total;
}

Term Rows::Splits(Dims shape) {
  Space& space = SpaceOf(shape);
  if (!space.splits) {
    // A dim is negative only in a call that a check is about to fail.
    const Term lengths = internal::AtLeast(Lengths(space.per_row), 0);
    space.splits = Varies(shape) ? SplitsOf(lengths)
                                 : internal::Iota(*emit_, {count_ + 1});
  }
  return {*emit_, space.splits};
}

Shape Rows::FlatShape(Dims shape) {
  return Join({Items(shape)}, Uniform(shape));
}

ir::TensorType Rows::FlatType(mlir::Type type) {
  const auto tensor = mlir::cast<ir::TensorType>(type);
  return tensor.WithShape(FlatShape(tensor.getShape()));
}

Term Rows::RowIds(Dims shape) {
  if (!Varies(shape)) return internal::Iota(*emit_, {count_});
  Space& space = SpaceOf(shape);
  if (!space.row_ids) {
    const Size items = Items(shape);
    space.row_ids = emit_->RowIds(Splits(shape), items);
  }
  return {*emit_, space.row_ids};
}

Term Rows::Starts(Dims shape) {
  return {*emit_, emit_->Slice(Splits(shape), 0, 0, count_)};
}

Term Rows::Places(Dims shape) {
  const Term starts = ForItems(Starts(shape), shape);
  return internal::Iota(*emit_, starts.shape()) - starts;
}

Term Rows::Positions(Dims shape, int axis) {
  Term position = Places(shape);
  if (const Shape later = Varying(shape.drop_front(axis + 1)); !later.empty()) {
    position = internal::Quotient(position,
                                  ForItems(Lengths(ir::Product(later)), shape));
  }
  if (!Varies(shape.take_front(axis))) return position;
  return position.Apply(ir::BinaryKind::kFloorMod,
                        ForItems(Lengths(shape[axis]), shape));
}

Term Rows::ForItems(Value per_row, Dims shape) {
  const Term values(*emit_, per_row);
  return Varies(shape) ? values.At(RowIds(shape)) : values;
}

Term SplitsOf(const Term& lengths) {
  ir::Emitter& emit = lengths.emit();
  const Value shifted = emit.Unslice(lengths, 0, 1, lengths.shape()[0] + 1);
  return {emit,
          emit.Cumsum(shifted, 0, /*exclusive=*/false, /*reverse=*/false)};
}

}  // namespace lithe::batching
