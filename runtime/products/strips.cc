#include "runtime/products/strips.h"

namespace lithe::core::products {
namespace {

void Negate(const Routines& routines, const Strips& strips, const Step& step) {
  using Words = uint64_t __attribute__((vector_size(16), may_alias));
  const uint64_t signs = routines.element_bytes == sizeof(float)
                             ? 0x8000'0000'8000'0000
                             : 0x8000'0000'0000'0000;
  const int64_t count = step.depth.size() * strips.row_stride / sizeof(Words);
  const int64_t last = (step.columns.size() - 1) >> routines.lanes_log2;
  for (int64_t strip = 0; strip <= last; ++strip) {
    auto* words =
        reinterpret_cast<Words*>(strips.data + strip * strips.strip_stride);
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; ++i) {
      words[i] ^= signs;
    }
  }
}

}  // namespace

void PackB(const Problem& problem, const Matrix& block, int64_t depth,
           int64_t columns, const Strips& to) {
  const Routines& routines = *problem.routines;
  routines.pack_b(block, depth, columns, to);
  if (problem.round_b == nullptr) return;
  const int64_t last = (columns - 1) >> routines.lanes_log2;
  for (int64_t strip = 0; strip <= last; ++strip) {
    char* const data = to.data + strip * to.strip_stride;
    problem.round_b(data, depth << routines.lanes_log2, data);
  }
}

StripsOfB PrepareB(const Problem& problem, int64_t rows, const Step& step,
                   Workspace& workspace) {
  const Routines& routines = *problem.routines;
  const Matrix& b = problem.b;
  if (problem.b_strip_stride != 0) {
    const int64_t strip = step.columns.begin >> routines.lanes_log2;
    return {{b.At(step.depth.begin, 0) + strip * problem.b_strip_stride,
             b.row_stride, problem.b_strip_stride}};
  }
  char* const first = b.At(step.depth.begin, step.columns.begin);
  const int64_t vector_bytes = routines.element_bytes << routines.lanes_log2;
  if (step.in_place) return {{first, b.row_stride, vector_bytes}};
  const int64_t depth = step.depth.size();
  const int64_t columns = step.columns.size();
  const Strips strips = {workspace.memory, vector_bytes,
                         StripStride(routines, depth)};
  if (workspace.b == first && workspace.b_depth == depth &&
      workspace.b_columns == columns) {
    return {strips};
  }
  workspace = {workspace.memory, first, depth, columns};

  int64_t later = 0;
  if (rows > kFewRows && b.column_stride == routines.element_bytes &&
      !ChangesCopiesOfB(problem)) {
    const int64_t tile = MainTileColumns(routines);
    later =
        columns - static_cast<uint32_t>(columns) % static_cast<uint32_t>(tile);
  }
  if (later < columns) {
    Strips rest = strips;
    rest.data += (later >> routines.lanes_log2) * strips.strip_stride;
    PackB(problem,
          {first + later * b.column_stride, b.row_stride, b.column_stride},
          depth, columns - later, rest);
  }
  if (problem.subtracts) Negate(routines, strips, step);
  return {strips, later};
}

}  // namespace lithe::core::products
