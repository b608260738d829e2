// Quotients, minima and maxima of sizes. They are simplified so that a chain of
// windows or slices stays one call, such as max(floordiv(n, 32) - 5, 0).
//
// Sums and products are never simplified beyond their normal form. An equation
// between the sizes of an export then survives any change to the rules here.

#include "dialects/lithe/size_atoms.h"
#include "llvm/Support/MathExtras.h"

namespace lithe::ir {
namespace {

using Atom = Size::Atom;

// A longer sum stays inside max(sum, 0), which makes it one term.
constexpr size_t kMostTerms = 5;
constexpr int64_t kLargestMergedDivisor = 1 << 20;

// Whether `lhs` is as far as `rhs`, or further, in the direction of `kind`.
bool Wins(Atom::Kind kind, const Size& lhs, const Size& rhs) {
  return ProveNotNegative(kind == Atom::kMax ? lhs - rhs : rhs - lhs);
}

// `size` without an inner clamp that only acts where `other` wins anyway.
std::optional<Size> Unclamped(Atom::Kind kind, const Size& size,
                              const Size& other) {
  for (const Size::Term& term : size.terms()) {
    const Atom& atom = *term.factors.front();
    const bool clamps = atom.kind == Atom::kMin || atom.kind == Atom::kMax;
    if (term.factors.size() == 1 && clamps &&
        (atom.kind == kind) == (term.coefficient > 0) &&
        Wins(kind, other, WithFactor(size, term, 0, atom.rhs))) {
      return WithFactor(size, term, 0, atom.lhs);
    }
  }
  return std::nullopt;
}

Size Extreme(Atom::Kind kind, const Size& lhs, const Size& rhs) {
  if (lhs.IsStatic() && rhs.IsStatic()) {
    return kind == Atom::kMax ? std::max(lhs.constant(), rhs.constant())
                              : std::min(lhs.constant(), rhs.constant());
  }
  // Constants go last, and the rest by text.
  auto order = [](const Size& size) {
    return std::tuple(size.IsStatic(), size.ToString(), size.digest());
  };
  if (!rhs.IsStatic() && order(rhs) < order(lhs))
    return Extreme(kind, rhs, lhs);
  if (kind == Atom::kMax && rhs == 0 && lhs.terms().size() > kMostTerms) {
    return MakeCall(kind, lhs, rhs);
  }
  if (Wins(kind, rhs, lhs)) return rhs;
  if (Wins(kind, lhs, rhs)) return lhs;
  if (std::optional<Size> inner = Unclamped(kind, lhs, rhs))
    return Extreme(kind, *inner, rhs);
  return MakeCall(kind, lhs, rhs);
}

// The quotient of `rest`, of which nothing more divides by `divisor`.
Size DivideRest(const Size& rest, int64_t divisor) {
  const int64_t offset = rest.constant();
  const Atom* atom = (rest - offset).AsAtom();
  if (atom == nullptr || atom->kind == Atom::kSymbol || !atom->rhs.IsStatic() ||
      atom->lhs.terms().size() > kMostTerms ||
      divisor > kLargestMergedDivisor) {
    return MakeCall(Atom::kFloorDiv, rest, divisor);
  }
  if (atom->kind != Atom::kFloorDiv) {
    return Extreme(atom->kind, Size::FloorDiv(atom->lhs + offset, divisor),
                   Size::FloorDiv(atom->rhs + offset, divisor));
  }
  const int64_t inner = atom->rhs.constant();
  if (inner > kLargestMergedDivisor / divisor)
    return MakeCall(Atom::kFloorDiv, rest, divisor);
  return Size::FloorDiv(atom->lhs + offset * inner, inner * divisor);
}

}  // namespace

Size Size::FloorDiv(const Size& lhs, const Size& rhs) {
  if (rhs == 0 || lhs == 0) return 0;
  if (!rhs.IsStatic()) return MakeCall(Atom::kFloorDiv, lhs, rhs);
  if (rhs.constant_ < 0) return FloorDiv(lhs * -1, rhs * -1);
  // Multiples of the divisor come out of the quotient.
  int64_t divisor = rhs.constant_;
  std::vector<Term> whole;
  std::vector<Term> rest;
  for (Term term : lhs.terms()) {
    bool divides = term.coefficient % divisor == 0;
    if (divides) term.coefficient /= divisor;
    (divides ? whole : rest).push_back(std::move(term));
  }
  Size quotient = FromTerms(std::move(whole),
                            llvm::divideFloorSigned(lhs.constant_, divisor));
  if (rest.empty()) return quotient;
  Size remainder =
      FromTerms(std::move(rest), llvm::mod(lhs.constant_, divisor));
  return quotient + DivideRest(remainder, divisor);
}

Size Size::Min(const Size& lhs, const Size& rhs) {
  return Extreme(Atom::kMin, lhs, rhs);
}

Size Size::Max(const Size& lhs, const Size& rhs) {
  return Extreme(Atom::kMax, lhs, rhs);
}

Size Atom::Apply(Kind kind, const Size& lhs, const Size& rhs) {
  return kind == kFloorDiv ? FloorDiv(lhs, rhs) : Extreme(kind, lhs, rhs);
}

Size Size::Compact() const {
  if (terms().size() < 2) return *this;
  // Parts that were cut from one size often add up to it again.
  for (const Term& term : terms()) {
    const Size& whole = term.factors.front()->lhs;
    const std::optional<int64_t> offset = SampleOf(*this - whole, 0);
    if (whole.IsStatic() || whole.terms().size() > terms().size() || !offset)
      continue;
    if (ProveEqual(*this, whole + *offset) == Truth::kTrue)
      return (whole + *offset).Compact();
  }
  return terms().size() > kMostTerms ? Max(*this, 0) : *this;
}

}  // namespace lithe::ir
