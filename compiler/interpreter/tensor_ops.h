// What the ops on tensors have in common.

#ifndef LITHE_COMPILER_INTERPRETER_TENSOR_OPS_H_
#define LITHE_COMPILER_INTERPRETER_TENSOR_OPS_H_

#include "compiler/interpreter/tensor.h"

namespace lithe::interpreter {

// Whether `splits` rise from 0 to `total`.
bool Divides(const Tensor& splits, int64_t total);

// A tensor seen as [outer, length, inner] around one axis.
struct AroundAxis {
  AroundAxis(llvm::ArrayRef<int64_t> dims, size_t axis)
      : outer(Count(dims.take_front(axis))),
        length(dims[axis]),
        inner(Count(dims.drop_front(axis + 1))) {}

  int64_t Offset(int64_t before, int64_t index) const {
    return (before * length + index) * inner;
  }

  int64_t outer;
  int64_t length;
  int64_t inner;
};

// Sets each element of `result` to `element_at(position)`.
template <typename ElementAt>
void Generate(const Tensor& result, ElementAt element_at) {
  Cell* cells = result.cells();
  for (int64_t i = 0, count = result.count(); i < count; ++i) {
    cells[i] = Narrow(result.element, element_at(i));
  }
}

}  // namespace lithe::interpreter

#endif  // LITHE_COMPILER_INTERPRETER_TENSOR_OPS_H_
