// Small questions about ops and values that several passes ask.

#ifndef LITHE_DIALECTS_LITHE_QUERIES_H_
#define LITHE_DIALECTS_LITHE_QUERIES_H_

#include "dialects/lithe/ops.h"

namespace lithe::ir {

// `op` may be null.
bool IsBinary(mlir::Operation* op, BinaryKind kind);

// Whether `value` is a fill of floats with a zero of either sign.
bool IsZeros(mlir::Value value);

// The value that `value` is a reshape of, or else itself.
mlir::Value BeforeReshapes(mlir::Value value);

// The inverse of `indices` if they are a permutation of a pack_rows, else null.
mlir::Value InverseOrder(mlir::Value indices);

// Whether a permutation of two or more axes only transposes matrices.
bool SwapsLastTwo(llvm::ArrayRef<int64_t> permutation);

// Whether that is proved for all sizes.
bool IsSurelyAtMost(const Size& lhs, const Size& rhs);

bool HasGradientRequest(mlir::Operation* root);

// The operands of the op that ends a region.
mlir::OperandRange Yielded(mlir::Region& region);

// Whether `type` is a tensor whose first dim is one of a scan's `segments`. Of
// such state, a trip sees only the leading rows.
bool HasSegmentRows(mlir::Type type, llvm::ArrayRef<Size> segments);

// The result of reducing nothing, as a scalar attribute.
mlir::TypedAttr ReductionIdentity(Reduction kind, mlir::Type element);

}  // namespace lithe::ir

#endif  // LITHE_DIALECTS_LITHE_QUERIES_H_
