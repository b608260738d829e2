// Finds the large values of a map that need never be stored for all rows.
//
// Such a value starts at a *source*, which makes a large result from small
// factors: a product, a scatter, an unslice or the gradient of a convolution's
// kernel. It passes through linear ops, in the map's body or, *stacked*, after
// the map. It ends in sums of its squares, and in sums over the rows.

#ifndef LITHE_COMPILER_ROW_GRADIENTS_UNSTORED_H_
#define LITHE_COMPILER_ROW_GRADIENTS_UNSTORED_H_

#include <optional>

#include "compiler/formulas/term.h"
#include "compiler/transforms/regions.h"
#include "llvm/ADT/MapVector.h"

namespace lithe::row_gradients {

using internal::Term;

// `x` times, or over, a number for each row.
struct Scaling {
  mlir::Value x;
  mlir::Value factor;
  bool divides = false;
};

class Unstored {
 public:
  // `outside` tells the symbols that are bound before the map.
  Unstored(ir::ScanOp map, IsBound outside);

  ir::ScanOp map() const { return map_; }
  bool Contains(mlir::Value value) const { return members_.contains(value); }
  // Whether the op is after the map, so that its values have all rows.
  bool IsStacked(mlir::Operation* op) const;
  // Whether the sizes are the same in all rows.
  bool IsUniform(llvm::ArrayRef<ir::Size> sizes) const {
    return AllBound(sizes, outside_);
  }
  // What the body yields for a result of the map.
  mlir::Value Yielded(mlir::Value result) const;

  // The ops in which the values end, each in program order.
  llvm::ArrayRef<mlir::Operation*> norms() const { return norms_; }
  llvm::ArrayRef<mlir::Operation*> sums() const { return sums_; }

  std::optional<Scaling> AsScaling(mlir::Operation* op) const;
  // The numbers that `value` repeats within each row: `[rows]` if it is
  // stacked, and else a scalar. It must be a factor or a condition.
  Term OfEachRow(ir::Emitter& emit, mlir::Value value, bool stacked) const;

 private:
  // What may still become of a value.
  enum Ability { kSummable = 1, kSquarable = 2, kSquared = 4 };
  struct Member {
    int abilities = 0;
    // How many ways lead to it from sources. Rewrites follow each.
    int paths = 1;
  };

  void FindRowValues();
  void Propagate();
  void Visit(mlir::Operation* op);
  bool StoreWhatEscapes();
  bool IsSource(mlir::Value value) const;
  bool IsOuterProduct(ir::MatmulOp op) const;
  bool IsKernelGradient(ir::ConvGradOp op) const;
  bool IsKnownOutside(const ir::Size& size) const;
  bool Has(mlir::Value value, Ability ability) const;
  bool IsNorm(mlir::Operation* op) const;
  bool IsSum(mlir::Operation* op) const;
  int Passes(mlir::Operation* op) const;

  ir::ScanOp map_;
  IsBound outside_;
  llvm::DenseSet<mlir::Value> row_values_;
  llvm::DenseSet<mlir::Value> stored_;
  llvm::MapVector<mlir::Value, Member> members_;
  // The ops that take members without needing their elements.
  llvm::DenseSet<mlir::Operation*> passing_;
  llvm::SmallVector<mlir::Operation*> norms_;
  llvm::SmallVector<mlir::Operation*> sums_;
};

// Whether the result has each element of each operand once, and else zeros.
bool Rearranges(mlir::Operation* op);

// `matrices` transposed, which may undo a transpose.
mlir::Value Transposed(ir::Emitter& emit, mlir::Value matrices);

}  // namespace lithe::row_gradients

#endif  // LITHE_COMPILER_ROW_GRADIENTS_UNSTORED_H_
