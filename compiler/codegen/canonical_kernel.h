// A fused op with all that is particular to its place taken out, so that equal
// kernels are compiled once.

#ifndef LITHE_COMPILER_CODEGEN_CANONICAL_KERNEL_H_
#define LITHE_COMPILER_CODEGEN_CANONICAL_KERNEL_H_

#include <vector>

#include "compiler/scheduling/schedule.h"
#include "mlir/IR/OwningOpRef.h"

namespace lithe::codegen {

// The kernel's arguments are a pointer for each of `buffers`, then `sizes`.
struct CanonicalKernel {
  // A kernel.fused with no operands. Its symbols are SizeName(0), SizeName(1)
  // and so on. A product has become the last block argument.
  mlir::OwningOpRef<kernel::FusedOp> op;
  // One for each block argument, then one for each yielded value.
  llvm::SmallVector<mlir::Value> buffers;
  ir::Shape sizes;
  bool is_epilogue = false;
  scheduling::Split split = scheduling::Split::kRows;
  // Equal for kernels that can share their code.
  std::vector<uintptr_t> key;
};

std::string SizeName(size_t index);
size_t SizeIndex(llvm::StringRef name);

// `attributes` gives those of an op that count, if not all do.
std::vector<uintptr_t> KeyOf(
    const CanonicalKernel& canonical,
    llvm::function_ref<mlir::Attribute(mlir::Operation&)> attributes = {});

// `fused` has its schedule and its buffers, and is more than a product.
CanonicalKernel Canonicalize(kernel::FusedOp fused);

}  // namespace lithe::codegen

#endif  // LITHE_COMPILER_CODEGEN_CANONICAL_KERNEL_H_
