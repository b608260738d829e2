// A map that costs nothing for each element of a batch.

#ifndef LITHE_DATA_DATASETS_MAPPING_H_
#define LITHE_DATA_DATASETS_MAPPING_H_

#include "lithe/dataset.h"

namespace lithe::internal {

// Map, for a `function` that keeps the signature, and that does to the rows of
// a batch what it does to each element.
Dataset MapRowwise(const Dataset& input, const Dataset::Mapper& function,
                   const Signature& signature);

}  // namespace lithe::internal

#endif  // LITHE_DATA_DATASETS_MAPPING_H_
