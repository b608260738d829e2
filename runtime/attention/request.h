// One call of the routine, as the rest of this folder reads it.

#ifndef LITHE_RUNTIME_ATTENTION_REQUEST_H_
#define LITHE_RUNTIME_ATTENTION_REQUEST_H_

#include "runtime/attention/arguments.h"
#include "runtime/attention/routines.h"
#include "runtime/contract/context.h"

namespace lithe::core::products {
struct LevelRoutines;
}

namespace lithe::core::attention {

constexpr int64_t DivideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Strides count bytes. Those of the three last axes are named for what they are
// in either order: `[steps, heads, columns]` or `[heads, queries, keys]`.
struct Strided {
  char* data;
  int64_t step_stride;
  int64_t head_stride;
  int64_t column_stride;
  int64_t batch_strides[kMaxInternalRank];
};

struct Side {
  bool has_cotangent() const { return kind >= SideKind::kWholeCotangent; }

  SideKind kind;
  const View* view;
  int64_t element_bytes;
  Strided values;
  Strided cotangent;
};

struct Span {
  int64_t first;
  int64_t count;
};

// The queries of one row and of a run of heads, which meet the same keys.
struct Problem {
  int64_t batch;
  int64_t row;
  Span heads;
  int64_t key_head;
  Span queries;
  Span keys;
};

struct Request : Settings {
  explicit Request(const RoutineCall& call);

  Span QueriesOf(int64_t row) const;
  Span KeysOf(int64_t row) const;
  // `index` counts key heads within batches.
  Problem ProblemOf(int64_t row, int64_t index) const;
  // Where `x` starts for one batch.
  char* Start(const Strided& x, int64_t batch) const;

  int64_t tile_rows() const { return kTileVectors * loops.lanes; }
  int64_t vector_bytes() const { return loops.lanes * loops.element_bytes; }
  int64_t panel_stride() const { return kTileVectors * vector_bytes(); }
  int64_t VectorsFor(int64_t length) const {
    return (length + loops.lanes - 1) >> loops.lanes_log2;
  }
  bool FillsVectors(int64_t length) const {
    return (length & (loops.lanes - 1)) == 0;
  }
  // Of a row of `length` elements, padded to whole vectors.
  int64_t PaddedBytes(int64_t length) const {
    return VectorsFor(length) * vector_bytes();
  }

  bool rounds() const { return rounding.scores != 0 || rounding.values != 0; }

  BlockFunctions functions;
  const LevelRoutines& level;
  const Routines& loops;
  const int64_t* batch_dims;
  int64_t batches = 1;
  // The heads that share a key head.
  int64_t group;
  int64_t rows = 1;
  const int64_t* query_splits = nullptr;
  const int64_t* key_splits = nullptr;

  Strided query, key, value, result, statistics;
  Strided cotangent, of_query, of_key, of_value;
  Side side_list[kMaxSides];

  // RoundedOperands sets the rest.
  Rounding rounding = {};
  const products::LevelRoutines* conversions = nullptr;
  // The most blocks of keys that a problem has.
  int64_t held_blocks = 0;
  // Whether these are rounded block by block, and not beforehand.
  bool rounds_key_blocks = false;
  bool rounds_value_blocks = false;
};

}  // namespace lithe::core::attention

#endif  // LITHE_RUNTIME_ATTENTION_REQUEST_H_
