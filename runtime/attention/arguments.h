// What generated code gives the routine "attention". Compiled libraries depend
// on all of it.
//
// Operands: query, key and value; going backward the result, the statistics and
// the cotangent; for ragged rows the splits of queries and of keys; the sides.
// A *side* is an operand that a block function reads besides the scores.
//
// Results, going forward: `[batch..., queries, heads, value_width]`, and the
// statistics `[batch..., queries, heads, 2]`, which hold each query's highest
// score and the reciprocal of its sum of exponentials, in an order that only
// the routine knows. Going backward: the cotangents of query, key and value,
// then of each side that gets one.
//
// Parameters: BlockFunctions; Settings; the batch dims; a layout for query,
// key, value and, going backward, the cotangent; and for each side a SideKind
// and a layout. A layout is an offset and a stride for each axis, in elements.
// The axes of a side are those of the weights, `[batch..., heads, queries,
// keys]`.
//
// The routine "rounded_attention" is for float32, and has a Rounding before
// those parameters. Going backward it does not read the result, and takes the
// statistics in its place too.

#ifndef LITHE_RUNTIME_ATTENTION_ARGUMENTS_H_
#define LITHE_RUNTIME_ATTENTION_ARGUMENTS_H_

#include <cstdint>

namespace lithe::core::attention {

// A row for each key, and a lane for each query. Strides count bytes, and may
// be 0. A vector has the lanes of the level's widest vector of scores, whatever
// its own elements are. A bool is an i32.
struct Block {
  char* data;
  int64_t row_stride;
  int64_t vector_stride;
};

// Computes each element of the last blocks from that of the first ones, all of
// which it reads before it writes.
using BlockFunction = void(const Block* blocks, int64_t rows, int64_t vectors);

// Any may be null. The sides are those of the change, or of the reweighting.
struct BlockFunctions {
  // (scaled products, sides...) -> scores
  BlockFunction* change;
  // (b, sides...) -> what no score exceeds, if no scaled product exceeds b in
  // magnitude
  BlockFunction* ceiling;
  // (scaled products, sides..., cotangent) -> (cotangent, those of sides...)
  BlockFunction* change_grad;
  // (weights, sides...) -> weights, linearly
  BlockFunction* reweight;
  // (weights, sides..., cotangent) -> (cotangent, those of sides...)
  BlockFunction* reweight_grad;
};

// As `behind` or `ahead`, this hides nothing.
inline constexpr int64_t kUnbounded = int64_t{1} << 60;
inline constexpr int kMaxSides = 48;

// The names are those of lithe.attention.
struct Settings {
  int64_t backward;
  int64_t ragged;
  int64_t batch_rank;
  int64_t queries;
  int64_t keys;
  int64_t heads;
  int64_t key_heads;
  int64_t width;
  int64_t value_width;
  double scale;
  int64_t aligns_ends;
  int64_t behind;
  int64_t ahead;
  int64_t nan_if_blind;
  // The change leaves a score and its cotangent alone wherever the ceiling of b
  // is b.
  int64_t only_hides;
  // The first sides are the change's, and the others the reweighting's.
  int64_t change_sides;
  int64_t sides;
};

// Whether a product, and the two of its gradient, take the bfloat16 nearest to
// each factor. A query, key or value that is rounded may be stored in that
// type.
struct Rounding {
  // Queries times keys, before the scale.
  int64_t scores;
  // The final weights times the values.
  int64_t values;
};

// The cotangent of a side has the shape of the weights, but for a dim of 1 on
// the axis that is summed.
enum class SideKind : int64_t {
  kConstant,
  // It holds seeds, and stands for their random bits. Its layout is ignored.
  kSeeds,
  kWholeCotangent,
  kCotangentSummedOverKeys,
  kCotangentSummedOverQueries,
};

}  // namespace lithe::core::attention

#endif  // LITHE_RUNTIME_ATTENTION_ARGUMENTS_H_
