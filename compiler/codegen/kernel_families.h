// Kernels that differ only in their constants, as a loop on the host leaves
// them. The first few get code of their own, and the rest share code that takes
// those constants as arguments.

#ifndef LITHE_COMPILER_CODEGEN_KERNEL_FAMILIES_H_
#define LITHE_COMPILER_CODEGEN_KERNEL_FAMILIES_H_

#include <map>
#include <set>
#include <vector>

#include "compiler/codegen/canonical_kernel.h"

namespace lithe::codegen {

// On a fill, the size that holds the bits of its value.
inline constexpr char kFillBits[] = "bits";

class KernelFamilies {
 public:
  // If the kernel's family is large, moves the constants in which that varies
  // to the kernel's sizes.
  void Generalize(CanonicalKernel& kernel);

 private:
  struct Family {
    std::set<std::vector<uintptr_t>> members;
    // For each op, the first member's constant or null, and whether any other
    // has differed.
    llvm::SmallVector<mlir::Attribute> constants;
    llvm::SmallVector<bool> varies;
  };

  std::map<std::vector<uintptr_t>, Family> families_;
};

}  // namespace lithe::codegen

#endif  // LITHE_COMPILER_CODEGEN_KERNEL_FAMILIES_H_
