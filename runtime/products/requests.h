// Lists the memory that tiles request while they work.

#ifndef LITHE_RUNTIME_PRODUCTS_REQUESTS_H_
#define LITHE_RUNTIME_PRODUCTS_REQUESTS_H_

#include <cstdint>

#include "runtime/products/block.h"
#include "runtime/products/routines.h"

namespace lithe::core::products {

// Nothing, unless one axis of the matrix is contiguous.
inline Area AreaOf(const Matrix& matrix, Range rows, Range columns,
                   int64_t element_bytes) {
  if (rows.size() == 0 || columns.size() == 0) return {};
  const char* first = matrix.At(rows.begin, columns.begin);
  if (matrix.column_stride == element_bytes) {
    return {first, matrix.row_stride, columns.size() * element_bytes,
            rows.size()};
  }
  if (matrix.row_stride == element_bytes) {
    return {first, matrix.column_stride, rows.size() * element_bytes,
            columns.size()};
  }
  return {};
}

// Puts `area` before those that are listed, and returns its number of lines.
inline int64_t Request(Area area, Requests& requests) {
  if (area.rows == 0) return 0;
  if (area.row_stride == area.row_bytes) {
    area = {area.row, 0, area.rows * area.row_bytes, 1};
  }
  requests.areas[requests.area_count++] = area;
  const bool is_aligned =
      (reinterpret_cast<intptr_t>(area.row) | area.row_stride) % kCacheLine ==
      0;
  return area.rows * (DivideUp(area.row_bytes, kCacheLine) + !is_aligned);
}

}  // namespace lithe::core::products

#endif  // LITHE_RUNTIME_PRODUCTS_REQUESTS_H_
