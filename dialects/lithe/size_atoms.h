// The parts of Size that only the dialect uses.

#ifndef LITHE_DIALECTS_LITHE_SIZE_ATOMS_H_
#define LITHE_DIALECTS_LITHE_SIZE_ATOMS_H_

#include "dialects/lithe/size.h"
#include "llvm/Support/CheckedArithmetic.h"

namespace lithe::ir {

// Sizes that overflow are refused when memory is asked for; here they only
// must not wrap into something that looks valid.
inline int64_t SaturatingAdd(int64_t a, int64_t b) {
  return llvm::checkedAdd(a, b).value_or(a < 0 ? -INT64_MAX : INT64_MAX);
}

inline int64_t SaturatingMul(int64_t a, int64_t b) {
  return llvm::checkedMul(a, b).value_or((a < 0) != (b < 0) ? -INT64_MAX
                                                            : INT64_MAX);
}

// The call as it stands, with no attempt to simplify it.
Size MakeCall(Size::Atom::Kind kind, const Size& lhs, const Size& rhs);

// The value at one of the choices of Atom::samples, unless that overflows.
std::optional<int64_t> SampleOf(const Size& size, int sample);

// `size` with `value` in place of one factor of one of its terms.
Size WithFactor(const Size& size, const Size::Term& term, size_t factor,
                const Size& value);

// Takes a bounded number of steps, so it may miss a long proof.
bool ProveNotNegative(const Size& size);
bool ProveNotZero(const Size& size);

}  // namespace lithe::ir

#endif  // LITHE_DIALECTS_LITHE_SIZE_ATOMS_H_
