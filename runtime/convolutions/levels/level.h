// The table of kernels for the CPU level of the including file.

#ifndef LITHE_RUNTIME_CONVOLUTIONS_LEVELS_LEVEL_H_
#define LITHE_RUNTIME_CONVOLUTIONS_LEVELS_LEVEL_H_

#include "runtime/convolutions/kernels.h"
#include "runtime/convolutions/levels/packing.h"
#include "runtime/convolutions/levels/tiles.h"
#include "runtime/convolutions/levels/transforms.h"

namespace lithe::core::convolutions {
namespace {

template <typename T>
constexpr Kernels MakeKernels() {
  Kernels kernels = {.element_bytes = sizeof(T),
                     .lanes = kLanes<T>,
                     .vector_bytes = kVectorBytes,
                     .most_vectors = kMostVectors<T>,
                     .row_tiles = {},
                     .column_tiles = {},
                     .pack = Pack<T>,
                     .unpack = Unpack<T>,
                     .pack_rows = PackRows,
                     .unpack_rows = UnpackRows,
                     .add_parts = AddParts<T>,
                     .all_finite = AllFinite<T>,
                     .winograd = sizeof(T) == 4 ? kWinograd : nullptr};
  ListTiles<T>(kernels.row_tiles);
  ListTiles<T>(kernels.column_tiles);
  return kernels;
}

constexpr LevelKernels kThisLevel = {MakeKernels<float>(),
                                     MakeKernels<double>()};

}  // namespace
}  // namespace lithe::core::convolutions

#endif  // LITHE_RUNTIME_CONVOLUTIONS_LEVELS_LEVEL_H_
