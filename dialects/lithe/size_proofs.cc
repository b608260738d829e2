// Proves claims about sizes, by cases on their minima, maxima and quotients.

#include "dialects/lithe/size_atoms.h"

namespace lithe::ir {
namespace {

using Atom = Size::Atom;

constexpr int kMostSteps = 48;

// Whether a few more steps could overflow a coefficient.
bool IsHuge(const Size& size) {
  return llvm::any_of(size.terms(), [](const Size::Term& term) {
    return !llvm::isInt<40>(term.coefficient);
  });
}

// A factor in which a size rises or falls, whatever the other factors are.
struct Case {
  const Size::Term* term;
  size_t factor;

  const Atom& atom() const { return *term->factors[factor]; }
  // Whether the claim needs both operands. Such a split loses nothing.
  bool needs_both() const {
    return atom().kind == (term->coefficient > 0 ? Atom::kMin : Atom::kMax);
  }
};

// Outermost first, because what is inside one may cancel with the others.
llvm::SmallVector<Case> CasesOf(const Size& size) {
  llvm::SmallVector<Case> cases;
  for (const Size::Term& term : size.terms()) {
    auto is_signed = [](const auto& it) { return it->lower.value_or(-1) < 0; };
    const int64_t signed_factors = llvm::count_if(term.factors, is_signed);
    for (auto [i, atom] : llvm::enumerate(term.factors)) {
      if (atom->kind == Atom::kSymbol || signed_factors > is_signed(atom))
        continue;
      if (atom->kind != Atom::kFloorDiv ||
          (term.factors.size() == 1 && atom->rhs.IsStatic() &&
           llvm::isUInt<22>(atom->rhs.constant()))) {
        cases.push_back({&term, i});
      }
    }
  }
  std::ranges::sort(cases, {}, [](const Case& it) {
    return std::tuple(-it.atom().depth, !it.needs_both(), it.term, it.factor);
  });
  return cases;
}

bool Search(const Size& size, int& steps) {
  if (size.LowerBound().value_or(-1) >= 0) return true;
  // Nearly every false claim ends here, so the search seldom goes astray.
  for (int i = 0; i < Atom::kSamples; ++i) {
    if (SampleOf(size, i).value_or(0) < 0) return false;
  }
  if (IsHuge(size)) return false;
  for (const Case& split : CasesOf(size)) {
    if (--steps < 0) return false;
    const Atom& atom = split.atom();
    auto with = [&](const Size& value) {
      return WithFactor(size, *split.term, split.factor, value);
    };
    if (split.needs_both()) {
      return Search(with(atom.rhs), steps) && Search(with(atom.lhs), steps);
    }
    if (atom.kind != Atom::kFloorDiv) {
      if (Search(with(atom.rhs), steps) || Search(with(atom.lhs), steps))
        return true;
      continue;
    }
    // lhs - (rhs - 1) <= rhs * quotient <= lhs.
    const int64_t coefficient = split.term->coefficient;
    const Size scaled = coefficient > 0 ? atom.lhs - atom.rhs + 1 : atom.lhs;
    if (Search(with(0) * atom.rhs + scaled * coefficient + atom.rhs - 1, steps))
      return true;
  }
  return false;
}

}  // namespace

bool ProveNotNegative(const Size& size) {
  int steps = kMostSteps;
  return Search(size, steps);
}

bool ProveNotZero(const Size& size) {
  return ProveNotNegative(size - 1) || ProveNotNegative(-1 - size);
}

Truth ProveAtMost(const Size& lhs, const Size& rhs) {
  if (ProveNotNegative(rhs - lhs)) return Truth::kTrue;
  return ProveNotNegative(lhs - rhs - 1) ? Truth::kFalse : Truth::kUnknown;
}

Truth ProveEqual(const Size& lhs, const Size& rhs) {
  if (lhs == rhs) return Truth::kTrue;
  const Size difference = lhs - rhs;
  if (ProveNotZero(difference)) return Truth::kFalse;
  for (int i = 0; i < Atom::kSamples; ++i) {
    if (SampleOf(difference, i).value_or(0) != 0) return Truth::kUnknown;
  }
  return ProveNotNegative(difference) && ProveNotNegative(difference * -1)
             ? Truth::kTrue
             : Truth::kUnknown;
}

}  // namespace lithe::ir
