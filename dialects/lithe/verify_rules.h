// The vocabulary of the op verifiers.

#ifndef LITHE_DIALECTS_LITHE_VERIFY_RULES_H_
#define LITHE_DIALECTS_LITHE_VERIFY_RULES_H_

#include "dialects/lithe/ops.h"

namespace lithe::ir {

// Whether two types are equal, but for `?` against a size in an array.
bool Compatible(mlir::Type lhs, mlir::Type rhs);

// Whether an array with such elements can hold a value of `type`.
bool FitsElement(mlir::Type element, mlir::Type type);

// Rules about one op. Each returns whether it holds, and reports on the op if
// not, so they chain with `&&`. `what` names a part of the op.
class Rules {
 public:
  explicit Rules(mlir::Operation* op) : op_(op) {}

  bool Require(bool holds, const llvm::Twine& message) const;
  bool Count(const llvm::Twine& what, size_t found, size_t needed) const;
  bool Type(const llvm::Twine& what, mlir::Type found, mlir::Type needed) const;
  bool Types(const llvm::Twine& what, mlir::TypeRange found,
             mlir::TypeRange needed) const;
  // The op's only result.
  bool Result(mlir::Type needed) const;
  bool Rank(const llvm::Twine& what, mlir::Value tensor, int rank) const;
  bool MinRank(const llvm::Twine& what, mlir::Value tensor, int rank) const;
  bool Axis(int64_t axis, mlir::Value tensor) const;
  bool Integers(const llvm::Twine& what, mlir::Value tensor, int width,
                int rank) const;
  bool Indices(mlir::Value tensor) const;
  bool Splits(mlir::Value tensor) const;
  bool SameElement(mlir::Value input, mlir::Value result) const;
  // For sizes that are equal at run time, though perhaps not provably.
  bool MayEqual(const llvm::Twine& what, const Size& found,
                const Size& needed) const;
  // Both are tensors that differ at most in their first dim.
  bool SameRows(const llvm::Twine& what, mlir::Type found,
                mlir::Type needed) const;

 private:
  mlir::Operation* op_;
};

}  // namespace lithe::ir

#endif  // LITHE_DIALECTS_LITHE_VERIFY_RULES_H_
