// A tile of queries, and its products with a block of keys.
//
// The lanes run over the heads of a problem first, and then over its queries.
// So heads that share keys read them once, and their cotangents sum by
// themselves.

#ifndef LITHE_RUNTIME_ATTENTION_TILE_H_
#define LITHE_RUNTIME_ATTENTION_TILE_H_

#include <algorithm>

#include "runtime/attention/request.h"

namespace lithe::core::attention {

// Hands out a worker's scratch. Without any, it only counts.
class Arena {
 public:
  explicit Arena(void* memory = nullptr)
      : memory_(static_cast<char*>(memory)) {}

  char* Take(int64_t bytes) {
    char* const taken = memory_ == nullptr ? nullptr : memory_ + used_;
    used_ += DivideUp(bytes, 64) * 64;
    return taken;
  }
  int64_t used() const { return used_; }

 private:
  char* memory_;
  int64_t used_ = 0;
};

// A vector of `length` elements for each lane, in either form or in both.
struct LaneVectors {
  int64_t length;
  char* panel;
  // Each is padded to whole vectors.
  char* rows;
  int64_t row_stride;
};

class Tile {
 public:
  Tile(const Request& request, Arena& arena);

  static int64_t CountIn(const Request& request, int64_t queries,
                         int64_t heads);
  void MoveTo(const Problem& problem, int64_t index);

  const Problem& problem() const { return problem_; }
  int64_t index() const { return index_; }
  int64_t count() const { return count_; }
  int64_t vectors() const { return vectors_; }
  // The lanes for which there are a query and a head. Spare ones repeat the
  // last.
  int64_t padded_count() const { return padded_count_; }
  // Within the problem.
  int64_t query(int64_t lane) const { return queries_[lane]; }
  int64_t head(int64_t lane) const { return heads_[lane]; }
  // The keys in the band of any lane.
  int64_t band_begin() const { return AmongKeys(queries_[0] + before_); }
  int64_t band_end() const { return AmongKeys(queries_[count_ - 1] + after_); }
  // With so few lanes, products run along the width, and work on rows.
  bool is_narrow() const { return count_ <= loops_.lanes / 4; }

  LaneVectors NewVectors(Arena& arena, int64_t length) const;
  char* NewPanel(Arena& arena, int64_t rows = kBlockKeys) const;

  // A column of the problem's first query and head.
  char* StartOf(const Strided& x, int64_t column) const;
  // The row of `x` for each lane, from a column on. Valid until the next call.
  Rows RowsOf(const Strided& x, int64_t length, int64_t column = 0);
  // Reads the form that Scores needs, and the rows too if they are `wanted`.
  void Read(const Strided& x, double factor, const LaneVectors& to,
            bool wanted = false);
  // Writes the form that Combine leaves, times a factor for each lane.
  void Write(const LaneVectors& from, const char* factors, const Strided& x);
  void Scale(const LaneVectors& x, const char* factors) const;
  void Clear(const LaneVectors& x) const;
  // The first two rows of a panel, to and from the request's statistics.
  void SaveStatistics(const char* panel) const;
  void LoadStatistics(char* panel) const;
  // A vector for each lane of the tile, all `value`.
  void Fill(char* lanes, double value) const;
  double At(const char* lanes, int64_t lane) const;

  // The problem's rows of keys, of values, or of their cotangents.
  Matrix KeyRows(const Strided& x) const;
  // scores[key][lane] = keys[key] . x[lane]
  void Scores(const Matrix& keys, Span block, const LaneVectors& x,
              char* scores);
  // to[lane] = the sum over keys of weights[key][lane] * keys[key].
  void Combine(const char* weights, const Matrix& keys, Span block,
               const LaneVectors& to, bool adds);
  // Row `key` of `to` gets the sum over lanes of weights[key][lane] * x[lane].
  // It has room for whole vectors.
  void Spread(const char* weights, int64_t keys, const LaneVectors& x, char* to,
              int64_t to_stride, bool adds);
  // What those three products work off.
  Requests& requests() { return requests_; }
  void HideOutsideBand(char* scores, Span block) const;

 private:
  int64_t AmongKeys(int64_t key) const {
    return std::clamp<int64_t>(key, 0, problem_.keys.count);
  }
  char* Statistics() const;
  // The block's rows, contiguous and in whole vectors.
  Matrix Padded(const Matrix& keys, Span block, int64_t length);

  const Request& request_;
  const Routines& loops_;
  const int64_t panel_stride_;
  char* const key_copy_;
  Problem problem_;
  int64_t index_;
  // The lanes of the problem that come before.
  int64_t first_;
  int64_t count_;
  int64_t padded_count_;
  int64_t vectors_;
  int64_t queries_[kMaxTileRows];
  int64_t heads_[kMaxTileRows];
  // From a query to the start and the end of its band.
  int64_t before_;
  int64_t after_;
  char* starts_[kMaxTileRows];
  Requests requests_;
};

}  // namespace lithe::core::attention

#endif  // LITHE_RUNTIME_ATTENTION_TILE_H_
