// Loops for any window, which load each tap of each place.

#ifndef LITHE_RUNTIME_CHANNELS_LEVELS_TAPS_H_
#define LITHE_RUNTIME_CHANNELS_LEVELS_TAPS_H_

#include <cstdint>

#include "runtime/channels/levels/memory.h"

namespace lithe::core::channels {
namespace {

// Each of these takes the taps of one vector of the target. `at` is an offset
// from the run's source or target, and `column` that of the channel.
template <typename T, typename V>
struct Convolve {
  static constexpr int kPlaces = 4;

  void Begin(const Run&) { total = V{}; }
  void Take(const Run& run, const Tap& tap, int64_t at, int64_t column) {
    total = MultiplyAdd<T>(Load<V>(run.source + at), Weight(run, tap, column),
                           total);
  }
  // Zero times a weight that is not finite is NaN.
  void TakePadding(const Run& run, const Tap& tap, int64_t column) {
    total = MultiplyAdd<T>(V{}, Weight(run, tap, column), total);
  }
  void End(const Run& run, int64_t at) const { Store(run.target + at, total); }

  static V Weight(const Run& run, const Tap& tap, int64_t column) {
    return Load<V>(run.extra + tap.number * run.extra_step + column);
  }

  V total;
};

// A window may be a whole image, so the sum is compensated.
template <typename T, typename V>
struct Sum {
  static constexpr int kPlaces = 2;

  void Begin(const Run&) { total = lost = V{}; }
  void Take(const Run& run, const Tap&, int64_t at, int64_t) {
    const V term = Load<V>(run.source + at);
    const V next = total + term;
    lost += term - (next - total);
    total = next;
  }
  void End(const Run& run, int64_t at) const {
    // An infinity has made NaN of what was lost.
    Store(run.target + at, lost - lost == V{} ? total + lost : total);
  }

  V total;
  V lost;
};

// The first maximum wins, or the last NaN.
template <typename T, typename V, bool kChooses>
struct Maximum {
  static constexpr int kPlaces = 2;
  static constexpr int kFewTaps = 2;

  void Begin(const Run& run) {
    best = static_cast<T>(-__builtin_inf()) - V{};
    choice = static_cast<T>(run.real_taps > 0 ? run.taps->number : -1) - V{};
  }
  // After Begin, it wins whatever it is.
  void TakeFirst(const Run& run, int64_t at) {
    best = Load<V>(run.source + at);
  }
  void Take(const Run& run, const Tap& tap, int64_t at, int64_t) {
    const V value = Load<V>(run.source + at);
    const auto wins = (value > best) | (value != value);
    best = wins ? value : best;
    choice = wins ? static_cast<T>(tap.number) - V{} : choice;
  }
  void End(const Run& run, int64_t at) const {
    Store(run.target + at, best);
    if constexpr (kChooses) Store(run.extra + at, choice);
  }

  V best;
  V choice;
};

template <typename T, typename V>
struct Route {
  static constexpr int kPlaces = 4;
  static constexpr int kFewTaps = 1;

  void Begin(const Run&) { total = V{}; }
  void Take(const Run& run, const Tap& tap, int64_t at, int64_t) {
    const V number = static_cast<T>(tap.number) - V{};
    const V value = Load<V>(run.source + at);
    total += Load<V>(run.extra + at) == number ? value : V{};
  }
  void End(const Run& run, int64_t at) const { Store(run.target + at, total); }

  V total;
};

template <typename Fold, int kPlaces, int kVectors>
[[gnu::always_inline]] inline void FoldTile(const Run& run, int64_t bytes,
                                            int64_t place, int64_t column) {
  Fold folds[kPlaces][kVectors];
  auto each = [&](auto visit) __attribute__((always_inline)) {
    LITHE_UNROLL for (int p = 0; p < kPlaces; ++p) {
      LITHE_UNROLL for (int v = 0; v < kVectors; ++v) {
        visit(folds[p][v], place + p, column + v * bytes);
      }
    }
  };
  each([&](Fold& fold, int64_t, int64_t) { fold.Begin(run); });
  const Tap* tap = run.taps;
  if constexpr (requires { &Fold::TakeFirst; }) {
    if (run.real_taps > 0) {
      each([&](Fold& fold, int64_t p, int64_t c) {
        fold.TakeFirst(run, tap->offset + p * run.source_step + c);
      });
      ++tap;
    }
  }
  _Pragma("GCC unroll 1") for (; tap < run.taps + run.real_taps; ++tap) {
    each([&](Fold& fold, int64_t p, int64_t c) {
      fold.Take(run, *tap, tap->offset + p * run.source_step + c, c);
    });
  }
  if constexpr (requires { &Fold::TakePadding; }) {
    _Pragma("GCC unroll 1") for (; tap < run.taps + run.all_taps; ++tap) {
      each([&](Fold& fold, int64_t, int64_t c) {
        fold.TakePadding(run, *tap, c);
      });
    }
  }
  each([&](Fold& fold, int64_t p, int64_t c) {
    fold.End(run, p * run.target_step + c);
  });
}

// The last tile of places or of channels overlaps the one before it, and
// writes the same numbers there again.
template <typename T, typename V, typename Fold, int kPlaces, int kVectors,
          int kTaps = 0>
void FoldTiles(const Run& shared) {
  // Stores cannot change a copy, so it stays in registers.
  Run run = shared;
  [[maybe_unused]] Tap taps[kTaps + 1];
  if constexpr (kTaps > 0) {
    LITHE_UNROLL for (int i = 0; i < kTaps; ++i) taps[i] = shared.taps[i];
    run.taps = taps;
    run.real_taps = kTaps;
  }
  constexpr int64_t kBytes = sizeof(V);
  const int64_t width = run.channels * static_cast<int64_t>(sizeof(T));
  Lookahead ahead(run);
  for (int64_t next = 0; next < run.places; next += kPlaces) {
    const int64_t place =
        next + kPlaces <= run.places ? next : run.places - kPlaces;
    int64_t column = 0;
    for (; column + kVectors * kBytes <= width; column += kVectors * kBytes) {
      ahead.Advance(kPlaces * kVectors * kBytes);
      FoldTile<Fold, kPlaces, kVectors>(run, kBytes, place, column);
    }
    for (; column < width; column += kBytes) {
      ahead.Advance(kPlaces * kBytes);
      FoldTile<Fold, kPlaces, 1>(
          run, kBytes, place,
          column + kBytes <= width ? column : width - kBytes);
    }
  }
}

template <typename T, typename V, typename Fold>
void FoldRun(const Run& run) {
  // For so few taps, a loop over them would cost as much as their arithmetic.
  if constexpr (requires { Fold::kFewTaps; }) {
    if (run.real_taps == Fold::kFewTaps && run.places >= 2) {
      return FoldTiles<T, V, Fold, 2, 4, Fold::kFewTaps>(run);
    }
  }
  run.places >= Fold::kPlaces ? FoldTiles<T, V, Fold, Fold::kPlaces, 2>(run)
                              : FoldTiles<T, V, Fold, 1, 4>(run);
}

// Without kIsReal, the taps are zeros.
template <typename T, typename V, int kTaps, bool kIsReal = true>
void CorrelateTaps(const Run& shared, const Tap* taps) {
  const Run run = shared;
  Lookahead ahead(run);
  const bool looks_ahead = taps == run.taps;
  constexpr int64_t kBytes = sizeof(V);
  const int64_t width = run.channels * static_cast<int64_t>(sizeof(T));
  for (int64_t slot = 0; slot < width; slot += kBytes) {
    const int64_t column = slot + kBytes <= width ? slot : width - kBytes;
    const char* source = run.source + column;
    const char* target = run.target + column;
    V sums[kTaps] = {};
    _Pragma("GCC unroll 1") for (int64_t i = 0; i < run.places; ++i) {
      if (looks_ahead) ahead.Advance(kBytes);
      const V factor = Load<V>(target);
      LITHE_UNROLL for (int t = 0; t < kTaps; ++t) {
        const V value = kIsReal ? Load<V>(source + taps[t].offset) : V{};
        sums[t] = MultiplyAdd<T>(value, factor, sums[t]);
      }
      source += run.source_step;
      target += run.target_step;
    }
    auto add = [&](const Tap& tap, V sum) {
      char* total = run.extra + tap.number * run.extra_step + slot;
      Store(total, Load<V>(total) + sum);
    };
    if constexpr (kIsReal) {
      LITHE_UNROLL for (int t = 0; t < kTaps; ++t) add(taps[t], sums[t]);
    } else {
      for (const Tap* tap = taps; tap < run.taps + run.all_taps; ++tap) {
        add(*tap, sums[0]);
      }
    }
  }
}

template <typename T, typename V>
void Correlate(const Run& run) {
  // Few enough that their lines stay in L1 for all taps and channels.
  constexpr int64_t kPlaces = 16;
  const int64_t bytes =
      kPlaces * run.channels * static_cast<int64_t>(sizeof(T));
  Run part = run;
  for (int64_t left = run.places; left > 0; left -= kPlaces) {
    part.places = left < kPlaces ? left : kPlaces;
    const Tap* tap = run.taps;
    const Tap* const end = tap + run.real_taps;
    for (; end - tap >= 9; tap += 9) CorrelateTaps<T, V, 9>(part, tap);
    for (; end - tap >= 6; tap += 6) CorrelateTaps<T, V, 6>(part, tap);
    for (; end - tap >= 4; tap += 4) CorrelateTaps<T, V, 4>(part, tap);
    for (; end - tap >= 3; tap += 3) CorrelateTaps<T, V, 3>(part, tap);
    for (; end - tap >= 1; tap += 1) CorrelateTaps<T, V, 1>(part, tap);
    if (run.all_taps > run.real_taps) CorrelateTaps<T, V, 1, false>(part, end);
    part.source += kPlaces * run.source_step;
    part.target += kPlaces * run.target_step;
    part.source_ahead += bytes * run.source_rate / kRateUnit;
    part.target_ahead += bytes;
  }
}

}  // namespace
}  // namespace lithe::core::channels

#endif  // LITHE_RUNTIME_CHANNELS_LEVELS_TAPS_H_
