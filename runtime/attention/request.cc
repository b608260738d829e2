#include "runtime/attention/request.h"

#include <cstring>
#include <utility>

#include "runtime/contract/elements.h"

namespace lithe::core::attention {
namespace {

template <typename T>
T Read(const int64_t* words) {
  T value;
  std::memcpy(&value, words, sizeof(T));
  return value;
}

constexpr int64_t kFunctionWords = sizeof(BlockFunctions) / sizeof(int64_t);
constexpr int64_t kSettingWords = sizeof(Settings) / sizeof(int64_t);

const LevelRoutines& RoutinesOf([[maybe_unused]] CpuLevel level) {
#if defined(__x86_64__)
  if (level == CpuLevel::kX86V4) return kX86V4Routines;
  if (level == CpuLevel::kX86V3) return kX86V3Routines;
#endif
  return kBaselineRoutines;
}

int64_t BytesOf(const View& view) { return SizeOf(DTypeOf(view.element)); }

Strided WithLayout(const View& view, const int64_t* layout,
                   int64_t batch_rank) {
  const int64_t bytes = BytesOf(view);
  const int64_t* last = layout + 1 + batch_rank;
  Strided x = {static_cast<char*>(view.data) + layout[0] * bytes,
               last[0] * bytes, last[1] * bytes, last[2] * bytes};
  for (int64_t axis = 0; axis < batch_rank; ++axis) {
    x.batch_strides[axis] = layout[1 + axis] * bytes;
  }
  return x;
}

Strided Dense(const View& view) {
  int64_t layout[kMaxInternalRank + 1] = {};
  for (int64_t axis = view.rank, stride = 1; axis-- > 0;
       stride *= view.dims[axis]) {
    layout[1 + axis] = stride;
  }
  return WithLayout(view, layout, view.rank - 3);
}

Strided HeadsFirst(Strided x) {
  std::swap(x.step_stride, x.head_stride);
  return x;
}

Span SpanOf(const int64_t* splits, int64_t row, int64_t all) {
  if (splits == nullptr) return {0, all};
  return {splits[row], splits[row + 1] - splits[row]};
}

}  // namespace

Request::Request(const RoutineCall& call)
    : Settings(Read<Settings>(call.parameters + kFunctionWords)),
      functions(Read<BlockFunctions>(call.parameters)),
      level(RoutinesOf(call.level)),
      loops(call.results->element == Element::kF32 ? level.f32 : level.f64),
      batch_dims(call.parameters + kFunctionWords + kSettingWords),
      group(key_heads == 0 ? 0 : heads / key_heads) {
  for (int64_t axis = 0; axis < batch_rank; ++axis) batches *= batch_dims[axis];
  const View* operands = call.operands;
  const View* results = call.results;
  const int64_t* words = batch_dims + batch_rank;
  auto next_operand = [&] {
    const int64_t* layout = std::exchange(words, words + batch_rank + 4);
    return WithLayout(*operands++, layout, batch_rank);
  };
  for (Strided* x : {&query, &key, &value}) *x = next_operand();
  const View*& of_forward = backward != 0 ? operands : results;
  for (Strided* x : {&result, &statistics}) *x = Dense(*of_forward++);
  if (backward != 0) {
    cotangent = next_operand();
    for (Strided* x : {&of_query, &of_key, &of_value}) *x = Dense(*results++);
  }
  if (ragged != 0) {
    rows = operands->dims[0] - 1;
    query_splits = static_cast<const int64_t*>(operands++->data);
    key_splits = static_cast<const int64_t*>(operands++->data);
  }
  for (int64_t i = 0; i < sides; ++i) {
    Side& side = side_list[i];
    side.kind = static_cast<SideKind>(*words++);
    side.view = operands;
    side.element_bytes = BytesOf(*operands);
    side.values = HeadsFirst(next_operand());
    if (side.has_cotangent()) side.cotangent = HeadsFirst(Dense(*results++));
  }
}

Span Request::QueriesOf(int64_t row) const {
  return SpanOf(query_splits, row, queries);
}

Span Request::KeysOf(int64_t row) const {
  return SpanOf(key_splits, row, keys);
}

Problem Request::ProblemOf(int64_t row, int64_t index) const {
  const int64_t key_head = index % key_heads;
  return {index / key_heads, row,        {key_head * group, group}, key_head,
          QueriesOf(row),    KeysOf(row)};
}

char* Request::Start(const Strided& x, int64_t batch) const {
  if (batch_rank == 0) return x.data;
  char* start = x.data;
  for (int64_t axis = batch_rank - 1; axis > 0; batch /= batch_dims[axis--]) {
    start += batch % batch_dims[axis] * x.batch_strides[axis];
  }
  return start + batch * x.batch_strides[0];
}

}  // namespace lithe::core::attention
