#include "compiler/tracer/dims.h"

#include "compiler/tracer/limits.h"

namespace lithe::internal {

bool AdmitSize(OpContext& op, const ir::Size& size) {
  if (size.Depth() > kMaxSizeDepth) {
    op.Fail(
        absl::StrCat("a size comes from more than ", kMaxSizeDepth,
                     " quotients and clamps, one inside another. A loop on the "
                     "host is traced once for each trip; use While or Scan"));
  }
  return op.ok();
}

Traced WithCompactDims(OpContext& op, const Traced& value) {
  ir::Shape shape(ir::ShapeOf(value.values));
  // The number of flat values must stay the total of the rows.
  for (ir::Size& dim : llvm::drop_begin(shape, value.is_ragged())) {
    if (!AdmitSize(op, dim)) return {};
    dim = dim.Compact();
  }
  if (shape == ir::ShapeOf(value.values)) return value;
  return value.WithValues(op.emit().Reshape(value.values, shape));
}

}  // namespace lithe::internal
