// Depthwise convolutions and pools, with their gradients.
//
// The parameters are the `geometry` of windows.h, and ragged rows have their
// two splits as the last operands. A routine that runs as an implicit product
// first has that product's epilogue and its arguments.

#include <algorithm>
#include <bit>
#include <cstring>

#include "runtime/call/call.h"
#include "runtime/channels/windows.h"
#include "runtime/products/block.h"
#include "runtime/routines/optional.h"

namespace lithe::core::channels {
namespace {

using products::DivideUp;
using products::RoundUp;

// The widest vectors that the channels fill.
const Loops& LoopsFor([[maybe_unused]] CpuLevel level, const View& view) {
  auto of = [&](const LevelLoops& loops) {
    return view.element == Element::kF32 ? &loops.f32 : &loops.f64;
  };
  const Loops* loops = of(kScalarLoops);
  auto consider = [&](const LevelLoops& wider) {
    if (of(wider)->lanes <= view.dims[view.rank - 1]) loops = of(wider);
  };
  consider(kBaselineLoops);
#if defined(__x86_64__)
  if (level != CpuLevel::kX86Baseline) consider(kX86V3Loops);
  if (level == CpuLevel::kX86V4) consider(kX86V4Loops);
#endif
  return *loops;
}

const View* SplitsOf(const RoutineCall& call) {
  return call.operands->rank == 2 ? call.operands + call.operand_count - 2
                                  : nullptr;
}

// How many blocks are worth making of work that visits each tap of each place.
int64_t CountBlocks(Context* context, const Windows& windows,
                    const Loops& loops) {
  constexpr int64_t kBlocksPerWorker = 8;
  const double cost =
      static_cast<double>(windows.places()) *
      static_cast<double>(DivideUp(windows.channels(), loops.lanes)) *
      static_cast<double>(windows.taps() + 4);
  const int64_t workers = WorkerCount(context);
  const auto most = static_cast<double>(workers * kBlocksPerWorker);
  const auto blocks = static_cast<int64_t>(
      std::clamp(cost / (kMinParallelCost / 2.0), 1.0, most));
  return blocks > workers ? blocks / workers * workers : blocks;
}

// A pass that writes each place of the first result from its taps in the first
// operand.
class Slide {
 public:
  enum Kind { kPlain, kProduct };

  Slide(const RoutineCall& call, Kind kind, Windows::Direction direction)
      : windows_(direction, call.operands[0], call.results[0],
                 call.parameters + (kind == kProduct ? 2 : 0), SplitsOf(call)),
        loops_(LoopsFor(call.level, call.results[0])) {
    if (kind == kPlain) return;
    // NOLINTBEGIN(performance-no-int-to-ptr)
    epilogue_ = reinterpret_cast<Kernel*>(call.parameters[0]);
    arguments_ = reinterpret_cast<const int64_t*>(call.parameters[1]);
    // NOLINTEND(performance-no-int-to-ptr)
  }

  Windows& windows() { return windows_; }
  const Loops& loops() const { return loops_; }

  void ForEachRun(Context* context, absl::FunctionRef<void(Run&)> visit) const {
    // The epilogue finds this much of the result in cache.
    constexpr int64_t kPieceBytes = 64 << 10;
    const int64_t places = windows_.places();
    if (places == 0 || windows_.channels() == 0) return;
    const int64_t blocks =
        std::min(CountBlocks(context, windows_, loops_), places);
    const int64_t piece =
        epilogue_ ? std::max<int64_t>(kPieceBytes / windows_.place_bytes(), 16)
                  : places;
    ReserveScratch(context, windows_.scratch_bytes());
    ParallelFor(context, blocks, [&](int64_t block, int worker) {
      const int64_t end = places * (block + 1) / blocks;
      for (int64_t from = places * block / blocks; from < end; from += piece) {
        const int64_t to = std::min(from + piece, end);
        windows_.ForEachRun(from, to, Scratch(context, worker), visit);
        if (epilogue_ == nullptr) continue;
        epilogue_(arguments_, from, to, 0, windows_.channels(), nullptr);
      }
    });
  }

 private:
  Windows windows_;
  const Loops& loops_;
  Kernel* epilogue_ = nullptr;
  const int64_t* arguments_ = nullptr;
};

bool AreFinite(const float* values, int64_t count) {
  // Only an exponent of all ones carries into the sign.
  uint32_t signs = 0;
  for (int64_t i = 0; i < count; ++i) {
    signs |= (std::bit_cast<uint32_t>(values[i]) & 0x7f80'0000) + 0x0080'0000;
  }
  return signs >> 31 == 0;
}

void Convolve(Context* context, const RoutineCall& call,
              Windows::Direction direction) {
  Slide slide(call, Slide::kProduct, direction);
  Windows& windows = slide.windows();
  void* const kernel = call.operands[1].data;
  const bool forward = direction == Windows::kForward;
  Loop* loop = slide.loops().strips[windows.StripSize()].convolve;
  int64_t step = windows.place_bytes();
  // Backward, nothing lies beyond the ends, which zeros cannot stand for if a
  // weight would make NaN of them.
  if (loop != nullptr &&
      (forward || AreFinite(static_cast<const float*>(kernel),
                            windows.taps() * windows.channels()))) {
    windows.UseStrips();
    if (!forward) step = -step;
  } else {
    loop = slide.loops().convolve;
  }
  slide.ForEachRun(context, [&](Run& run) {
    run.extra = static_cast<char*>(kernel);
    run.extra_step = step;
    loop(run);
  });
}

void Fold(Context* context, const RoutineCall& call,
          Windows::Direction direction, Loop* Loops::* loop) {
  const Slide slide(call, Slide::kPlain, direction);
  slide.ForEachRun(context, slide.loops().*loop);
}

// The totals of a kernel's gradient, for fixed blocks of places.
struct Totals {
  char* data;
  int64_t blocks;
  int64_t taps;
  // The channels, rounded up to whole vectors.
  int64_t width;
};

template <typename T>
void AddBlocks(Context* context, const Totals& totals, int64_t channels,
               int64_t lanes, T* result) {
  constexpr int64_t kColumns = 256;
  const int64_t pieces = DivideUp(totals.width, kColumns);
  const int64_t items = totals.taps * pieces;
  // Most totals come from the cache of another core.
  const int64_t cost = 4 * totals.blocks * totals.taps * totals.width;
  const int64_t blocks =
      std::clamp<int64_t>(cost / (kMinParallelCost / 2), 1, items);
  const int64_t overlap = totals.width - channels;
  ParallelFor(context, blocks, [&](int64_t block, int) {
    for (int64_t item = block; item < items; item += blocks) {
      const int64_t tap = item / pieces;
      const int64_t first = item % pieces * kColumns;
      const int64_t columns = std::min(kColumns, totals.width - first);
      double sums[kColumns];
      std::fill_n(sums, columns, 0.0);
      const T* part =
          reinterpret_cast<const T*>(totals.data) + tap * totals.width + first;
      for (int64_t i = 0; i < totals.blocks; ++i) {
        for (int64_t j = 0; j < columns; ++j) sums[j] += part[j];
        part += totals.taps * totals.width;
      }
      T* const row = result + tap * channels + first;
      const int64_t last_vector = totals.width - lanes - first;
      std::copy_n(sums, std::min(columns, last_vector), row);
      for (int64_t j = last_vector + overlap; j < columns; ++j) {
        row[j - overlap] = static_cast<T>(sums[j]);
      }
    }
  });
}

void Correlate(Context* context, const RoutineCall& call) {
  const View& result = call.results[0];
  Windows windows(Windows::kForward, call.operands[0], call.operands[1],
                  call.parameters, SplitsOf(call));
  const int64_t channels = windows.channels();
  if (channels == 0) return;
  const Loops& loops = LoopsFor(call.level, call.operands[1]);
  Loop* loop = loops.strips[windows.StripSize()].correlate;
  if (loop != nullptr) {
    windows.UseStrips();
  } else {
    loop = loops.correlate;
  }
  const int64_t element_bytes = windows.place_bytes() / channels;
  // Short sums, whose totals are small beside the operands.
  const int64_t block_places =
      std::max(std::min<int64_t>(DivideUp(windows.places(), 16), 256),
               8 * windows.taps());
  Totals totals = {nullptr, DivideUp(windows.places(), block_places),
                   windows.taps(), RoundUp(channels, loops.lanes)};
  const int64_t row_bytes = totals.width * element_bytes;
  // Few blocks are also divided by channels, which changes no sum.
  constexpr int64_t kPartChannels = 32;
  const int64_t units = std::max<int64_t>(channels / kPartChannels, 1);
  const int64_t wanted = std::min<int64_t>(CountBlocks(context, windows, loops),
                                           3 * int64_t{WorkerCount(context)});
  const int64_t parts =
      std::min(units, DivideUp(wanted, std::max<int64_t>(totals.blocks, 1)));
  ReserveScratch(context, windows.scratch_bytes());
  totals.data = static_cast<char*>(
      Allocate(context, totals.blocks * totals.taps * row_bytes));
  const auto add_part = [&](int64_t item, int worker) {
    const int64_t block = item / parts;
    const int64_t part = item % parts;
    const int64_t first = units * part / parts * kPartChannels;
    const int64_t count =
        (part + 1 == parts ? channels
                           : units * (part + 1) / parts * kPartChannels) -
        first;
    char* const own =
        totals.data + block * totals.taps * row_bytes + first * element_bytes;
    for (int64_t tap = 0; tap < totals.taps; ++tap) {
      std::memset(own + tap * row_bytes, 0,
                  RoundUp(count, loops.lanes) * element_bytes);
    }
    const int64_t begin = block * block_places;
    windows.ForEachRun(begin, std::min(begin + block_places, windows.places()),
                       Scratch(context, worker), [&](Run& run) {
                         run.channels = count;
                         run.source += first * element_bytes;
                         run.target += first * element_bytes;
                         if (parts > 1) run.source_rate = 0;
                         run.extra = own;
                         run.extra_step = row_bytes;
                         loop(run);
                       });
  };
  if (wanted > 1) {
    ParallelFor(context, totals.blocks * parts, add_part);
  } else {
    for (int64_t block = 0; block < totals.blocks; ++block) add_part(block, 0);
  }
  if (result.element == Element::kF32) {
    AddBlocks(context, totals, channels, loops.lanes,
              static_cast<float*>(result.data));
  } else {
    AddBlocks(context, totals, channels, loops.lanes,
              static_cast<double*>(result.data));
  }
  Release(context, totals.data);
}

}  // namespace

// A product of the input and a kernel `[window..., 1, channels]`.
LITHE_OPTIONAL_ROUTINE(depthwise_conv) {
  Convolve(context, call, Windows::kForward);
}

// A product of the cotangent and the kernel.
LITHE_OPTIONAL_ROUTINE(depthwise_input_grad) {
  Convolve(context, call, Windows::kBackward);
}

// From the input and the cotangent.
LITHE_OPTIONAL_ROUTINE(depthwise_kernel_grad) { Correlate(context, call); }

LITHE_OPTIONAL_ROUTINE(window_sum) {
  Fold(context, call, Windows::kForward, &Loops::sum);
}

LITHE_OPTIONAL_ROUTINE(window_sum_grad) {
  Fold(context, call, Windows::kBackward, &Loops::sum);
}

LITHE_OPTIONAL_ROUTINE(max_pool) {
  Fold(context, call, Windows::kForward, &Loops::maximum);
}

// The second result has the number of the tap that each maximum came from.
LITHE_OPTIONAL_ROUTINE(max_pool_choices) {
  const Slide slide(call, Slide::kPlain, Windows::kForward);
  slide.ForEachRun(context, [&](Run& run) {
    run.extra = static_cast<char*>(call.results[1].data) +
                (run.target - static_cast<char*>(call.results[0].data));
    slide.loops().choose(run);
  });
}

// A product of the cotangent and those choices.
LITHE_OPTIONAL_ROUTINE(max_pool_grad) {
  const Slide slide(call, Slide::kProduct, Windows::kBackward);
  slide.ForEachRun(context, [&](Run& run) {
    run.extra = static_cast<char*>(call.operands[1].data);
    slide.loops().route(run);
  });
}

}  // namespace lithe::core::channels

void lithe::core::routines::LinkChannels() {
#define LITHE_ADDRESS(name) channels::lithe_routine_##name,
  [[gnu::used]] static constexpr decltype(&channels::lithe_routine_max_pool)
      kAll[] = {LITHE_CHANNEL_ROUTINES(LITHE_ADDRESS)};
}
