// Symbolic sizes: the one normal form for every dim in the IR.

#ifndef LITHE_DIALECTS_LITHE_SIZE_H_
#define LITHE_DIALECTS_LITHE_SIZE_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringRef.h"

namespace llvm {
class raw_ostream;
}  // namespace llvm

namespace lithe::ir {

// An integer polynomial over symbols, floor divisions, minima and maxima. A
// symbol is an identifier that stands for a run-time size, and is never
// negative. `==` means provably equal; `!=` means "not proved equal".
//
// Atoms are shared and know their own bounds, so no operation takes longer as
// sizes nest. A walk below the top must remember the atoms that it has seen.
class Size {
 public:
  struct Atom;
  struct Term;
  // Equal for equal values, in any process.
  using Digest = std::array<char, 16>;

  Size(int64_t constant = 0) : constant_(constant) {}  // NOLINT: implicit.
  explicit Size(std::shared_ptr<const Atom> atom);
  static Size Symbol(llvm::StringRef name);
  // The `?` of an array's element type: it differs between elements.
  static Size Varying() { return Symbol("?"); }

  bool IsStatic() const { return terms_ == nullptr; }
  bool IsVarying() const { return AsSymbol() == "?"; }
  // The constant term, which is the whole value of a static size.
  int64_t constant() const { return constant_; }
  // The other terms.
  llvm::ArrayRef<Term> terms() const;
  // The symbol's name if this is `symbol + constant()`, else empty.
  llvm::StringRef OffsetSymbol() const;
  // The symbol's name if this is a bare symbol, else empty.
  llvm::StringRef AsSymbol() const;
  // The atom that this is, or null.
  const Atom* AsAtom() const;
  Digest digest() const;
  // How deep its atoms nest. That of a symbol is 0.
  int Depth() const;

  // Proved bounds, if there are any.
  std::optional<int64_t> LowerBound() const;
  std::optional<int64_t> UpperBound() const;

  void ForEachSymbol(llvm::function_ref<void(llvm::StringRef)> visit) const;
  // Replaces each symbol for which `lookup` has an answer. To evaluate a size,
  // substitute constants.
  Size Substitute(
      llvm::function_ref<std::optional<Size>(llvm::StringRef)> lookup) const;

  // For people: "2*n + 1", "floordiv(n + 1, 2)", "max(n - 1, 0)". An atom that
  // is too long to read shows only what it depends on: "size_3fa2(n)".
  std::string ToString() const;
  void Print(llvm::raw_ostream& stream,
             llvm::function_ref<void(const std::shared_ptr<const Atom>&)>
                 print_atom) const;

  // An equal dim of few terms, so that products of dims stay small.
  Size Compact() const;

  friend Size operator+(const Size& lhs, const Size& rhs);
  friend Size operator*(const Size& lhs, const Size& rhs);
  friend Size operator-(const Size& lhs, const Size& rhs) {
    return lhs + rhs * -1;
  }
  friend bool operator==(const Size& lhs, const Size& rhs);
  friend llvm::hash_code hash_value(const Size& size);  // NOLINT: LLVM's name.

  // Rounds towards negative infinity. A divisor of 0 gives 0.
  static Size FloorDiv(const Size& lhs, const Size& rhs);
  static Size Min(const Size& lhs, const Size& rhs);
  static Size Max(const Size& lhs, const Size& rhs);
  // The quotient, if `rhs` is one term that divides every term of `lhs`, or is
  // `lhs` itself.
  static std::optional<Size> DivideExactly(const Size& lhs, const Size& rhs);

 private:
  static Size FromTerms(std::vector<Term> terms, int64_t constant);

  int64_t constant_;
  std::shared_ptr<const std::vector<Term>> terms_;
};

struct Size::Atom {
  enum Kind { kSymbol, kFloorDiv, kMin, kMax };
  static constexpr int kSamples = 4;

  // "floordiv", "min" or "max".
  static const char* NameOf(Kind kind);
  // That function of two sizes.
  static Size Apply(Kind kind, const Size& lhs, const Size& rhs);

  llvm::StringRef key() const { return {digest.data(), digest.size()}; }

  Kind kind;
  std::string text;  // A symbol's name, or the call as ToString shows it.
  Size lhs;
  Size rhs;

  // All the rest follows from those.
  Digest digest;
  bool is_abbreviated = false;
  int depth = 0;
  std::optional<int64_t> lower;
  std::optional<int64_t> upper;
  // Its value at a few fixed choices of the symbols, unless that overflows.
  std::array<std::optional<int64_t>, kSamples> samples;
  // Each once. They point into `lhs` and `rhs`, or a symbol's own `text`.
  llvm::SmallVector<llvm::StringRef, 2> symbols;
};

struct Size::Term {
  int64_t coefficient;
  llvm::SmallVector<std::shared_ptr<const Atom>, 3> factors;
};

// Rewrites any number of sizes, and each atom of theirs once.
class SizeRewriter {
 public:
  // An atom for which `replace` has no answer has its operands rewritten.
  using Replace = llvm::function_ref<std::optional<Size>(
      const std::shared_ptr<const Size::Atom>&)>;

  Size Rewrite(const Size& size, Replace replace);
  Size Substitute(
      const Size& size,
      llvm::function_ref<std::optional<Size>(llvm::StringRef)> lookup);

 private:
  llvm::StringMap<Size> done_;
};

using Shape = llvm::SmallVector<Size, 4>;

Size Product(llvm::ArrayRef<Size> sizes);

// What is known about a claim, whatever the symbols turn out to be.
enum class Truth { kTrue, kFalse, kUnknown };
Truth ProveEqual(const Size& lhs, const Size& rhs);
Truth ProveAtMost(const Size& lhs, const Size& rhs);

}  // namespace lithe::ir

#endif  // LITHE_DIALECTS_LITHE_SIZE_H_
