// Symbolic sizes: the one normal form for every dim in the IR.

#ifndef LITHE_DIALECTS_LITHE_SIZE_H_
#define LITHE_DIALECTS_LITHE_SIZE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

namespace lithe::ir {

// An integer polynomial over symbols, floor divisions, minima and maxima. A
// symbol is an identifier that stands for a run-time size, and is never
// negative. `==` means provably equal; `!=` means "not proved equal".
class Size {
 public:
  struct Atom;
  struct Term;

  Size(int64_t constant = 0) : constant_(constant) {}  // NOLINT: implicit.
  static Size Symbol(llvm::StringRef name);
  // The `?` of an array's element type: it differs between elements.
  static Size Varying() { return Symbol("?"); }

  bool IsStatic() const { return symbolic_ == nullptr; }
  bool IsVarying() const { return *this == Varying(); }
  // The constant term, which is the whole value of a static size.
  int64_t constant() const { return constant_; }
  // The other terms.
  llvm::ArrayRef<Term> terms() const;
  // The symbol's name if this is `symbol + constant()`, else empty.
  llvm::StringRef OffsetSymbol() const;
  // The symbol's name if this is a bare symbol, else empty.
  llvm::StringRef AsSymbol() const;

  // Proved bounds, if there are any.
  std::optional<int64_t> LowerBound() const;
  std::optional<int64_t> UpperBound() const;

  void ForEachSymbol(llvm::function_ref<void(llvm::StringRef)> visit) const;
  // Replaces each symbol for which `lookup` has an answer. To evaluate a size,
  // substitute constants.
  Size Substitute(
      llvm::function_ref<std::optional<Size>(llvm::StringRef)> lookup) const;

  // As in the IR: "2*n + 1", "floordiv(n + 1, 2)", "max(n - 1, 0)".
  std::string ToString() const;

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
  struct Symbolic;
  static Size FromAtom(Atom atom);
  static Size FromTerms(std::vector<Term> terms, int64_t constant);

  int64_t constant_;
  std::shared_ptr<const Symbolic> symbolic_;
};

struct Size::Atom {
  enum Kind { kSymbol, kFloorDiv, kMin, kMax };
  Kind kind;
  std::string text;  // A symbol's name, or the printed call.
  Size lhs;
  Size rhs;
};

struct Size::Term {
  int64_t coefficient;
  std::vector<Atom> factors;
};

using Shape = llvm::SmallVector<Size, 4>;

Size Product(llvm::ArrayRef<Size> sizes);

// What is known about a claim, whatever the symbols turn out to be.
enum class Truth { kTrue, kFalse, kUnknown };
Truth ProveEqual(const Size& lhs, const Size& rhs);
Truth ProveAtMost(const Size& lhs, const Size& rhs);

}  // namespace lithe::ir

#endif  // LITHE_DIALECTS_LITHE_SIZE_H_
