// Sizes as polynomials over atoms.

#include "dialects/lithe/size.h"

#include <algorithm>
#include <utility>

#include "dialects/lithe/size_atoms.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/raw_ostream.h"

namespace lithe::ir {
namespace {

using AtomPointer = std::shared_ptr<const Size::Atom>;

bool AtomIsBefore(const AtomPointer& lhs, const AtomPointer& rhs) {
  if (lhs == rhs) return false;
  const int order = lhs->text.compare(rhs->text);
  return order != 0 ? order < 0 : lhs->key() < rhs->key();
}

bool SameAtom(const AtomPointer& lhs, const AtomPointer& rhs) {
  return lhs == rhs || lhs->key() == rhs->key();
}

bool SameFactors(const Size::Term& lhs, const Size::Term& rhs) {
  return llvm::equal(lhs.factors, rhs.factors, SameAtom);
}

bool TermIsBefore(const Size::Term& lhs, const Size::Term& rhs) {
  return std::lexicographical_compare(lhs.factors.begin(), lhs.factors.end(),
                                      rhs.factors.begin(), rhs.factors.end(),
                                      AtomIsBefore);
}

std::vector<Size::Term> WithConstantTerm(const Size& size) {
  std::vector<Size::Term> terms = size.terms();
  if (size.constant() != 0) terms.push_back({size.constant(), {}});
  return terms;
}

}  // namespace

Size::Size(AtomPointer atom)
    : constant_(0),
      terms_(
          std::make_shared<std::vector<Term>>(1, Term{1, {std::move(atom)}})) {}

// Each term's factors are in order.
Size Size::FromTerms(std::vector<Term> terms, int64_t constant) {
  if (!std::is_sorted(terms.begin(), terms.end(), TermIsBefore)) {
    std::sort(terms.begin(), terms.end(), TermIsBefore);
  }
  std::vector<Term> merged;
  merged.reserve(terms.size());
  for (Term& term : terms) {
    if (term.factors.empty()) {
      constant = SaturatingAdd(constant, term.coefficient);
    } else if (!merged.empty() && SameFactors(merged.back(), term)) {
      merged.back().coefficient =
          SaturatingAdd(merged.back().coefficient, term.coefficient);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& it) { return it.coefficient == 0; });
  Size size(constant);
  if (!merged.empty())
    size.terms_ = std::make_shared<std::vector<Term>>(std::move(merged));
  return size;
}

llvm::ArrayRef<Size::Term> Size::terms() const {
  if (IsStatic()) return {};
  return *terms_;
}

const Size::Atom* Size::AsAtom() const {
  if (constant_ != 0 || terms().size() != 1) return nullptr;
  const Term& term = terms().front();
  return term.coefficient == 1 && term.factors.size() == 1
             ? term.factors.front().get()
             : nullptr;
}

llvm::StringRef Size::OffsetSymbol() const {
  Size bare = *this;
  bare.constant_ = 0;
  const Atom* atom = bare.AsAtom();
  return atom && atom->kind == Atom::kSymbol ? atom->text : llvm::StringRef();
}

llvm::StringRef Size::AsSymbol() const {
  return constant_ == 0 ? OffsetSymbol() : llvm::StringRef();
}

int Size::Depth() const {
  int depth = 0;
  for (const Term& term : terms()) {
    for (const auto& atom : term.factors) depth = std::max(depth, atom->depth);
  }
  return depth;
}

void Size::ForEachSymbol(
    llvm::function_ref<void(llvm::StringRef)> visit) const {
  for (const Term& term : terms()) {
    for (const auto& atom : term.factors) llvm::for_each(atom->symbols, visit);
  }
}

Size SizeRewriter::Rewrite(const Size& size, Replace replace) {
  auto rewrite_atom = [&](const AtomPointer& atom) {
    if (auto known = done_.find(atom->key()); known != done_.end())
      return known->second;
    std::optional<Size> value = replace(atom);
    if (!value) {
      const Size lhs = Rewrite(atom->lhs, replace);
      const Size rhs = Rewrite(atom->rhs, replace);
      value = lhs == atom->lhs && rhs == atom->rhs
                  ? Size(atom)
                  : Size::Atom::Apply(atom->kind, lhs, rhs);
    }
    return done_[atom->key()] = *value;
  };
  Size sum = size.constant();
  for (const Size::Term& term : size.terms()) {
    Size product = term.coefficient;
    for (const auto& atom : term.factors)
      product = product * rewrite_atom(atom);
    sum = sum + product;
  }
  return sum;
}

Size SizeRewriter::Substitute(
    const Size& size,
    llvm::function_ref<std::optional<Size>(llvm::StringRef)> lookup) {
  auto changes = [&](llvm::StringRef name) { return lookup(name).has_value(); };
  return Rewrite(size, [&](const AtomPointer& atom) -> std::optional<Size> {
    if (llvm::none_of(atom->symbols, changes)) return Size(atom);
    return atom->kind == Size::Atom::kSymbol ? lookup(atom->text)
                                             : std::nullopt;
  });
}

Size Size::Substitute(
    llvm::function_ref<std::optional<Size>(llvm::StringRef)> lookup) const {
  return SizeRewriter().Substitute(*this, lookup);
}

void Size::Print(
    llvm::raw_ostream& stream,
    llvm::function_ref<void(const AtomPointer&)> print_atom) const {
  if (IsStatic()) {
    stream << constant_;
    return;
  }
  bool first = true;
  for (const Term& term : WithConstantTerm(*this)) {
    const bool negative = term.coefficient < 0;
    if (std::exchange(first, false)) {
      stream << (negative ? "-" : "");
    } else {
      stream << (negative ? " - " : " + ");
    }
    const uint64_t magnitude = llvm::AbsoluteValue(term.coefficient);
    if (magnitude != 1 || term.factors.empty()) {
      stream << magnitude << (term.factors.empty() ? "" : "*");
    }
    llvm::interleave(term.factors, stream, print_atom, "*");
  }
}

std::string Size::ToString() const {
  std::string text;
  llvm::raw_string_ostream stream(text);
  Print(stream, [&](const AtomPointer& atom) { stream << atom->text; });
  return text;
}

Size operator+(const Size& lhs, const Size& rhs) {
  int64_t constant = SaturatingAdd(lhs.constant_, rhs.constant_);
  if (lhs.IsStatic() || rhs.IsStatic()) {
    Size sum = lhs.IsStatic() ? rhs : lhs;
    sum.constant_ = constant;
    return sum;
  }
  std::vector<Size::Term> terms;
  terms.reserve(lhs.terms().size() + rhs.terms().size());
  std::merge(lhs.terms_->begin(), lhs.terms_->end(), rhs.terms_->begin(),
             rhs.terms_->end(), std::back_inserter(terms), TermIsBefore);
  return Size::FromTerms(std::move(terms), constant);
}

Size operator*(const Size& lhs, const Size& rhs) {
  if (lhs.IsStatic() && rhs.IsStatic()) {
    return SaturatingMul(lhs.constant_, rhs.constant_);
  }
  if (lhs == 1) return rhs;
  if (rhs == 1) return lhs;
  std::vector<Size::Term> terms;
  const std::vector<Size::Term> rights = WithConstantTerm(rhs);
  for (const Size::Term& left : WithConstantTerm(lhs)) {
    for (const Size::Term& right : rights) {
      Size::Term& term = terms.emplace_back();
      term.coefficient = SaturatingMul(left.coefficient, right.coefficient);
      std::merge(left.factors.begin(), left.factors.end(),
                 right.factors.begin(), right.factors.end(),
                 std::back_inserter(term.factors), AtomIsBefore);
    }
  }
  return Size::FromTerms(std::move(terms), 0);
}

bool operator==(const Size& lhs, const Size& rhs) {
  auto same = [](const Size::Term& left, const Size::Term& right) {
    return left.coefficient == right.coefficient && SameFactors(left, right);
  };
  return lhs.constant_ == rhs.constant_ &&
         (lhs.terms_ == rhs.terms_ ||
          llvm::equal(lhs.terms(), rhs.terms(), same));
}

llvm::hash_code hash_value(const Size& size) {  // NOLINT: LLVM's name.
  llvm::hash_code hash = llvm::hash_value(size.constant_);
  for (const Size::Term& term : size.terms()) {
    for (const auto& atom : term.factors)
      hash = llvm::hash_combine(hash, term.coefficient, atom->key());
  }
  return hash;
}

std::optional<Size> Size::DivideExactly(const Size& lhs, const Size& rhs) {
  if (rhs == 0) return std::nullopt;
  if (lhs == rhs) return Size(1);
  const std::vector<Term> divisors = WithConstantTerm(rhs);
  if (divisors.size() > 1) return std::nullopt;
  std::vector<Term> terms = WithConstantTerm(lhs);
  for (Term& term : terms) {
    if (term.coefficient % divisors[0].coefficient != 0) return std::nullopt;
    term.coefficient /= divisors[0].coefficient;
    for (const auto& atom : divisors[0].factors) {
      auto* factor = llvm::find_if(
          term.factors, [&](const auto& it) { return SameAtom(it, atom); });
      if (factor == term.factors.end()) return std::nullopt;
      term.factors.erase(factor);
    }
  }
  return FromTerms(std::move(terms), 0);
}

Size WithFactor(const Size& size, const Size::Term& term, size_t factor,
                const Size& value) {
  Size others = term.coefficient;
  for (size_t i = 0; i < term.factors.size(); ++i) {
    if (i != factor) others = others * Size(term.factors[i]);
  }
  return size + others * (value - Size(term.factors[factor]));
}

Size Product(llvm::ArrayRef<Size> sizes) {
  Size product = 1;
  for (const Size& size : sizes) product = product * size;
  return product;
}

}  // namespace lithe::ir
