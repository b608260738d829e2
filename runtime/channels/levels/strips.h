// Loops for windows that move one place at a time over adjacent places. A tile
// of places loads each source of a line once, for all the taps that need it,
// and takes the ends of the line in its stride.

#ifndef LITHE_RUNTIME_CHANNELS_LEVELS_STRIPS_H_
#define LITHE_RUNTIME_CHANNELS_LEVELS_STRIPS_H_

#include <cstdint>

#include "runtime/channels/levels/memory.h"

namespace lithe::core::channels {
namespace {

using Floats = products::Vector<float>;

// The sources of a tile on one line, at one vector of channels.
template <int kSources>
class TileSources {
 public:
  TileSources(const Run& run, int64_t place) : run_(run), place_(place) {
    LITHE_UNROLL for (int i = 0; i < kSources; ++i) {
      const bool inside =
          place + i >= run.first_inside && place + i < run.end_inside;
      inside_ |= static_cast<unsigned>(inside) << i;
    }
  }

  // Calls `visit` with the number and the value of each.
  template <typename Visit>
  [[gnu::always_inline]] void ForEach(int64_t line, int64_t column,
                                      Visit visit) const {
    const unsigned inside = line < run_.real_taps ? inside_ : 0;
    int64_t at = run_.taps[line].offset + place_ * run_.source_step + column;
    LITHE_UNROLL for (int i = 0; i < kSources; ++i) {
      Floats value = {};
      if (__builtin_expect(inside >> i & 1, 1))
        value = Load<Floats>(run_.source + at);
      visit(i, value);
      at += run_.source_step;
    }
  }

 private:
  const Run& run_;
  int64_t place_;
  unsigned inside_ = 0;
};

// Calls `visit` with the offsets of each vector of channels and of its totals.
template <int kPlaces, typename Visit>
[[gnu::always_inline]] inline void ForEachVector(const Run& run,
                                                 Lookahead& ahead,
                                                 Visit visit) {
  constexpr int64_t kBytes = sizeof(Floats);
  const int64_t width = run.channels * static_cast<int64_t>(sizeof(float));
  _Pragma("GCC unroll 1") for (int64_t slot = 0; slot < width; slot += kBytes) {
    const int64_t column = slot + kBytes <= width ? slot : width - kBytes;
    ahead.Advance(kPlaces * (column + kBytes - slot));
    visit(column, slot);
  }
}

template <int kSize, int kPlaces>
struct ConvolveTile {
  [[gnu::always_inline]] static void Compute(const Run& run, int64_t place,
                                             Lookahead& ahead) {
    const TileSources<kPlaces + kSize - 1> sources(run, place);
    ForEachVector<kPlaces>(
        run, ahead,
        [&](int64_t column, int64_t) __attribute__((always_inline)) {
          Floats totals[kPlaces] = {};
          _Pragma("GCC unroll 1") for (int64_t line = 0; line < run.all_taps;
                                       ++line) {
            const char* first =
                run.extra + run.taps[line].number * run.extra_step + column;
            Floats weights[kSize];
            LITHE_UNROLL for (int k = 0; k < kSize; ++k) {
              weights[k] = Load<Floats>(first + k * run.extra_step);
            }
            sources.ForEach(
                line, column,
                [&](int i, Floats value) __attribute__((always_inline)) {
                  LITHE_UNROLL for (int k = 0; k < kSize; ++k) {
                    if (i < k || i - k >= kPlaces) continue;
                    totals[i - k] =
                        MultiplyAdd<float>(value, weights[k], totals[i - k]);
                    products::Pin(totals[i - k]);
                  }
                });
          }
          LITHE_UNROLL for (int p = 0; p < kPlaces; ++p) {
            Store(run.target + (place + p) * run.target_step + column,
                  totals[p]);
          }
        });
  }
};

template <int kSize, int kPlaces>
struct CorrelateTile {
  [[gnu::always_inline]] static void Compute(const Run& run, int64_t place,
                                             Lookahead& ahead) {
    const TileSources<kPlaces + kSize - 1> sources(run, place);
    ForEachVector<kPlaces>(
        run, ahead,
        [&](int64_t column, int64_t slot) __attribute__((always_inline)) {
          Floats factors[kPlaces];
          LITHE_UNROLL for (int p = 0; p < kPlaces; ++p) {
            factors[p] = Load<Floats>(run.target +
                                      (place + p) * run.target_step + column);
          }
          _Pragma("GCC unroll 1") for (int64_t line = 0; line < run.all_taps;
                                       ++line) {
            Floats sums[kSize] = {};
            sources.ForEach(
                line, column,
                [&](int i, Floats value) __attribute__((always_inline)) {
                  LITHE_UNROLL for (int k = 0; k < kSize; ++k) {
                    if (i < k || i - k >= kPlaces) continue;
                    sums[k] =
                        MultiplyAdd<float>(value, factors[i - k], sums[k]);
                    products::Pin(sums[k]);
                  }
                });
            char* total =
                run.extra + run.taps[line].number * run.extra_step + slot;
            LITHE_UNROLL for (int k = 0; k < kSize; ++k) {
              Store(total, Load<Floats>(total) + sums[k]);
              total += run.extra_step;
            }
          }
        });
  }
};

template <template <int, int> class Tile, int kSize>
void RunStrip(const Run& shared) {
  constexpr int kMost = products::kRegisters >= 32 ? 8 : 6;
  // Stores cannot change a copy, so it stays in registers.
  const Run run = shared;
  Lookahead ahead(run);
  int64_t place = 0;
  auto take = [&]<int kPlaces>() __attribute__((always_inline)) {
    _Pragma("GCC unroll 1") for (; run.places - place >= kPlaces;
                                 place += kPlaces) {
      Tile<kSize, kPlaces>::Compute(run, place, ahead);
    }
  };
  take.template operator()<kMost>();
  take.template operator()<4>();
  take.template operator()<2>();
  take.template operator()<1>();
}

template <int kSize>
constexpr StripLoops kStripLoopsOf = {RunStrip<ConvolveTile, kSize>,
                                      RunStrip<CorrelateTile, kSize>};

}  // namespace
}  // namespace lithe::core::channels

#endif  // LITHE_RUNTIME_CHANNELS_LEVELS_STRIPS_H_
