// Makes atoms, with all that later questions need to know of what is inside.

#include "dialects/lithe/size_atoms.h"

#include <bit>

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/xxhash.h"

namespace lithe::ir {
namespace {

using Atom = Size::Atom;
using Bound = std::optional<int64_t>;

constexpr size_t kLongestText = 72;
constexpr size_t kMostSymbolsShown = 3;

Size::Digest DigestOf(llvm::StringRef bytes) {
  return std::bit_cast<Size::Digest>(
      llvm::xxh3_128bits(llvm::arrayRefFromStringRef(bytes)));
}

Bound CallBound(const Atom& atom, bool lower) {
  Bound lhs = lower ? atom.lhs.LowerBound() : atom.lhs.UpperBound();
  if (atom.kind == Atom::kFloorDiv) {
    if (!lhs) return std::nullopt;
    if (atom.rhs.IsStatic() && atom.rhs.constant() > 0) {
      return llvm::divideFloorSigned(*lhs, atom.rhs.constant());
    }
    bool natural = *lhs >= 0 && atom.rhs.LowerBound().value_or(-1) >= 0;
    return lower && natural ? Bound(0) : std::nullopt;
  }
  Bound rhs = lower ? atom.rhs.LowerBound() : atom.rhs.UpperBound();
  bool is_max = atom.kind == Atom::kMax;
  if (lhs && rhs) return is_max ? std::max(*lhs, *rhs) : std::min(*lhs, *rhs);
  if (is_max == lower) return lhs ? lhs : rhs;
  return std::nullopt;
}

Bound TermBound(const Size::Term& term, bool lower) {
  bool lower_of_factors = lower == (term.coefficient > 0);
  int64_t product = term.coefficient;
  for (const auto& atom : term.factors) {
    if (term.factors.size() > 1 && atom->lower.value_or(-1) < 0) {
      return std::nullopt;
    }
    Bound bound = lower_of_factors ? atom->lower : atom->upper;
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

Bound CallSample(const Atom& atom, int sample) {
  const Bound lhs = SampleOf(atom.lhs, sample);
  const Bound rhs = SampleOf(atom.rhs, sample);
  if (!lhs || !rhs || *lhs == INT64_MIN) return std::nullopt;
  if (atom.kind == Atom::kMin) return std::min(*lhs, *rhs);
  if (atom.kind == Atom::kMax) return std::max(*lhs, *rhs);
  return *rhs == 0 ? 0 : llvm::divideFloorSigned(*lhs, *rhs);
}

std::string Abbreviation(const Atom& atom) {
  const auto shown = llvm::ArrayRef(atom.symbols).take_front(kMostSymbolsShown);
  return "size_" + llvm::toHex(atom.key().take_front(2), /*LowerCase=*/true) +
         "(" + llvm::join(shown, ", ") +
         (shown.size() < atom.symbols.size() ? ", ...)" : ")");
}

}  // namespace

const char* Atom::NameOf(Kind kind) {
  return kind == kFloorDiv ? "floordiv" : kind == kMin ? "min" : "max";
}

Size::Digest Size::digest() const {
  std::string bytes = std::to_string(constant_);
  for (const Term& term : terms()) {
    bytes += "+" + std::to_string(term.coefficient);
    for (const auto& atom : term.factors) (bytes += '*') += atom->key();
  }
  return DigestOf(bytes);
}

Bound Size::LowerBound() const { return SumBound(*this, true); }
Bound Size::UpperBound() const { return SumBound(*this, false); }

Bound SampleOf(const Size& size, int sample) {
  int64_t sum = size.constant();
  for (const Size::Term& term : size.terms()) {
    int64_t product = term.coefficient;
    for (const auto& atom : term.factors) {
      const Bound factor = atom->samples[sample];
      if (!factor || llvm::MulOverflow(product, *factor, product))
        return std::nullopt;
    }
    if (llvm::AddOverflow(sum, product, sum)) return std::nullopt;
  }
  return sum;
}

Size Size::Symbol(llvm::StringRef name) {
  auto atom = std::make_shared<Atom>();
  atom->kind = Atom::kSymbol;
  atom->text = name;
  atom->digest = DigestOf("$" + atom->text);
  atom->lower = 0;
  // Claims fail at the edges, or once every clamp is out of the way.
  const int64_t noise = static_cast<unsigned char>(atom->digest[0]);
  atom->samples = {0, 1 + noise % 3, 5 + noise % 29, 10'000 + 37 * noise};
  if (name != "?") atom->symbols = {atom->text};
  return Size(std::move(atom));
}

Size MakeCall(Atom::Kind kind, const Size& lhs, const Size& rhs) {
  auto atom = std::make_shared<Atom>();
  atom->kind = kind;
  atom->lhs = lhs;
  atom->rhs = rhs;
  std::string bytes = Atom::NameOf(kind);
  llvm::SmallDenseSet<llvm::StringRef> seen;
  for (const Size& operand : {lhs, rhs}) {
    llvm::append_range(bytes, operand.digest());
    atom->depth = std::max(atom->depth, operand.Depth() + 1);
    operand.ForEachSymbol([&](llvm::StringRef name) {
      if (seen.insert(name).second) atom->symbols.push_back(name);
    });
  }
  atom->digest = DigestOf(bytes);
  atom->text =
      Atom::NameOf(kind) + ("(" + lhs.ToString() + ", " + rhs.ToString() + ")");
  atom->is_abbreviated = atom->text.size() > kLongestText &&
                         (atom->depth > 1 || lhs.terms().size() > 2);
  if (atom->is_abbreviated) atom->text = Abbreviation(*atom);
  atom->lower = CallBound(*atom, true);
  atom->upper = CallBound(*atom, false);
  for (int i = 0; i < Atom::kSamples; ++i)
    atom->samples[i] = CallSample(*atom, i);
  return Size(std::move(atom));
}

}  // namespace lithe::ir
