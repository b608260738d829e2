// The inner loops of sliding windows in which each channel stays alone, as a
// table for each CPU level. Offsets and steps count bytes.

#ifndef LITHE_RUNTIME_CHANNELS_LOOPS_H_
#define LITHE_RUNTIME_CHANNELS_LOOPS_H_

#include <cstdint>

namespace lithe::core::channels {

// A position in the window.
struct Tap {
  // From the source of a place of the run.
  int64_t offset;
  // In the row-major order of the window.
  int64_t number;
};

inline constexpr int64_t kRateUnit = 16;

// Evenly spaced places of the target that have the same taps. A *place* is a
// position on all axes but the channels.
struct Run {
  int64_t places;
  // At least the lanes of the loop.
  int64_t channels;
  const char* source;
  int64_t source_step;
  char* target;
  int64_t target_step;
  // Those inside the source, in rising order, and then those in the padding.
  const Tap* taps;
  int64_t real_taps;
  int64_t all_taps;
  // In a *strip*, each of `taps` is the first of a line of adjacent ones, and
  // only this range of the places from there on is inside the source.
  int64_t first_inside;
  int64_t end_inside;
  // Weights or their totals, as a row for each tap. Or the choices of maxima,
  // which are laid out as the target of `maximum` and the source of `route`.
  char* extra;
  int64_t extra_step;
  // Loops cross memory in an order that processors do not foresee. So as they
  // go they request, in its own order, what later runs will need: from these
  // addresses on, which need not be valid.
  uintptr_t source_ahead;
  uintptr_t target_ahead;
  // The bytes of the source for each kRateUnit of the target, or 0 for none.
  int64_t source_rate;
};

using Loop = void(const Run& run);

struct StripLoops {
  Loop* convolve;
  Loop* correlate;
};
inline constexpr int kMaxStripSize = 7;

struct Loops {
  int64_t lanes;
  // Each of these writes the target from its taps.
  Loop* convolve;
  Loop* sum;
  Loop* maximum;
  // Also writes the number of the tap that won, as a float.
  Loop* choose;
  // Sums the taps that were chosen.
  Loop* route;
  // Adds the target times each tap to the totals. A last vector that overlaps
  // the one before has totals of its own, after that one's.
  Loop* correlate;
  // By the size of the window on the last axis. Some are null.
  StripLoops strips[kMaxStripSize + 1];
};

struct LevelLoops {
  Loops f32;
  Loops f64;
};

extern const LevelLoops kScalarLoops;
// SSE2 on x86 and NEON on AArch64: what needs no compiler flag.
extern const LevelLoops kBaselineLoops;
#if defined(__x86_64__)
extern const LevelLoops kX86V3Loops;
extern const LevelLoops kX86V4Loops;
#endif

}  // namespace lithe::core::channels

#endif  // LITHE_RUNTIME_CHANNELS_LOOPS_H_
