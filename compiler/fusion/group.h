// The ops of one kernel, while fusion collects them from results to inputs.

#ifndef LITHE_COMPILER_FUSION_GROUP_H_
#define LITHE_COMPILER_FUSION_GROUP_H_

#include "dialects/kernel/ops.h"
#include "llvm/ADT/MapVector.h"

namespace lithe::fusion {

// One way in which a kernel reads a value: in rows of `width` elements.
struct Access {
  enum Kind {
    kOwn,        // All of row r, for row r of the kernel.
    kMoved,      // Each element at most once.
    kRepeated,   // Elements many times.
    kScattered,  // With lanes that are not consecutive.
  };
  bool operator==(const Access&) const = default;

  Kind kind;
  ir::Size width;
  // Tells apart accesses that reach different elements.
  int path = 0;
};

class Group {
 public:
  // A kernel that stands where `root` does, and computes its result.
  Group(mlir::Operation* root, int position);

  int position() const { return position_; }
  bool updates_variable() const { return updates_variable_; }
  bool Reads(mlir::Value value) const { return accesses_.contains(value); }

  // Whether the kernel can compute `op`, whose result it reads, instead of
  // loading it. If `stored`, the result is also needed outside. A `free` op
  // may be computed any number of times.
  bool CanAbsorb(mlir::Operation* op, bool stored, bool free) const;
  void Absorb(mlir::Operation* op, bool stored);

  // Whether the kernel, where it reads `value`, could as well read the result
  // of the free `op`, with whole vectors.
  bool CanFollow(mlir::Value value, mlir::Operation* op) const;

  // Whether the kernel, which does not read it, can also store the op's result.
  bool CanAddRoot(mlir::Operation* op) const;
  void AddRoot(mlir::Operation* op);

  // Builds the kernel.fused op, and returns each stored value with its
  // replacement. The members stay in place.
  llvm::SmallVector<std::pair<mlir::Value, mlir::Value>> Build() const;

 private:
  void Read(mlir::Value value, const Access& access);
  void ReadOperands(mlir::Operation* op, const Access& access);
  bool IsFull() const;
  bool HasOneWidth(const ir::Size& width) const;
  bool CanAbsorbReduce(llvm::ArrayRef<Access> accesses) const;
  bool CanAbsorbProduct(kernel::ProductOp product,
                        llvm::ArrayRef<Access> accesses) const;
  void MakeEachElementARow();

  mlir::Operation* root_;
  int position_;
  ir::Size rows_;
  // Last op first.
  llvm::SmallVector<mlir::Operation*> members_;
  llvm::MapVector<mlir::Value, ir::Size> output_widths_;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<Access, 1>> accesses_;
  int paths_ = 0;
  // Each row of the results depends on one row of work. Not so for a scatter
  // or a reduction of rows.
  bool is_map_ = true;
  bool has_reduce_ = false;
  bool has_concat_ = false;
  bool updates_variable_ = false;
  kernel::ProductOp product_;
};

}  // namespace lithe::fusion

#endif  // LITHE_COMPILER_FUSION_GROUP_H_
