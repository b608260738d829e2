// Turns the elementwise ops around attention's weights into a program.
//
// What spans both queries and keys is folded in, and so is never stored. The
// smaller values that it is made of become the program's other inputs: its
// *sides*.

#ifndef LITHE_COMPILER_ATTENTION_FOLDER_H_
#define LITHE_COMPILER_ATTENTION_FOLDER_H_

#include <functional>

#include "compiler/attention/frame.h"
#include "compiler/formulas/element_program.h"
#include "runtime/attention/arguments.h"

namespace lithe::attention {

// Beyond this, a value that is not of the scores is cheaper to store.
inline constexpr int kMostSteps = 96;

// Two programs, a bias, a mask and a seed must fit in one call, even if the
// lowering folds as many again.
inline constexpr size_t kMostSides = (core::attention::kMaxSides - 3) / 4;

class Folder {
 public:
  // The weights are `[..., queries, keys]`. The program's first input has the
  // type `element`.
  Folder(Frame& frame, mlir::Location location, mlir::Type element);

  // `values` depend on the first input, so they cannot be sides. `recognize`
  // gives the scalar for a traced value that is the input, or else null.
  void SetDependents(const llvm::DenseSet<mlir::Value>* values,
                     std::function<mlir::Value(const Seen&)> recognize);

  formulas::ProgramDraft& draft() { return draft_; }
  internal::Term input() { return Scalar(draft_.block().getArgument(0)); }
  // Whether any op of `x` would be folded.
  bool Folds(const Seen& x);
  // These give a scalar of the draft.
  internal::Term Fold(const Seen& x);
  internal::Term Side(const Seen& x);
  internal::Term Bits(mlir::Value seed);

  // Whether the program stands for what was folded, and is small enough.
  bool ok() const;
  // The sides as operands, for weights whose axes are in `order`.
  internal::ValueList PlaceSides(ir::Emitter& emit,
                                 llvm::ArrayRef<int> order) const;
  size_t side_count() const { return sides_.size(); }
  bool IsSeed(size_t side) const { return sides_[side].is_seed; }

 private:
  struct Input {
    Seen seen;
    bool is_seed;
  };

  internal::Term Scalar(mlir::Value value) { return {draft_.emit(), value}; }
  bool CanFold(const Seen& traced) const;
  mlir::Value FoldOp(const Seen& traced);

  Frame& frame_;
  formulas::ProgramDraft draft_;
  const llvm::DenseSet<mlir::Value>* dependents_ = nullptr;
  std::function<mlir::Value(const Seen&)> recognize_;
  llvm::SmallVector<Input> sides_;
  llvm::SmallVector<std::pair<Seen, mlir::Value>> folded_;
  int steps_ = 0;
  bool failed_ = false;
};

// `scores` with -inf where `allowed` is false. As in the op, the cotangent
// passes as it is.
internal::Term HideUnless(const internal::Term& allowed,
                          const internal::Term& scores);

}  // namespace lithe::attention

#endif  // LITHE_COMPILER_ATTENTION_FOLDER_H_
