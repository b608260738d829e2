#include "compiler/interpreter/memory.h"

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "lithe/status_macros.h"
#include "llvm/ADT/STLExtras.h"
#include "runtime/call/message.h"

namespace lithe::interpreter {
namespace {

template <typename T>
constexpr auto FieldFor() {
  if constexpr (IsFloat(kDTypeOf<T>)) {
    return &Cell::real;
  } else {
    return &Cell::integer;
  }
}

}  // namespace

absl::StatusOr<Tensor> Memory::Zeros(Element element,
                                     llvm::ArrayRef<int64_t> dims) {
  auto name = [&] {
    return absl::StrCat("a tensor of shape [", absl::StrJoin(dims, ", "), "]");
  };
  int64_t bytes = llvm::is_contained(dims, 0) ? 0 : sizeof(Cell);
  bool fits = true;
  for (int64_t dim : dims) {
    if (dim < 0)
      return absl::InvalidArgumentError(name() + " has a negative dim");
    fits &= !__builtin_mul_overflow(bytes, dim, &bytes);
  }
  if (!fits || bytes > limit_ - used_) {
    return absl::ResourceExhaustedError(absl::StrCat(
        name(), " would pass the memory limit of ", limit_, " bytes"));
  }
  const int64_t claim = bytes >= core::kSmallestClaim ? bytes : 0;
  if (claim > 0 && !core::ClaimMemory(claim, other_)) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "out of memory for ", name(), "; ", core::DescribeShortage()));
  }
  auto* cells = static_cast<Cell*>(std::calloc(bytes + 1, 1));
  if (cells == nullptr) {
    core::ReturnMemory(claim);
    return absl::ResourceExhaustedError("out of memory for " + name());
  }
  used_ += bytes;
  auto release = [this, bytes, claim](Cell* block) {
    if (claim > 0) core::ReturnMemory(claim);
    used_ -= bytes;
    std::free(block);
  };
  return Tensor{element, Dims(dims), {cells, release}};
}

absl::StatusOr<Tensor> Memory::Copy(const Tensor& tensor) {
  LITHE_ASSIGN_OR_RETURN(Tensor copy, Zeros(tensor.element, tensor.dims));
  std::copy_n(tensor.cells(), tensor.count(), copy.cells());
  copy.culprit = tensor.culprit;
  return copy;
}

absl::StatusOr<Tensor> Memory::Integers(llvm::ArrayRef<int64_t> values) {
  LITHE_ASSIGN_OR_RETURN(Tensor tensor,
                         Zeros(Element::kI64, std::ssize(values)));
  llvm::transform(values, tensor.cells(), [](int64_t x) { return Cell{x}; });
  return tensor;
}

absl::StatusOr<Tensor> Memory::FromHost(const lithe::Tensor& host) {
  LITHE_ASSIGN_OR_RETURN(Tensor tensor,
                         Zeros(core::ElementOf(host.dtype()),
                               {host.shape().data(), host.shape().size()}));
  VisitDType(host.dtype(), [&]<typename T>(T) {
    constexpr auto kField = FieldFor<T>();
    const T* from = host.data<T>();
    Cell* to = tensor.cells();
    for (int64_t i = 0, n = host.size(); i < n; ++i) to[i].*kField = from[i];
  });
  return tensor;
}

absl::StatusOr<lithe::Tensor> ToHost(const Tensor& tensor) {
  LITHE_ASSIGN_OR_RETURN(
      lithe::Tensor host,
      lithe::Tensor::Uninitialized(core::DTypeOf(tensor.element), tensor.dims));
  VisitDType(host.dtype(), [&]<typename T>(T) {
    constexpr auto kField = FieldFor<T>();
    const Cell* from = tensor.cells();
    T* to = host.mutable_data<T>();
    for (int64_t i = 0, n = host.size(); i < n; ++i) {
      to[i] = static_cast<T>(from[i].*kField);
    }
  });
  return host;
}

}  // namespace lithe::interpreter
