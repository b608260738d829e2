#include "runtime/attention/rounding.h"

#include <algorithm>
#include <cmath>

#include "runtime/call/call.h"
#include "runtime/products/rounded.h"

namespace lithe::core::attention {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);
// So few queries read each key about once, and may skip most of a cache.
constexpr int64_t kFewQueries = 16;
constexpr int kCotangentOperand = 5;

// `dims` are its steps, heads and columns.
void* Copy(Context* context, const RoutineCall& call, const Request& request,
           const View& view, const int64_t (&dims)[3], Strided& x) {
  products::StridedAxis all[kMaxInternalRank] = {{dims[0], &x.step_stride},
                                                 {dims[1], &x.head_stride},
                                                 {dims[2], &x.column_stride}};
  for (int64_t i = 0; i < request.batch_rank; ++i) {
    all[3 + i] = {request.batch_dims[i], &x.batch_strides[i]};
  }
  const std::span axes = std::span(all).first(3 + request.batch_rank);
  const bool is_narrow = view.element == Element::kBF16;
  for (const auto& axis : axes) {
    *axis.stride /= is_narrow ? kFloatBytes / 2 : kFloatBytes;
  }
  x.data = static_cast<char*>(
      products::RoundedCopy(context, call.level, x.data, is_narrow, axes));
  for (const auto& axis : axes) *axis.stride *= kFloatBytes;
  return x.data;
}

int64_t ElementsOf(const Request& request, int64_t rows) {
  return rows * request.panel_stride() / kFloatBytes;
}

}  // namespace

RoundedOperands::RoundedOperands(Context* context, const RoutineCall& call,
                                 Rounding rounding, Request& request) {
  Request& r = request;
  r.rounding = rounding;
  r.conversions = &products::RoutinesFor(call.level);
  int64_t queries = 0;
  for (int64_t row = 0; row < r.rows; ++row) {
    queries = std::max(queries, r.QueriesOf(row).count);
    r.held_blocks =
        std::max(r.held_blocks, DivideUp(r.KeysOf(row).count, kBlockKeys));
  }
  auto by_blocks = [&](int operand, const Strided& x) {
    return r.backward == 0 && queries < kFewQueries &&
           call.operands[operand].element == Element::kF32 &&
           x.column_stride == kFloatBytes;
  };
  auto copy = [&](int operand, const int64_t (&dims)[3], Strided& x) {
    return Copy(context, call, r, call.operands[operand], dims, x);
  };
  if (rounding.scores != 0) {
    copies_[0] = copy(0, {r.queries, r.heads, r.width}, r.query);
    r.rounds_key_blocks = by_blocks(1, r.key);
    if (!r.rounds_key_blocks) {
      copies_[1] = copy(1, {r.keys, r.key_heads, r.width}, r.key);
    }
  }
  if (rounding.values == 0) return;
  r.rounds_value_blocks = by_blocks(2, r.value);
  if (!r.rounds_value_blocks) {
    copies_[2] = copy(2, {r.keys, r.key_heads, r.value_width}, r.value);
  }
  if (r.backward != 0) {
    copies_[3] = copy(kCotangentOperand, {r.queries, r.heads, r.value_width},
                      r.cotangent);
  }
}

void RoundedOperands::Release(Context* context) {
  for (void* copy : copies_) {
    if (copy != nullptr) core::Release(context, copy);
  }
}

RoundedBlock::RoundedBlock(const Request& request, Arena& arena)
    : request_(request),
      data_(
          arena.Take(request.rounds_key_blocks || request.rounds_value_blocks
                         ? kBlockKeys * request.PaddedBytes(std::max(
                                            request.width, request.value_width))
                         : 0)) {}

Matrix RoundedBlock::Of(const Matrix& x, Span block, int64_t length) const {
  const int64_t stride = request_.PaddedBytes(length);
  for (int64_t i = 0; i < block.count; ++i) {
    request_.conversions->round(x.data + (block.first + i) * x.row_stride,
                                length, data_ + i * stride);
  }
  return {data_ - block.first * stride, stride, kFloatBytes};
}

void RoundPanel(const Request& request, const char* from, int64_t rows,
                char* to) {
  request.conversions->round(from, ElementsOf(request, rows), to);
}

void RoundCotangents(const Request& request, char* panel, int64_t rows) {
  int exponent = 0;
  const auto scale = static_cast<float>(request.scale);
  // A power of two changes no digit.
  const float digits = std::frexp(std::abs(scale), &exponent);
  if (!(digits > 0.5F && digits < 1)) {
    return RoundPanel(request, panel, rows, panel);
  }
  request.conversions->round_multiples(panel, ElementsOf(request, rows),
                                       digits);
}

}  // namespace lithe::core::attention
