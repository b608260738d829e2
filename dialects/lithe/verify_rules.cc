#include "dialects/lithe/verify_rules.h"

#include "dialects/lithe/size_atoms.h"

namespace lithe::ir {

bool Compatible(mlir::Type lhs, mlir::Type rhs) {
  auto lhs_array = mlir::dyn_cast<ArrayType>(lhs);
  auto rhs_array = mlir::dyn_cast<ArrayType>(rhs);
  if (!lhs_array || !rhs_array) return lhs == rhs;
  return FitsElement(lhs_array.getElement(), rhs_array.getElement());
}

bool FitsElement(mlir::Type element, mlir::Type type) {
  auto lhs = mlir::dyn_cast<TensorType>(element);
  auto rhs = mlir::dyn_cast<TensorType>(type);
  if (!lhs || !rhs) return Compatible(element, type);
  return lhs.getElement() == rhs.getElement() &&
         llvm::equal(lhs.getShape(), rhs.getShape(),
                     [](const Size& a, const Size& b) {
                       return a == b || a.IsVarying() || b.IsVarying();
                     });
}

bool Rules::Require(bool holds, const llvm::Twine& message) const {
  if (!holds) op_->emitOpError(message);
  return holds;
}

bool Rules::Count(const llvm::Twine& what, size_t found, size_t needed) const {
  return Require(found == needed, "needs " + llvm::Twine(needed) + " " + what +
                                      ", but has " + llvm::Twine(found));
}

bool Rules::Type(const llvm::Twine& what, mlir::Type found,
                 mlir::Type needed) const {
  if (Compatible(found, needed)) return true;
  op_->emitOpError(what) << " must be " << needed << ", but is " << found;
  return false;
}

bool Rules::Types(const llvm::Twine& what, mlir::TypeRange found,
                  mlir::TypeRange needed) const {
  if (!Count(what + "s", found.size(), needed.size())) return false;
  for (size_t i = 0; i < found.size(); ++i) {
    if (!Type(what + " " + llvm::Twine(i), found[i], needed[i])) return false;
  }
  return true;
}

bool Rules::Result(mlir::Type needed) const {
  return Type("result", op_->getResult(0).getType(), needed);
}

bool Rules::Rank(const llvm::Twine& what, mlir::Value tensor, int rank) const {
  const int found = TypeOf(tensor).Rank();
  return Require(found == rank, what + " must have rank " + llvm::Twine(rank) +
                                    ", but has rank " + llvm::Twine(found));
}

bool Rules::MinRank(const llvm::Twine& what, mlir::Value tensor,
                    int rank) const {
  return Require(TypeOf(tensor).Rank() >= rank,
                 what + " must have rank " + llvm::Twine(rank) + " or more");
}

bool Rules::Axis(int64_t axis, mlir::Value tensor) const {
  const int rank = TypeOf(tensor).Rank();
  return Require(axis >= 0 && axis < rank, "axis " + llvm::Twine(axis) +
                                               " is out of range for rank " +
                                               llvm::Twine(rank));
}

bool Rules::Integers(const llvm::Twine& what, mlir::Value tensor, int width,
                     int rank) const {
  return Require(TypeOf(tensor).getElement().isSignlessInteger(width),
                 what + " must have i" + llvm::Twine(width) + " elements") &&
         Rank(what, tensor, rank);
}

bool Rules::Indices(mlir::Value tensor) const {
  const mlir::Type element = TypeOf(tensor).getElement();
  return Require(element.isInteger(32) || element.isInteger(64),
                 "indices must have i32 or i64 elements") &&
         Rank("indices", tensor, 1);
}

bool Rules::Splits(mlir::Value tensor) const {
  return Integers("splits", tensor, 64, 1) &&
         Require(ProveAtMost(1, ShapeOf(tensor)[0]) != Truth::kFalse,
                 "splits must not be empty");
}

bool Rules::SameElement(mlir::Value input, mlir::Value result) const {
  return Require(TypeOf(input).getElement() == TypeOf(result).getElement(),
                 "must keep the element type");
}

bool Rules::MayEqual(const llvm::Twine& what, const Size& found,
                     const Size& needed) const {
  if (found == needed || !ProveNotZero(found - needed)) return true;
  return Require(false, what + " must be " + needed.ToString() + ", but is " +
                            found.ToString());
}

bool Rules::SameRows(const llvm::Twine& what, mlir::Type found,
                     mlir::Type needed) const {
  auto lhs = mlir::dyn_cast<TensorType>(found);
  auto rhs = mlir::dyn_cast<TensorType>(needed);
  return Require(lhs && rhs && lhs.Rank() > 0 && rhs.Rank() > 0,
                 what + " must be a tensor with rows") &&
         Type(what, lhs, rhs.WithDim(0, lhs.getShape()[0]));
}

}  // namespace lithe::ir
