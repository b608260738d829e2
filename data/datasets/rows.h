// Taking values apart along their first axis, and joining them along a new one.

#ifndef LITHE_DATA_DATASETS_ROWS_H_
#define LITHE_DATA_DATASETS_ROWS_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "lithe/value.h"

namespace lithe::internal {

// The size of the first axis, which all the fields must share.
absl::StatusOr<int64_t> CountRows(const Fields& fields);

// One position, without the first axis, and a range of positions, with it.
absl::StatusOr<Fields> Row(const Fields& fields, int64_t index);
absl::StatusOr<Fields> SliceRows(const Fields& fields, int64_t begin,
                                 int64_t end);

// The same for one position and for any, sharing no memory with `fields`. Only
// dense and ragged fields can be gathered.
absl::StatusOr<Fields> CopyOfRow(const Fields& fields, int64_t index);
absl::StatusOr<Fields> GatherRows(const Fields& fields,
                                  const std::vector<int64_t>& indices);

// The signature of one row. `batch` must have no scalar.
Signature RowSignature(const Signature& batch);

// Stacks the field `spec.name()` of one or more `rows`, which must be dense and
// of one shape. `advice` ends the error if they are not.
absl::StatusOr<Tensor> StackDense(const Spec& spec,
                                  const std::vector<Fields>& rows,
                                  const char* advice);

// Stacks it so that each dim that is not static in `spec`, of which there must
// be one, becomes a ragged axis.
absl::StatusOr<RaggedTensor> StackRagged(const Spec& spec,
                                         const std::vector<Fields>& rows);

// Shares no memory with `fields`.
absl::StatusOr<Fields> DeepCopy(const Fields& fields);

}  // namespace lithe::internal

#endif  // LITHE_DATA_DATASETS_ROWS_H_
