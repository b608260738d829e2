// The ops that work on the logits of a large vocabulary, one row at a time.

#ifndef LITHE_COMPILER_LOWERING_LOGIT_OPS_H_
#define LITHE_COMPILER_LOWERING_LOGIT_OPS_H_

#include <optional>

#include "dialects/lithe/ops.h"
#include "llvm/ADT/MapVector.h"

namespace lithe::lowering {

// A slice that leaves out some rows, as the shift of a language model does.
struct RowSlice {
  bool operator==(const RowSlice&) const = default;

  // The dims that number all rows, and those that number the rows kept.
  ir::Shape all;
  ir::Shape kept;
  int axis;
  ir::Size start;
  int64_t step;
};

// All that follows from a product `[rows, classes]` until it is narrow again.
class LogitOps {
 public:
  enum class Role {
    kAllRows,    // Its result has a row for each row of the product.
    kKeptRows,   // The same for each row that the slice keeps.
    kProduct,    // It multiplies all rows by another matrix.
    kTranspose,  // It transposes all rows, for sums alone.
    kSum,        // It sums over all rows: a reduction, or a product.
  };

  // Empty if anything else needs a wide value whole.
  static std::optional<LogitOps> Find(ir::MatmulOp logits);

  const ir::Size& rows() const { return rows_; }
  const std::optional<RowSlice>& slice() const { return slice_; }
  // In program order, from the product on.
  const llvm::MapVector<mlir::Operation*, Role>& members() const {
    return members_;
  }
  std::optional<Role> RoleOf(mlir::Value value) const;
  // Whether other members get `value` row by row, and not once it is complete.
  bool FlowsByRows(mlir::Value value) const;

  // How many leading axes of `value` number its rows, if the others are static.
  std::optional<int> RowAxes(mlir::Value value, bool sliced) const;
  bool IsWide(mlir::Value value, bool sliced) const;

 private:
  explicit LogitOps(ir::MatmulOp logits);

  bool HasWideRows(mlir::Value value) const;
  std::optional<Role> Classify(mlir::OpOperand& use);
  std::optional<Role> ClassifySlice(mlir::Value all, mlir::Value kept,
                                    mlir::Operation* op, Role role);
  bool Collect(ir::MatmulOp logits);
  void Trim();
  bool IsConsistent() const;

  ir::Size rows_;
  int64_t classes_;
  std::optional<RowSlice> slice_;
  llvm::MapVector<mlir::Operation*, Role> members_;
};

}  // namespace lithe::lowering

#endif  // LITHE_COMPILER_LOWERING_LOGIT_OPS_H_
