// What attention needs to round its factors to bfloat16.
//
// It rounds the final weights, as plain products would, so no result depends on
// where the blocks fall. Those need the sum over all keys, and so a tile passes
// over its keys twice, and holds their panels in between.

#ifndef LITHE_RUNTIME_ATTENTION_ROUNDING_H_
#define LITHE_RUNTIME_ATTENTION_ROUNDING_H_

#include "runtime/attention/tile.h"

namespace lithe::core::attention {

// Rounded float32 copies, which the request reads until Release.
class RoundedOperands {
 public:
  // `call` is that of the request. May fail.
  RoundedOperands(Context* context, const RoutineCall& call, Rounding rounding,
                  Request& request);
  void Release(Context* context);

 private:
  void* copies_[4] = {};
};

// A panel of `rows` for each block of keys, if the request rounds.
class HeldPanels {
 public:
  HeldPanels(const Request& request, Arena& arena, int64_t rows)
      : stride_(rows * request.panel_stride()),
        data_(arena.Take(request.held_blocks * stride_)) {}

  char* operator[](int64_t index) const { return data_ + index * stride_; }

 private:
  int64_t stride_;
  char* data_;
};

// Room for one rounded block of keys or of values.
class RoundedBlock {
 public:
  RoundedBlock(const Request& request, Arena& arena);

  // Returns a matrix in which only the rows of `block` may be read.
  Matrix Of(const Matrix& x, Span block, int64_t length) const;

 private:
  const Request& request_;
  char* data_;
};

// `to` may be `from`.
void RoundPanel(const Request& request, const char* from, int64_t rows,
                char* to);

// For the cotangents of scaled products. Those of the products are rounded.
void RoundCotangents(const Request& request, char* panel, int64_t rows);

}  // namespace lithe::core::attention

#endif  // LITHE_RUNTIME_ATTENTION_ROUNDING_H_
