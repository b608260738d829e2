// The interpreter's tensors. Every element is 8 bytes wide, so an op that only
// moves elements is written once for all types.

#ifndef LITHE_COMPILER_INTERPRETER_TENSOR_H_
#define LITHE_COMPILER_INTERPRETER_TENSOR_H_

#include <cstdint>
#include <memory>

#include "lithe/bfloat16.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include "runtime/contract/context.h"

namespace mlir {
class Operation;
}

namespace lithe::interpreter {

using core::Element;
using Dims = llvm::SmallVector<int64_t, 4>;

// All bits clear is zero in every type.
union Cell {
  int64_t integer;
  double real;
};

inline bool IsFloat(Element element) {
  switch (element) {
    case Element::kF32:
    case Element::kF64:
    case Element::kBF16:
      return true;
    case Element::kI32:
    case Element::kI64:
    case Element::kBool:
    case Element::kArray:
      break;
  }
  return false;
}

// Rounds a float, or wraps an integer, to what `element` can hold.
inline Cell Narrow(Element element, Cell cell) {
  switch (element) {
    case Element::kF32:
      return {.real = static_cast<float>(cell.real)};
    case Element::kBF16:
      return {.real = BFloat16(cell.real)};
    case Element::kI32:
      return {static_cast<int32_t>(cell.integer)};
    case Element::kF64:
    case Element::kI64:
    case Element::kBool:
    case Element::kArray:
      break;
  }
  return cell;
}

// Wraps, so that a huge dim is harmless beside a 0.
inline int64_t Count(llvm::ArrayRef<int64_t> dims) {
  uint64_t count = 1;
  for (int64_t dim : dims) count *= dim;
  return static_cast<int64_t>(count);
}

// Row-major. Copies share their cells, which only their maker writes.
struct Tensor {
  Cell* cells() const { return storage.get(); }
  int64_t count() const { return Count(dims); }
  int64_t row_size() const { return Count(llvm::ArrayRef(dims).drop_front()); }
  int64_t scalar() const { return cells()->integer; }

  // `rows` rows from `first` on, without a copy.
  Tensor Rows(int64_t first, int64_t rows) const {
    Tensor part = *this;
    part.dims[0] = rows;
    part.storage = {storage, cells() + first * row_size()};
    return part;
  }

  Element element = Element::kBool;
  Dims dims;
  std::shared_ptr<Cell> storage;
  // The op to blame for a NaN or an infinity here, if one is being sought.
  mlir::Operation* culprit = nullptr;
};

}  // namespace lithe::interpreter

#endif  // LITHE_COMPILER_INTERPRETER_TENSOR_H_
