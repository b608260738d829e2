#include "runtime/products/rounded.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "runtime/call/call.h"

namespace lithe::core::products {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

// A tensor as rows of evenly spaced elements. Strides count bytes.
struct Source {
  const char* data;
  int64_t element_bytes;
  Conversion* convert;
  // From the innermost axis, which is that of a row.
  int rank = 0;
  int64_t dims[kMaxInternalRank + 2] = {1};
  int64_t strides[kMaxInternalRank + 2] = {};
};

void ConvertRun(const Source& source, const char* from, int64_t count,
                char* to) {
  const int64_t bytes = source.element_bytes, stride = source.strides[0];
  if (stride == bytes) return source.convert(from, count, to);
  constexpr int64_t kGathered = 256;
  char adjacent[kGathered * kFloatBytes];
  for (int64_t done = 0; done < count; done += kGathered) {
    const int64_t part = std::min(kGathered, count - done);
    for (int64_t i = 0; i < part; ++i, from += stride) {
      if (bytes == kFloatBytes) {
        std::memcpy(adjacent + i * bytes, from, kFloatBytes);
      } else {
        std::memcpy(adjacent + i * bytes, from, kFloatBytes / 2);
      }
    }
    source.convert(adjacent, part, to + done * kFloatBytes);
  }
}

// The elements from `begin` up to `end`, in the order of the copy.
void ConvertRange(const Source& source, int64_t begin, int64_t end,
                  char* copy) {
  while (begin < end) {
    const char* from = source.data;
    int64_t rest = begin;
    for (int axis = 0; axis < source.rank && rest != 0; ++axis) {
      from += rest % source.dims[axis] * source.strides[axis];
      rest /= source.dims[axis];
    }
    const int64_t count =
        std::min(end - begin, source.dims[0] - begin % source.dims[0]);
    ConvertRun(source, from, count, copy + begin * kFloatBytes);
    begin += count;
  }
}

void* CopyOperand(Context* context, const Product& product, int64_t rows,
                  int64_t columns, bool is_narrow, Matrices& operand) {
  StridedAxis axes[kMaxInternalRank + 2] = {{columns, &operand.column_stride},
                                            {rows, &operand.row_stride}};
  for (int64_t i = 0; i < product.batch_rank; ++i) {
    axes[2 + i] = {product.batch_dims[i], &operand.batch_strides[i]};
  }
  return operand.data =
             RoundedCopy(context, product.level, operand.data, is_narrow,
                         std::span(axes).first(2 + product.batch_rank));
}

}  // namespace

void* RoundedCopy(Context* context, CpuLevel level, const void* data,
                  bool is_narrow, std::span<StridedAxis> axes) {
  const LevelRoutines& routines = RoutinesFor(level);
  Source source = {static_cast<const char*>(data),
                   is_narrow ? kFloatBytes / 2 : kFloatBytes,
                   is_narrow ? routines.widen : routines.round};
  std::ranges::sort(axes, {},
                    [](const StridedAxis& it) { return std::abs(*it.stride); });
  int64_t count = 1;
  for (const auto [dim, stride] : axes) {
    if (dim == 1 || (dim != 0 && *stride == 0)) continue;
    const int64_t bytes = *stride * source.element_bytes;
    const int last = source.rank - 1;
    if (last >= 0 && bytes == source.dims[last] * source.strides[last]) {
      source.dims[last] *= dim;
    } else {
      source.dims[source.rank] = dim;
      source.strides[source.rank++] = bytes;
    }
    *stride = count;
    count *= dim;
  }
  char* const copy = static_cast<char*>(Allocate(context, count * kFloatBytes));
  // An element takes about half a cycle.
  constexpr int64_t kPiece = kMinParallelCost;
  if (count < 2 * kPiece) {
    ConvertRange(source, 0, count, copy);
  } else {
    ParallelFor(context, (count - 1) / kPiece + 1, [&](int64_t piece, int) {
      ConvertRange(source, piece * kPiece,
                   std::min(count, (piece + 1) * kPiece), copy);
    });
  }
  return copy;
}

void WithRoundedCopies(Context* context, const Product& product,
                       void (*multiply)(Context*, const Product*)) {
  const int64_t flags = product.b_is_packed;
  ProductWithStreams whole =
      (flags & kHasStreams) != 0
          ? reinterpret_cast<const ProductWithStreams&>(product)
          : ProductWithStreams{product};
  Product& wide = whole.product;
  void* a = nullptr;
  void* b = nullptr;
  if (NeedsCopyOfA(product)) {
    a = CopyOperand(context, product, product.m, product.k,
                    (flags & kNarrowA) != 0, wide.a);
    wide.b_is_packed |= kRoundedA;
  }
  if (NeedsCopyOfB(product)) {
    b = CopyOperand(context, product, product.k, product.n,
                    (flags & kNarrowB) != 0, wide.b);
    wide.b_is_packed |= kRoundedB;
  }
  wide.b_is_packed &= ~(kNarrowA | kNarrowB);
  multiply(context, &wide);
  for (void* copy : {a, b}) {
    if (copy != nullptr) Release(context, copy);
  }
}

}  // namespace lithe::core::products
