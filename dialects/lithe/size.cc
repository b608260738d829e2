#include "dialects/lithe/size.h"

#include <algorithm>
#include <utility>

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/MathExtras.h"

namespace lithe::ir {

struct Size::Symbolic {
  std::vector<Term> terms;
  std::string text;  // Of the terms alone. Equal texts mean equal terms.
};

namespace {

using Bound = std::optional<int64_t>;

// Sizes that overflow are refused when memory is asked for; here they only
// must not wrap into something that looks valid.
int64_t SaturatingAdd(int64_t a, int64_t b) {
  return llvm::checkedAdd(a, b).value_or(a < 0 ? -INT64_MAX : INT64_MAX);
}

int64_t SaturatingMul(int64_t a, int64_t b) {
  return llvm::checkedMul(a, b).value_or((a < 0) != (b < 0) ? -INT64_MAX
                                                            : INT64_MAX);
}

std::string FactorsText(const Size::Term& term) {
  return llvm::join(llvm::map_range(term.factors,
                                    [](const Size::Atom& atom) {
                                      return llvm::StringRef(atom.text);
                                    }),
                    "*");
}

void AppendSigned(std::string& text, int64_t coefficient,
                  const std::string& factors) {
  if (text.empty()) {
    text = coefficient < 0 ? "-" : "";
  } else {
    text += coefficient < 0 ? " - " : " + ";
  }
  std::string magnitude = std::to_string(llvm::AbsoluteValue(coefficient));
  if (factors.empty()) {
    text += magnitude;
  } else {
    text += magnitude == "1" ? factors : magnitude + "*" + factors;
  }
}

Size::Atom Call(Size::Atom::Kind kind, const char* name, const Size& lhs,
                const Size& rhs) {
  return {kind, name + ("(" + lhs.ToString() + ", " + rhs.ToString() + ")"),
          lhs, rhs};
}

// Orders the operands of min and max: constants last, else by text.
bool ComesFirst(const Size& lhs, const Size& rhs) {
  return std::pair(lhs.IsStatic(), lhs.ToString()) <
         std::pair(rhs.IsStatic(), rhs.ToString());
}

Bound AtomBound(const Size::Atom& atom, bool lower) {
  if (atom.kind == Size::Atom::kSymbol) return lower ? Bound(0) : std::nullopt;
  Bound lhs = lower ? atom.lhs.LowerBound() : atom.lhs.UpperBound();
  if (atom.kind == Size::Atom::kFloorDiv) {
    if (!lhs) return std::nullopt;
    if (atom.rhs.IsStatic() && atom.rhs.constant() > 0) {
      return llvm::divideFloorSigned(*lhs, atom.rhs.constant());
    }
    bool natural = *lhs >= 0 && atom.rhs.LowerBound().value_or(-1) >= 0;
    return lower && natural ? Bound(0) : std::nullopt;
  }
  Bound rhs = lower ? atom.rhs.LowerBound() : atom.rhs.UpperBound();
  bool is_max = atom.kind == Size::Atom::kMax;
  if (lhs && rhs) return is_max ? std::max(*lhs, *rhs) : std::min(*lhs, *rhs);
  if (is_max == lower) return lhs ? lhs : rhs;
  return std::nullopt;
}

Bound TermBound(const Size::Term& term, bool lower) {
  bool lower_of_factors = lower == (term.coefficient > 0);
  int64_t product = term.coefficient;
  for (const Size::Atom& atom : term.factors) {
    if (term.factors.size() > 1 && AtomBound(atom, true).value_or(-1) < 0) {
      return std::nullopt;
    }
    Bound bound = AtomBound(atom, lower_of_factors);
    if (!bound) return std::nullopt;
    product = SaturatingMul(product, *bound);
  }
  return product;
}

Bound SumBound(const Size& size, bool lower) {
  int64_t sum = size.constant();
  for (const Size::Term& term : size.terms()) {
    Bound bound = TermBound(term, lower);
    if (!bound) return std::nullopt;
    sum = SaturatingAdd(sum, *bound);
  }
  return sum;
}

Size ValueOf(const Size::Atom& atom, const Size& lhs, const Size& rhs) {
  switch (atom.kind) {
    case Size::Atom::kSymbol:
      return Size::Symbol(atom.text);
    case Size::Atom::kFloorDiv:
      return Size::FloorDiv(lhs, rhs);
    case Size::Atom::kMin:
      return Size::Min(lhs, rhs);
    case Size::Atom::kMax:
      return Size::Max(lhs, rhs);
  }
  llvm_unreachable("unknown atom");
}

// Splits on the minima, maxima and quotients that `size` is linear in. `depth`
// bounds the number of cases.
bool ProveNotNegative(const Size& size, int depth = 4) {
  if (size.LowerBound().value_or(-1) >= 0) return true;
  if (depth == 0) return false;
  for (const Size::Term& term : size.terms()) {
    const Size::Atom& atom = term.factors.front();
    if (term.factors.size() > 1 || atom.kind == Size::Atom::kSymbol) continue;
    Size rest = size - ValueOf(atom, atom.lhs, atom.rhs) * term.coefficient;
    if (atom.kind == Size::Atom::kFloorDiv) {
      if (!atom.rhs.IsStatic() || atom.rhs.constant() <= 0) continue;
      // lhs - (rhs - 1) <= rhs * quotient <= lhs.
      Size scaled = term.coefficient > 0 ? atom.lhs - atom.rhs + 1 : atom.lhs;
      return ProveNotNegative(
          rest * atom.rhs + scaled * term.coefficient + atom.rhs - 1,
          depth - 1);
    }
    auto holds_with = [&](const Size& value) {
      return ProveNotNegative(rest + value * term.coefficient, depth - 1);
    };
    bool either = (atom.kind == Size::Atom::kMax) == (term.coefficient > 0);
    return either ? holds_with(atom.lhs) || holds_with(atom.rhs)
                  : holds_with(atom.lhs) && holds_with(atom.rhs);
  }
  return false;
}

}  // namespace

Size Size::FromTerms(std::vector<Term> terms, int64_t constant) {
  std::vector<std::pair<std::string, Term>> keyed;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      constant = SaturatingAdd(constant, term.coefficient);
      continue;
    }
    std::ranges::sort(term.factors, {}, &Atom::text);
    std::string key = FactorsText(term);
    auto same = llvm::find_if(keyed, [&](auto& it) { return it.first == key; });
    if (same == keyed.end()) {
      keyed.emplace_back(std::move(key), std::move(term));
    } else {
      same->second.coefficient =
          SaturatingAdd(same->second.coefficient, term.coefficient);
    }
  }
  llvm::sort(keyed, llvm::less_first());
  Symbolic symbolic;
  for (auto& [key, term] : keyed) {
    if (term.coefficient == 0) continue;
    AppendSigned(symbolic.text, term.coefficient, key);
    symbolic.terms.push_back(std::move(term));
  }
  Size size(constant);
  if (!symbolic.terms.empty()) {
    size.symbolic_ = std::make_shared<Symbolic>(std::move(symbolic));
  }
  return size;
}

Size Size::FromAtom(Atom atom) {
  return FromTerms({Term{1, {std::move(atom)}}}, 0);
}

Size Size::Symbol(llvm::StringRef name) {
  return FromAtom({Atom::kSymbol, name.str(), 0, 0});
}

llvm::ArrayRef<Size::Term> Size::terms() const {
  if (IsStatic()) return {};
  return symbolic_->terms;
}

llvm::StringRef Size::OffsetSymbol() const {
  if (terms().size() != 1) return {};
  const Term& term = terms().front();
  if (term.coefficient != 1 || term.factors.size() != 1) return {};
  const Atom& atom = term.factors.front();
  return atom.kind == Atom::kSymbol ? atom.text : llvm::StringRef();
}

llvm::StringRef Size::AsSymbol() const {
  return constant_ == 0 ? OffsetSymbol() : llvm::StringRef();
}

Bound Size::LowerBound() const { return SumBound(*this, true); }
Bound Size::UpperBound() const { return SumBound(*this, false); }

void Size::ForEachSymbol(
    llvm::function_ref<void(llvm::StringRef)> visit) const {
  for (const Term& term : terms()) {
    for (const Atom& atom : term.factors) {
      if (atom.kind == Atom::kSymbol && atom.text != "?") visit(atom.text);
      atom.lhs.ForEachSymbol(visit);
      atom.rhs.ForEachSymbol(visit);
    }
  }
}

Size Size::Substitute(
    llvm::function_ref<std::optional<Size>(llvm::StringRef)> lookup) const {
  Size sum = constant_;
  for (const Term& term : terms()) {
    Size product = term.coefficient;
    for (const Atom& atom : term.factors) {
      std::optional<Size> value;
      if (atom.kind == Atom::kSymbol && atom.text != "?") {
        value = lookup(atom.text);
      }
      product = product * (value ? *value
                                 : ValueOf(atom, atom.lhs.Substitute(lookup),
                                           atom.rhs.Substitute(lookup)));
    }
    sum = sum + product;
  }
  return sum;
}

std::string Size::ToString() const {
  if (IsStatic()) return std::to_string(constant_);
  std::string text = symbolic_->text;
  if (constant_ != 0) AppendSigned(text, constant_, "");
  return text;
}

Size operator+(const Size& lhs, const Size& rhs) {
  int64_t constant = SaturatingAdd(lhs.constant_, rhs.constant_);
  if (lhs.IsStatic() || rhs.IsStatic()) {
    Size sum = lhs.IsStatic() ? rhs : lhs;
    sum.constant_ = constant;
    return sum;
  }
  std::vector<Size::Term> terms = lhs.terms();
  llvm::append_range(terms, rhs.terms());
  return Size::FromTerms(std::move(terms), constant);
}

Size operator*(const Size& lhs, const Size& rhs) {
  if (lhs.IsStatic() && rhs.IsStatic()) {
    return SaturatingMul(lhs.constant_, rhs.constant_);
  }
  if (lhs == 1) return rhs;
  if (rhs == 1) return lhs;
  auto all_terms = [](const Size& size) {
    std::vector<Size::Term> terms = size.terms();
    if (size.constant_ != 0) terms.push_back({size.constant_, {}});
    return terms;
  };
  std::vector<Size::Term> terms;
  for (const Size::Term& left : all_terms(lhs)) {
    for (Size::Term right : all_terms(rhs)) {
      right.coefficient = SaturatingMul(left.coefficient, right.coefficient);
      llvm::append_range(right.factors, left.factors);
      terms.push_back(std::move(right));
    }
  }
  return Size::FromTerms(std::move(terms), 0);
}

bool operator==(const Size& lhs, const Size& rhs) {
  if (lhs.constant_ != rhs.constant_) return false;
  if (lhs.symbolic_ == rhs.symbolic_) return true;
  return lhs.symbolic_ && rhs.symbolic_ &&
         lhs.symbolic_->text == rhs.symbolic_->text;
}

llvm::hash_code hash_value(const Size& size) {  // NOLINT: LLVM's name.
  return llvm::hash_combine(size.constant_,
                            size.IsStatic() ? "" : size.symbolic_->text);
}

Size Size::FloorDiv(const Size& lhs, const Size& rhs) {
  if (rhs == 0 || lhs == 0) return 0;
  if (!rhs.IsStatic()) {
    return FromAtom(Call(Atom::kFloorDiv, "floordiv", lhs, rhs));
  }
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
  return quotient + FromAtom(Call(Atom::kFloorDiv, "floordiv", remainder, rhs));
}

Size Size::Min(const Size& lhs, const Size& rhs) {
  if (ProveNotNegative(rhs - lhs)) return lhs;
  if (ProveNotNegative(lhs - rhs)) return rhs;
  if (ComesFirst(rhs, lhs)) return Min(rhs, lhs);
  return FromAtom(Call(Atom::kMin, "min", lhs, rhs));
}

Size Size::Max(const Size& lhs, const Size& rhs) {
  if (ProveNotNegative(rhs - lhs)) return rhs;
  if (ProveNotNegative(lhs - rhs)) return lhs;
  if (ComesFirst(rhs, lhs)) return Max(rhs, lhs);
  return FromAtom(Call(Atom::kMax, "max", lhs, rhs));
}

std::optional<Size> Size::DivideExactly(const Size& lhs, const Size& rhs) {
  if (rhs == 0) return std::nullopt;
  if (lhs == rhs) return Size(1);
  if (!rhs.IsStatic() && (rhs.terms().size() > 1 || rhs.constant_ != 0)) {
    return std::nullopt;
  }
  Term divisor = rhs.IsStatic() ? Term{rhs.constant_, {}} : rhs.terms().front();
  std::vector<Term> terms = lhs.terms();
  if (lhs.constant_ != 0) terms.push_back({lhs.constant_, {}});
  for (Term& term : terms) {
    if (term.coefficient % divisor.coefficient != 0) return std::nullopt;
    term.coefficient /= divisor.coefficient;
    for (const Atom& atom : divisor.factors) {
      auto factor = std::ranges::find(term.factors, atom.text, &Atom::text);
      if (factor == term.factors.end()) return std::nullopt;
      term.factors.erase(factor);
    }
  }
  return FromTerms(std::move(terms), 0);
}

Size Product(llvm::ArrayRef<Size> sizes) {
  Size product = 1;
  for (const Size& size : sizes) product = product * size;
  return product;
}

Truth ProveAtMost(const Size& lhs, const Size& rhs) {
  if (ProveNotNegative(rhs - lhs)) return Truth::kTrue;
  return ProveNotNegative(lhs - rhs - 1) ? Truth::kFalse : Truth::kUnknown;
}

Truth ProveEqual(const Size& lhs, const Size& rhs) {
  if (lhs == rhs) return Truth::kTrue;
  Truth at_most = ProveAtMost(lhs, rhs);
  Truth at_least = ProveAtMost(rhs, lhs);
  if (at_most == Truth::kFalse || at_least == Truth::kFalse) {
    return Truth::kFalse;
  }
  return at_most == at_least ? at_most : Truth::kUnknown;
}

}  // namespace lithe::ir
