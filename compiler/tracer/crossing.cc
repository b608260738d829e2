#include "compiler/tracer/crossing.h"

#include "compiler/tracer/op_context.h"

namespace lithe::internal {
namespace {

Flat BareValues(Flat values) {
  for (AnyExpr& value : values) {
    if (Expr* x = std::get_if<Expr>(&value)) *x = Bare(*x);
  }
  return values;
}

bool SameKind(const MaskPart& a, const MaskPart& b) {
  return a.padded == b.padded && a.of_loop == b.of_loop;
}

// `x`, with no mask, under the very sizes and rows of `like`.
Expr WithSizesOf(const Expr& like, const Expr& x) {
  return like.is_ragged() ? like.WithFlatValues(Bare(x).flat_values())
                          : BroadcastTo(Bare(x), like.shape());
}

}  // namespace

Flat Crossing::Pack(
    const Flat& values,
    const std::function<AxisSet(size_t, const Expr&)>& stretched) {
  notes_.assign(values.size(), {});
  Flat packed = BareValues(values);
  for (auto [i, note] : llvm::enumerate(notes_)) {
    const Expr x = ValueAt<Expr>(values, i);
    if (MaskIsLost(x)) note.lost = x.mask();
    if (HasMask(x)) {
      OpContext op(name_, location_);
      note.parts = PartsOf(x);
      for (MaskPart& part : note.parts) {
        if (stretched) part.real = Spread(part.real, x, stretched(i, x));
        packed.push_back(part.real);
      }
    }
    if (const Probabilities* p = ProbabilitiesOf(x)) {
      note.probabilities = p->source;
      note.packs_logarithms = PackLogarithms(x, note, packed);
      note.has_logarithms = note.packs_logarithms;
    }
  }
  return packed;
}

Flat Crossing::PackAlike(const Flat& values,
                         const std::function<bool(size_t)>& misfit) {
  Flat packed = BareValues(values);
  if (values.size() != notes_.size()) return packed;
  for (auto [i, note] : llvm::enumerate(notes_)) {
    const Expr x = ValueAt<Expr>(values, i);
    if (!ProbabilitiesOf(x)) note.probabilities = {};
    if (MaskIsLost(x)) note.lost = x.mask();
    if (!note.parts.empty() || HasMask(x)) {
      OpContext op(name_, location_);
      if (!PackPartsAlike(x, note, packed) && !(misfit && misfit(i))) {
        note.lost = LoseMask(x).mask();
      }
    }
    if (note.packs_logarithms && !PackLogarithms(x, note, packed)) {
      note.has_logarithms = false;
      const AnyExpr stand_in = packed[i];
      packed.emplace_back(stand_in);
      packed.emplace_back(stand_in);
    }
  }
  return packed;
}

Flat Crossing::Unpack(
    const Flat& packed,
    const std::function<void(size_t, MaskPart&)>& adjust) const {
  if (packed.size() < notes_.size()) return packed;
  Flat values(packed.begin(), packed.begin() + notes_.size());
  size_t next = notes_.size();
  auto take = [&] { return Bare(ValueAt<Expr>(packed, next++)); };
  for (auto [i, note] : llvm::enumerate(notes_)) {
    Expr* x = std::get_if<Expr>(&values[i]);
    MaskParts parts = note.parts;
    for (MaskPart& part : parts) {
      part.real = take();
      if (adjust) adjust(i, part);
    }
    const Expr log_p = note.packs_logarithms ? take() : Expr();
    const Expr odds = note.packs_logarithms ? take() : Expr();
    if (x == nullptr) continue;
    if (!note.probabilities.empty()) {
      Probabilities probabilities = {note.probabilities};
      if (note.has_logarithms) {
        probabilities.logarithms = [log_p, odds, like = Bare(*x),
                                    behind = note.to_bypass](LogScale scale) {
          Bypass(behind);
          return WithSizesOf(like, scale == LogScale::kOdds ? odds : log_p);
        };
      }
      *x = AsProbabilities(*x, std::move(probabilities));
    }
    if (MaskIsLost(*x)) continue;
    if (!note.lost.empty()) {
      *x = x->WithMask(note.lost);
    } else if (!parts.empty()) {
      OpContext op(name_, location_);
      *x = Attach(*x, parts);
    }
  }
  return values;
}

Expr Crossing::AnyLost() const {
  for (const Note& note : notes_) {
    if (!note.lost.empty()) return note.lost;
  }
  return {};
}

bool Crossing::PackLogarithms(const Expr& x, Note& note, Flat& packed) const {
  OpContext op(name_, location_);
  const Expr log_p = EarlyLogarithms(x, LogScale::kProbability, note.to_bypass);
  if (log_p.empty()) return false;
  const Expr odds = EarlyLogarithms(x, LogScale::kOdds, note.to_bypass);
  packed.push_back(WithSizesOf(Bare(x), log_p));
  packed.push_back(WithSizesOf(Bare(x), odds));
  return true;
}

bool Crossing::PackPartsAlike(const Expr& x, Note& note, Flat& packed) const {
  const MaskParts own = HasMask(x) ? PartsOf(x) : MaskParts();
  size_t fitted = 0;
  for (MaskPart& form : note.parts) {
    Expr real = Ones(ShapeExpr(x.rank(), 1), kBool);
    for (const MaskPart& part : own) {
      if (!SameKind(part, form) || (part.axes() & ~form.axes())) continue;
      real = part.real;
      form.displaced |= part.displaced;
      ++fitted;
    }
    packed.push_back(Spread(real, x, form.axes() & Span(0, x.rank())));
  }
  return fitted >= own.size();
}

}  // namespace lithe::internal
