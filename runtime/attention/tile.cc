#include "runtime/attention/tile.h"

#include <algorithm>
#include <cstring>

namespace lithe::core::attention {

static_assert(kBlockKeys <= kMaxTileRows);

Tile::Tile(const Request& request, Arena& arena)
    : request_(request),
      loops_(request.loops),
      panel_stride_(request.panel_stride()),
      key_copy_(arena.Take(
          kBlockKeys *
          request.PaddedBytes(std::max(request.width, request.value_width)))) {}

int64_t Tile::CountIn(const Request& request, int64_t queries, int64_t heads) {
  return DivideUp(request.VectorsFor(queries * heads), kTileVectors);
}

void Tile::MoveTo(const Problem& problem, int64_t index) {
  problem_ = problem;
  const int64_t group = problem.heads.count, keys = problem.keys.count;
  index_ = index;
  first_ = index * request_.tile_rows();
  count_ =
      std::min(request_.tile_rows(), problem.queries.count * group - first_);
  if (count_ == 0) return;
  vectors_ = request_.VectorsFor(count_);
  const int64_t most_lanes = request_.level.f32.lanes;
  padded_count_ = (count_ + most_lanes - 1) & -most_lanes;
  const int64_t lead =
      request_.aligns_ends != 0 ? keys - problem.queries.count : 0;
  before_ = lead - request_.behind;
  after_ = lead + request_.ahead + 1;
  int64_t query = first_ / group, head = first_ % group;
  for (int64_t lane = 0, count = count_, padded = padded_count_; lane < padded;
       ++lane) {
    queries_[lane] = query;
    heads_[lane] = head;
    if (lane + 1 < count && ++head == group) {
      head = 0;
      ++query;
    }
  }
}

LaneVectors Tile::NewVectors(Arena& arena, int64_t length) const {
  const int64_t stride = request_.PaddedBytes(length);
  char* const panel = NewPanel(arena, length);
  return {length, panel, arena.Take(request_.tile_rows() * stride), stride};
}

char* Tile::NewPanel(Arena& arena, int64_t rows) const {
  return arena.Take(rows * panel_stride_);
}

char* Tile::StartOf(const Strided& x, int64_t column) const {
  return request_.Start(x, problem_.batch) +
         problem_.queries.first * x.step_stride +
         problem_.heads.first * x.head_stride + column * x.column_stride;
}

Rows Tile::RowsOf(const Strided& x, int64_t length, int64_t column) {
  const int64_t step_stride = x.step_stride, head_stride = x.head_stride;
  char* const start = StartOf(x, column);
  const int64_t count = count_, padded = padded_count_;
  if (problem_.heads.count == 1) {
    char* row = start + first_ * step_stride;
    for (int64_t lane = 0; lane < count; ++lane, row += step_stride)
      starts_[lane] = row;
  } else {
    for (int64_t lane = 0; lane < count; ++lane) {
      starts_[lane] =
          start + queries_[lane] * step_stride + heads_[lane] * head_stride;
    }
  }
  std::fill(starts_ + count, starts_ + padded, starts_[count - 1]);
  return {starts_, count_, length, x.column_stride};
}

void Tile::Read(const Strided& x, double factor, const LaneVectors& to,
                bool wanted) {
  const Rows rows = RowsOf(x, to.length);
  if (wanted || is_narrow())
    loops_.copy_rows(rows, factor, to.rows, to.row_stride);
  if (!is_narrow()) loops_.to_lanes(rows, factor, to.panel, panel_stride_);
}

void Tile::Write(const LaneVectors& from, const char* factors,
                 const Strided& x) {
  const Rows rows = RowsOf(x, from.length);
  if (!is_narrow()) return loops_.from_lanes(from.panel, factors, rows);
  for (int64_t lane = 0; lane < count_; ++lane) {
    loops_.put_rows({from.rows + lane * from.row_stride}, 1, from.length,
                    At(factors, lane),
                    /*adds=*/false, rows.starts[lane], 0);
  }
}

void Tile::Scale(const LaneVectors& x, const char* factors) const {
  if (!is_narrow()) {
    return loops_.scale_lanes(x.panel, x.length, vectors_, factors);
  }
  for (int64_t lane = 0; lane < count_; ++lane) {
    char* const row = x.rows + lane * x.row_stride;
    loops_.put_rows({row}, 1, x.length, At(factors, lane), /*adds=*/false, row,
                    0);
  }
}

void Tile::Clear(const LaneVectors& x) const {
  if (is_narrow()) {
    std::memset(x.rows, 0, count_ * x.row_stride);
  } else {
    std::memset(x.panel, 0, x.length * panel_stride_);
  }
}

char* Tile::Statistics() const {
  const int64_t matrix =
      problem_.batch * request_.key_heads + problem_.key_head;
  const int64_t query = matrix * request_.queries + problem_.queries.first;
  return request_.statistics.data +
         (query * request_.group + first_) * 2 * loops_.element_bytes;
}

void Tile::SaveStatistics(const char* panel) const {
  loops_.put_rows({panel, panel_stride_}, 2, count_, 1, /*adds=*/false,
                  Statistics(), count_ * loops_.element_bytes);
}

void Tile::LoadStatistics(char* panel) const {
  loops_.put_rows({Statistics(), count_ * loops_.element_bytes}, 2, count_, 1,
                  /*adds=*/false, panel, panel_stride_);
}

void Tile::Fill(char* lanes, double value) const {
  const auto single = static_cast<float>(value);
  request_.level.repeat(loops_.element_bytes == sizeof(float)
                            ? reinterpret_cast<const char*>(&single)
                            : reinterpret_cast<const char*>(&value),
                        0, loops_.element_bytes, 1, panel_stride_, lanes);
}

double Tile::At(const char* lanes, int64_t lane) const {
  return loops_.element_bytes == sizeof(float)
             ? reinterpret_cast<const float*>(lanes)[lane]
             : reinterpret_cast<const double*>(lanes)[lane];
}

Matrix Tile::KeyRows(const Strided& x) const {
  return {request_.Start(x, problem_.batch) +
              problem_.keys.first * x.step_stride +
              problem_.key_head * x.head_stride,
          x.step_stride, x.column_stride};
}

Matrix Tile::Padded(const Matrix& keys, Span block, int64_t length) {
  char* const first =
      const_cast<char*>(keys.data) + block.first * keys.row_stride;
  if (keys.column_stride == loops_.element_bytes &&
      request_.FillsVectors(length)) {
    return {first, keys.row_stride, keys.column_stride};
  }
  for (int64_t i = 0; i < block.count; ++i) {
    starts_[i] = first + i * keys.row_stride;
  }
  const int64_t stride = request_.PaddedBytes(length);
  loops_.copy_rows({starts_, block.count, length, keys.column_stride}, 1,
                   key_copy_, stride);
  return {key_copy_, stride, loops_.element_bytes};
}

void Tile::Scores(const Matrix& keys, Span block, const LaneVectors& x,
                  char* scores) {
  if (!is_narrow()) {
    return loops_.multiply({.a = {keys.data + block.first * keys.row_stride,
                                  keys.row_stride, keys.column_stride},
                            .b = x.panel,
                            .b_stride = panel_stride_,
                            .c = scores,
                            .c_stride = panel_stride_,
                            .rows = block.count,
                            .depth = x.length,
                            .vectors = vectors_,
                            .adds = false},
                           requests_);
  }
  const Matrix padded = Padded(keys, block, x.length);
  for (int64_t lane = 0; lane < count_; ++lane) {
    loops_.dots(padded, block.count, x.rows + lane * x.row_stride,
                request_.VectorsFor(x.length),
                scores + lane * loops_.element_bytes);
  }
}

void Tile::Combine(const char* weights, const Matrix& keys, Span block,
                   const LaneVectors& to, bool adds) {
  if (!is_narrow()) {
    return loops_.multiply({.a = {keys.data + block.first * keys.row_stride,
                                  keys.column_stride, keys.row_stride},
                            .b = weights,
                            .b_stride = panel_stride_,
                            .c = to.panel,
                            .c_stride = panel_stride_,
                            .rows = to.length,
                            .depth = block.count,
                            .vectors = vectors_,
                            .adds = adds},
                           requests_);
  }
  const Matrix padded = Padded(keys, block, to.length);
  loops_.multiply({.a = {weights, loops_.element_bytes, panel_stride_},
                   .b = padded.data,
                   .b_stride = padded.row_stride,
                   .c = to.rows,
                   .c_stride = to.row_stride,
                   .rows = count_,
                   .depth = block.count,
                   .vectors = request_.VectorsFor(to.length),
                   .adds = adds},
                  requests_);
}

void Tile::Spread(const char* weights, int64_t keys, const LaneVectors& x,
                  char* to, int64_t to_stride, bool adds) {
  loops_.multiply({.a = {weights, panel_stride_, loops_.element_bytes},
                   .b = x.rows,
                   .b_stride = x.row_stride,
                   .c = to,
                   .c_stride = to_stride,
                   .rows = keys,
                   .depth = count_,
                   .vectors = request_.VectorsFor(x.length),
                   .adds = adds,
                   .c_is_far = true},
                  requests_);
}

void Tile::HideOutsideBand(char* scores, Span block) const {
  const int64_t end = block.first + block.count;
  int64_t first = block.first;
  // Every lane sees the keys up to the end of the first lane's band.
  if (first >= queries_[count_ - 1] + before_) {
    first = std::max(first, queries_[0] + after_);
  }
  if (first >= end) return;
  loops_.hide(scores + (first - block.first) * panel_stride_, end - first,
              vectors_, queries_, before_ - first, after_ - first);
}

}  // namespace lithe::core::attention
