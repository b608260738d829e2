// Makes the tensors of one call, within the memory limit.

#ifndef LITHE_COMPILER_INTERPRETER_MEMORY_H_
#define LITHE_COMPILER_INTERPRETER_MEMORY_H_

#include "absl/status/statusor.h"
#include "compiler/interpreter/tensor.h"
#include "lithe/tensor.h"
#include "runtime/system/ledger.h"

namespace lithe::interpreter {

// It must outlive its tensors.
class Memory {
 public:
  explicit Memory(int64_t limit) : limit_(limit) {}

  absl::StatusOr<Tensor> Zeros(Element element, llvm::ArrayRef<int64_t> dims);
  absl::StatusOr<Tensor> Copy(const Tensor& tensor);
  absl::StatusOr<Tensor> Integers(llvm::ArrayRef<int64_t> values);
  absl::StatusOr<Tensor> FromHost(const lithe::Tensor& host);

 private:
  const int64_t limit_;
  int64_t used_ = 0;
  core::OtherMemory other_;
};

absl::StatusOr<lithe::Tensor> ToHost(const Tensor& tensor);

}  // namespace lithe::interpreter

#endif  // LITHE_COMPILER_INTERPRETER_MEMORY_H_
