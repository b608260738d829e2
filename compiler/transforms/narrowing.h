// Runs the ops that lead to a value on only some of its rows.
//
// The choice of rows moves up through the ops that serve only that value and
// keep those rows apart. It is then taken of their other operands.

#ifndef LITHE_COMPILER_TRANSFORMS_NARROWING_H_
#define LITHE_COMPILER_TRANSFORMS_NARROWING_H_

#include <vector>

#include "compiler/transforms/simplify.h"

namespace lithe {

// Binds `count` to the number of true elements of a vector, and returns their
// indices.
mlir::Value IndicesOfTrue(ir::Emitter& emit, mlir::Value flags,
                          const ir::Size& count);

class Narrowing {
 public:
  // Where the rows lie in a value. The `axes` from `axis` on have them
  // `repeats` times, end to end, as `[batch * length]` has the tokens.
  struct Place {
    bool operator==(const Place&) const = default;
    int end() const { return axis + axes; }

    int axis;
    int axes = 1;
    ir::Size repeats = 1;
  };

  struct Choice {
    ir::Size all;
    ir::Size count;
    // The first row, if the others follow it.
    std::optional<ir::Size> start;
  };

  // Gives the chosen rows of a value that has all of them on `axis`.
  using Take = llvm::function_ref<mlir::Value(mlir::Value value, int axis)>;

  // Plans for `use` to get the chosen rows alone, and changes nothing.
  Narrowing(mlir::OpOperand& use, const Place& place, Choice choice,
            simplify::Rewriter& rewriter);

  // For each row: about how many terms of products would be left out, and how
  // many elements would be taken.
  ir::Size TermsOfARow() const;
  ir::Size CopiesOfARow() const;

  // The ops move down to the user, where the choice is known. The first axis of
  // a place gets its rows, and the others a dim of 1. There must be terms.
  void Apply(Take take);

 private:
  // The operands of which an op would read only the chosen rows.
  using Reads = llvm::SmallVector<std::pair<mlir::OpOperand*, Place>>;
  struct Step {
    mlir::Operation* op;
    Place place;
    Reads reads;
  };
  struct Demand {
    Place place;
    unsigned uses_left;
  };

  void Ask(mlir::OpOperand& use, const Place& place);
  bool Has(mlir::Value value, const Place& place) const;
  bool IsRepetition(mlir::Value value, const Place& place) const;
  // These return false if an op needs more than those rows of some operand.
  bool ListReads(mlir::Operation* op, const Place& place, Reads& reads) const;
  bool ListAligned(llvm::MutableArrayRef<mlir::OpOperand> uses,
                   const Place& place, Reads& reads) const;
  bool ListReshaped(ir::ReshapeOp op, const Place& place, Reads& reads) const;
  bool ListQueries(ir::AttentionOp op, const Place& place, Reads& reads) const;
  bool ListWithRule(ir::CustomGradientOp op, const Place& place,
                    Reads& reads) const;
  std::optional<ir::Causal> BandOfChosen(ir::AttentionOp op) const;

  void Narrow(const Step& step, Take take);
  mlir::Value RowsOf(mlir::Value value, const Place& place, Take take);
  ir::TensorType Narrowed(mlir::Value value, const Place& place) const;

  mlir::Operation* user_;
  Choice choice_;
  simplify::Rewriter& rewriter_;
  llvm::DenseMap<mlir::Value, Demand> demands_;
  // Each comes before the steps that make its operands.
  std::vector<Step> steps_;
  llvm::DenseSet<mlir::Value> results_;
  llvm::SmallVector<ir::CheckSizesOp> checks_;
};

}  // namespace lithe

#endif  // LITHE_COMPILER_TRANSFORMS_NARROWING_H_
