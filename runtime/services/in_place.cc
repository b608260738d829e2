#include "runtime/services/in_place.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <new>

#include "runtime/call/call.h"
#include "runtime/call/call_state.h"
#include "runtime/call/ranges.h"
#include "runtime/call/views.h"

namespace lithe::core {
namespace {

int64_t IndexAt(const View& indices, int64_t position) {
  return indices.element == Element::kI32
             ? static_cast<const int32_t*>(indices.data)[position]
             : static_cast<const int64_t*>(indices.data)[position];
}

// A slice of a tensor, as runs of adjacent bytes in row-major order.
class SliceRuns {
 public:
  SliceRuns(const View& whole, const int64_t* starts, const int64_t* dims)
      : dims_(dims), bytes_(BytesOf(whole.element)) {
    int64_t stride = bytes_;
    for (int64_t axis = whole.rank; axis-- > 0;) {
      strides_[axis] = stride;
      first_ += starts[axis] * stride;
      if (outer_rank_ == 0 && bytes_ == stride) {
        bytes_ *= dims[axis];
      } else {
        outer_rank_ = std::max(outer_rank_, axis + 1);
        count_ *= dims[axis];
      }
      stride *= whole.dims[axis];
    }
    if (bytes_ == 0) count_ = 0;
  }

  int64_t count() const { return count_; }
  int64_t bytes() const { return bytes_; }

  int64_t OffsetOf(int64_t run) const {
    int64_t offset = first_;
    for (int64_t axis = outer_rank_; axis-- > 1; run /= dims_[axis]) {
      offset += run % dims_[axis] * strides_[axis];
    }
    return outer_rank_ == 0 ? offset : offset + run * strides_[0];
  }

 private:
  const int64_t* dims_;
  int64_t bytes_;
  int64_t count_ = 1;
  int64_t first_ = 0;
  int64_t outer_rank_ = 0;
  int64_t strides_[kMaxInternalRank];
};

// The caller is about to overwrite `count` runs of `bytes` in `value`.
template <typename OffsetOf>
void MakeRunsWritable(CallState& call, View& value, int64_t count,
                      int64_t bytes, OffsetOf offset_of) {
  if (value.owner != nullptr && Heap::IsUnique(value.owner)) {
    if (value.owner == value.data) return;
    if (UndoLog::Loan* loan = call.undo_log.Find(value.data)) {
      return UndoLog::Save(
          *loan, count, bytes, offset_of,
          [&](int64_t size) { return call.Allocate(size); },
          [&](int64_t runs, int64_t run_bytes, auto save) {
            ParallelRanges(&call, runs, CostOfCopy(run_bytes), save);
          });
    }
  }
  void* copy = Allocate(&call, BytesOf(value));
  Copy(&call, copy, value.data, BytesOf(value));
  Release(&call, value.owner);
  value.data = value.owner = copy;
}

// With an open hash table of places. A library's table could not take its
// memory from the call.
template <typename Place>
int64_t NumberRows(Context* context, const View indices, int64_t* rows,
                   int64_t* places) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  // Each collision is a branch that the processor gets wrong, so a table that
  // stays in L2 is kept emptier.
  constexpr int64_t kFewIndices = 32 << 10;
  const int64_t length = indices.dims[0];
  const int bits =
      std::bit_width(static_cast<uint64_t>(std::max<int64_t>(length - 1, 0))) +
      (length <= kFewIndices ? 2 : 1);
  const int64_t slots = int64_t{1} << bits;
  auto* table =
      static_cast<Place*>(Allocate(context, slots * int64_t{sizeof(Place)}));
  std::fill_n(table, slots, -1);
  int64_t count = 0;
  for (int64_t i = 0; i < length; ++i) {
    const int64_t row = IndexAt(indices, i);
    uint64_t slot = static_cast<uint64_t>(row) * kGoldenRatio >> (64 - bits);
    while (table[slot] >= 0 && rows[table[slot]] != row) {
      slot = (slot + 1) & (slots - 1);
    }
    if (table[slot] < 0) {
      rows[count] = row;
      table[slot] = static_cast<Place>(count++);
    }
    places[i] = table[slot];
  }
  Release(context, table);
  return count;
}

}  // namespace

void* Lend(Context* context, void* data, int64_t bytes) {
  CallState::Of(context).undo_log.Add(
      new (Allocate(context, sizeof(UndoLog::Loan)))
          UndoLog::Loan{static_cast<char*>(data), bytes});
  return Allocate(context, 0);
}

void MakeRowsWritable(Context* context, View* value, const View* rows) {
  CallState& call = CallState::Of(context);
  if (rows == nullptr) {
    return MakeRunsWritable(call, *value, 1, BytesOf(*value),
                            [](int64_t) { return int64_t{0}; });
  }
  const int64_t bytes =
      internal::Count(ShapeOf(*value).subspan(1)) * BytesOf(value->element);
  MakeRunsWritable(call, *value, rows->dims[0], bytes,
                   [&](int64_t i) { return IndexAt(*rows, i) * bytes; });
}

void MakeSliceWritable(Context* context, View* value, const int64_t* starts,
                       const int64_t* dims) {
  const SliceRuns runs(*value, starts, dims);
  MakeRunsWritable(CallState::Of(context), *value, runs.count(), runs.bytes(),
                   [&](int64_t run) { return runs.OffsetOf(run); });
}

void CopyToSlice(Context* context, const View* from, const View* to,
                 const int64_t* starts) {
  const SliceRuns runs(*to, starts, from->dims);
  const auto copy = [&](int64_t begin, int64_t end) {
    for (int64_t run = begin; run < end; ++run) {
      std::memcpy(static_cast<char*>(to->data) + runs.OffsetOf(run),
                  static_cast<const char*>(from->data) + run * runs.bytes(),
                  runs.bytes());
    }
  };
  ParallelRanges(context, runs.count(), CostOfCopy(runs.bytes()), copy);
}

int64_t DistinctRows(Context* context, const View* indices, int64_t* rows,
                     int64_t* places) {
  const int64_t length = indices->dims[0];
  return length <= std::numeric_limits<int32_t>::max()
             ? NumberRows<int32_t>(context, *indices, rows, places)
             : NumberRows<int64_t>(context, *indices, rows, places);
}

}  // namespace lithe::core
