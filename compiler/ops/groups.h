// The sets of elements that a reduction combines. Ops that are written on this
// class work along uniform and ragged axes alike.

#ifndef LITHE_COMPILER_OPS_GROUPS_H_
#define LITHE_COMPILER_OPS_GROUPS_H_

#include <optional>

#include "compiler/ops/operands.h"
#include "compiler/ops/rows.h"

namespace lithe::internal {

// A *flat* term is shaped like the flat values of the operand, and a *reduced*
// one has an element for each group. Methods emit no checks and keep no values,
// so a gradient rule may call them.
class Groups {
 public:
  // The elements of `x` that differ only on `axes`.
  static std::optional<Groups> Along(OpContext& op, const Named& x,
                                     const Axes& axes);

  // The operand's flat values.
  Term values() const { return {*emit_, x_.values}; }
  // Whether the groups are made of ragged rows, and so differ in size.
  bool by_rows() const { return first_row_axis_ >= 0; }
  // Whether Reduce takes two steps: within flat values, then across them.
  bool staged() const { return by_rows() && !value_axes_.empty(); }

  Term Reduce(ir::Reduction kind, const Term& flat) const;
  Term Sum(const Term& flat) const { return Reduce(ir::Reduction::kSum, flat); }
  Term Mean(const Term& flat) const;
  // Gives each element the value of its group.
  Term Spread(const Term& reduced) const;
  // A reduced term in the shape that the user sees.
  Traced Result(const Term& reduced, bool keepdims) const;

 private:
  Groups(ir::Emitter& emit, Traced x) : emit_(&emit), x_(std::move(x)) {}

  mlir::Value GroupOfEachValue() const;

  ir::Emitter* emit_;
  Traced x_;
  llvm::SmallVector<bool> kept_;  // For each axis of the operand.
  // The reduced axes of the flat values.
  llvm::SmallVector<int64_t> value_axes_;
  // The first reduced leading axis, if only some leading axes are reduced.
  int first_row_axis_ = -1;
  // Whether each group's flat values are consecutive.
  bool consecutive_ = true;
};

}  // namespace lithe::internal

#endif  // LITHE_COMPILER_OPS_GROUPS_H_
