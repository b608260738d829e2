// The names of users' own ops.

#ifndef LITHE_DIALECTS_LITHE_CUSTOM_NAMES_H_
#define LITHE_DIALECTS_LITHE_CUSTOM_NAMES_H_

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringRef.h"

namespace lithe::ir {

// Generated code knows a user's function by this and its name, which so meets
// none of the code's own. Whoever loads or links the code resolves that.
inline constexpr llvm::StringLiteral kCustomSymbolPrefix = "lithe.custom.";

// Whether `name` is a C identifier that is not the runtime's.
inline bool IsCustomOpName(llvm::StringRef name) {
  return !name.empty() && !llvm::isDigit(name.front()) &&
         !name.starts_with("lithe_") && llvm::all_of(name, [](char c) {
           return llvm::isAlnum(c) || c == '_';
         });
}

}  // namespace lithe::ir

#endif  // LITHE_DIALECTS_LITHE_CUSTOM_NAMES_H_
