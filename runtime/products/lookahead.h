// Lists the memory that tiles request while they work.

#ifndef LITHE_RUNTIME_PRODUCTS_LOOKAHEAD_H_
#define LITHE_RUNTIME_PRODUCTS_LOOKAHEAD_H_

#include <cstdint>

#include "runtime/products/block.h"
#include "runtime/products/routines.h"
#include "runtime/products/steps.h"

namespace lithe::core::products {

// Nothing, unless one axis of the matrix is contiguous.
Area AreaOf(const Matrix& matrix, Range rows, Range columns,
            int64_t element_bytes);

// Puts `area` before those that are listed, and returns its number of lines.
int64_t Request(Area area, Requests& requests);

// Whether this machine gains by requests for a and b, beside those for c.
bool RequestingOperandsPays();

// The step that a thread is likely to take next. It may have no columns.
struct NextStep {
  Range rows;
  Step step;
  // Whether it belongs to the next product of the batch.
  bool of_next_product = false;
};

// Each band of a step requests the a and the c of the band after it, its
// share of the next step's b, and what its own epilogue will read and write.
class Lookahead {
 public:
  Lookahead(const Problem& problem, Range rows, const Step& step,
            const NextStep& next);

  // For each band in turn. Returns the number of lines.
  int64_t List(Range band, Requests& requests);

 private:
  int64_t bytes() const { return problem_.routines->element_bytes; }

  const Problem& problem_;
  Range rows_;
  const Step& step_;
  const NextStep& next_;
  Area b_ = {};
};

}  // namespace lithe::core::products

#endif  // LITHE_RUNTIME_PRODUCTS_LOOKAHEAD_H_
