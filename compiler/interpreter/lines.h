// For the ops that work along an axis, or within the rows of axis 0.

#ifndef LITHE_COMPILER_INTERPRETER_LINES_H_
#define LITHE_COMPILER_INTERPRETER_LINES_H_

#include <cmath>
#include <vector>

#include "compiler/interpreter/tensor_ops.h"
#include "llvm/ADT/STLExtras.h"

namespace lithe::interpreter {

// NaN is the largest value.
inline bool SortsBefore(Element element, Cell a, Cell b) {
  if (!IsFloat(element)) return a.integer < b.integer;
  return a.real < b.real || (std::isnan(b.real) && !std::isnan(a.real));
}

// Calls `visit` with the positions of the elements that differ only on `axis`,
// and lie in one row if there are `splits`. Returns null, or what is wrong.
inline const char* ForEachLine(
    llvm::ArrayRef<int64_t> dims, size_t axis, const Tensor* splits,
    llvm::function_ref<void(llvm::ArrayRef<int64_t>)> visit) {
  if (Count(dims) == 0) return nullptr;
  const AroundAxis shape(dims, axis);
  std::vector<int64_t> bounds = {0, shape.length};
  if (splits != nullptr) {
    if (!Divides(*splits, shape.length))
      return "the splits do not divide their axis";
    bounds.resize(splits->count());
    for (auto [i, bound] : llvm::enumerate(bounds))
      bound = splits->cells()[i].integer;
  }
  for (int64_t line = 0; line < shape.outer * shape.inner; ++line) {
    for (size_t row = 0; row + 1 < bounds.size(); ++row) {
      std::vector<int64_t> places;
      for (int64_t i = bounds[row]; i < bounds[row + 1]; ++i) {
        places.push_back(shape.Offset(line / shape.inner, i) +
                         line % shape.inner);
      }
      visit(places);
    }
  }
  return nullptr;
}

}  // namespace lithe::interpreter

#endif  // LITHE_COMPILER_INTERPRETER_LINES_H_
