// The routines of signal_ops.td.

#include <algorithm>
#include <cstring>

#include "runtime/call/views.h"
#include "runtime/routines/optional.h"
#include "runtime/routines/own_memory.h"
#include "runtime/signals/transform.h"

namespace lithe::core::signals {
namespace {

// Vectors of longer rows fall out of the cache, and would multiply the memory.
constexpr int64_t kMaxLengthInLanes = 1 << 16;
constexpr int64_t kBlocksPerThread = 8;

const Transform& Choose([[maybe_unused]] CpuLevel level, Element element,
                        int64_t count, int64_t length) {
  const Transforms* all = &kBaselineTransforms;
#if defined(__x86_64__)
  if (level != CpuLevel::kX86Baseline) all = &kAvx2Transforms;
#endif
  if (count == 1 || length > kMaxLengthInLanes) all = &kScalarTransforms;
  return element == Element::kF32 ? all->f32 : all->f64;
}

void TransformRows(Context* context, const RoutineCall& call,
                   const Rows& rows) {
  const View& result = call.results[0];
  const int64_t elements = internal::Count(ShapeOf(result));
  if (elements == 0) return;
  if (rows.length == 0) {
    std::memset(result.data, 0, BytesOf(result));
    return;
  }
  const int64_t count =
      elements / (rows.adjoint ? rows.length : rows.length / 2 * 2 + 2);
  const Transform& transform =
      Choose(call.level, result.element, count, rows.length);
  const int64_t groups = (count - 1) / transform.lanes + 1;
  const int64_t useful =
      std::min(groups, groups * rows.length * 16 / kMinParallelCost);
  const int64_t bytes =
      (rows.length + 2) * transform.lanes * BytesOf(result.element);
  ReserveScratch(context, bytes);
  // A length with a large prime factor takes complex transforms of twice it.
  routines::OwnMemory memory(context, 12 * bytes, useful);
  const int64_t blocks =
      memory.threads() == 1
          ? 1
          : std::min(useful, memory.threads() * kBlocksPerThread);
  memory.Try([&] {
    void* plan = transform.plan(rows.length);
    ParallelFor(context, blocks, [&](int64_t block, int worker) {
      const auto start = [&](int64_t i) {
        return std::min(groups * i / blocks * transform.lanes, count);
      };
      memory.Try([&] {
        transform.run(plan, rows, start(block), start(block + 1),
                      Scratch(context, worker));
      });
    });
    transform.destroy(plan);
  });
  memory.Check();
}

int64_t LastDim(const View& view) { return view.dims[view.rank - 1]; }

// The frames of an operation whose second and third operands give them.
struct Frames {
  explicit Frames(const RoutineCall& call)
      : starts(static_cast<const int64_t*>(call.operands[1].data)),
        count(LastDim(call.operands[1])),
        window(call.operands[2].data),
        length(LastDim(call.operands[2])) {}

  const int64_t* starts;
  int64_t count;
  const void* window;
  int64_t length;
};

// Computes the elements of `sums` from `begin` up to `end`.
template <typename T>
void OverlapAdd(const Frames& frames, const T* rows, int64_t begin, int64_t end,
                T* __restrict sums) {
  const auto* window = static_cast<const T*>(frames.window);
  std::fill(sums + begin, sums + end, T{0});
  for (int64_t frame = 0; frame < frames.count; ++frame) {
    const int64_t start = frames.starts[frame];
    const T* row = rows + frame * frames.length;
    const int64_t stop = std::min(frames.length, end - start);
    for (int64_t i = std::max<int64_t>(begin - start, 0); i < stop; ++i) {
      sums[start + i] += row[i] * window[i];
    }
  }
}

}  // namespace

LITHE_OPTIONAL_ROUTINE(rfft) {
  TransformRows(context, call,
                {.length = LastDim(call.operands[0]),
                 .adjoint = false,
                 .from = call.operands[0].data,
                 .to = call.results[0].data});
}

LITHE_OPTIONAL_ROUTINE(rfft_adjoint) {
  TransformRows(context, call,
                {.length = LastDim(call.results[0]),
                 .adjoint = true,
                 .from = call.operands[0].data,
                 .to = call.results[0].data});
}

LITHE_OPTIONAL_ROUTINE(frame_spectra) {
  const Frames frames(call);
  TransformRows(context, call,
                {.length = frames.length,
                 .adjoint = false,
                 .from = call.operands[0].data,
                 .to = call.results[0].data,
                 .starts = frames.starts,
                 .window = frames.window});
}

LITHE_OPTIONAL_ROUTINE(overlap_add) {
  const Frames frames(call);
  const View& result = call.results[0];
  const int64_t size = LastDim(result);
  // Each block looks at every start, so there is just one for each thread.
  const int64_t blocks = std::clamp<int64_t>(
      (size + frames.count * frames.length) / kMinParallelCost, 1,
      WorkerCount(context));
  ParallelFor(context, blocks, [&](int64_t block, int) {
    const auto add = [&]<typename T>(T* sums) {
      OverlapAdd(frames, static_cast<const T*>(call.operands[0].data),
                 size * block / blocks, size * (block + 1) / blocks, sums);
    };
    if (result.element == Element::kF32) {
      add(static_cast<float*>(result.data));
    } else {
      add(static_cast<double*>(result.data));
    }
  });
}

}  // namespace lithe::core::signals
