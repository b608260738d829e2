// pocketfft on vectors, each lane of which is a row. The including file names
// the namespace of its own copy of pocketfft, so that the linker mixes it
// neither with another level's nor with a user's.

#ifndef LITHE_RUNTIME_SIGNALS_LEVELS_LANES_H_
#define LITHE_RUNTIME_SIGNALS_LEVELS_LANES_H_

#include <cstring>
#include <utility>

#include "runtime/signals/transform.h"

#define POCKETFFT_NO_MULTITHREADING
#include <pocketfft_hdronly.h>

namespace lithe::core::signals {
namespace {

template <typename T, int kLanes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(kLanes * sizeof(T))));
};
template <typename T>
struct VectorOf<T, 1> {
  using Type = T;
};

template <typename T, int kLanes>
struct Lanes {
  using V = typename VectorOf<T, kLanes>::Type;
  using Plan = pocketfft::detail::pocketfft_r<T>;

  // Exchanges the blocks off the diagonal, of kSide lanes each.
  template <int kSide, int... kLane>
  [[gnu::always_inline]] static void Exchange(
      V& a, V& b, std::integer_sequence<int, kLane...>) {
    const V upper = __builtin_shufflevector(
        a, b, (kLane & kSide ? kLanes + kLane - kSide : kLane)...);
    b = __builtin_shufflevector(
        a, b, (kLane & kSide ? kLanes + kLane : kLane + kSide)...);
    a = upper;
  }

  template <int kSide = 1>
  [[gnu::always_inline]] static void Transpose(V (&square)[kLanes]) {
    if constexpr (kSide < kLanes) {
      _Pragma("GCC unroll 8") for (int i = 0; i < kLanes; ++i) {
        if (i & kSide) continue;
        Exchange<kSide>(square[i], square[i | kSide],
                        std::make_integer_sequence<int, kLanes>());
      }
      Transpose<2 * kSide>(square);
    }
  }

  static void Load(const T* const* rows, int64_t width, const T* window,
                   V* to) {
    int64_t at = 0;
    for (; at + kLanes <= width; at += kLanes) {
      V square[kLanes];
      V weights = V{} + 1;
      if (window != nullptr) std::memcpy(&weights, window + at, sizeof(V));
      _Pragma("GCC unroll 8") for (int i = 0; i < kLanes; ++i) {
        std::memcpy(&square[i], rows[i] + at, sizeof(V));
        square[i] *= weights;
      }
      Transpose(square);
      _Pragma("GCC unroll 8") for (int i = 0; i < kLanes; ++i) {
        to[at + i] = square[i];
      }
    }
    for (; at < width; ++at) {
      T column[kLanes];
      for (int i = 0; i < kLanes; ++i) {
        column[i] = rows[i][at] * (window != nullptr ? window[at] : 1);
      }
      std::memcpy(to + at, column, sizeof(V));
    }
  }

  static void Store(const V* from, int64_t width, T* const* rows) {
    int64_t at = 0;
    for (; at + kLanes <= width; at += kLanes) {
      V square[kLanes];
      _Pragma("GCC unroll 8") for (int i = 0; i < kLanes; ++i) {
        square[i] = from[at + i];
      }
      Transpose(square);
      _Pragma("GCC unroll 8") for (int i = 0; i < kLanes; ++i) {
        std::memcpy(rows[i] + at, &square[i], sizeof(V));
      }
    }
    for (; at < width; ++at) {
      T column[kLanes];
      std::memcpy(column, from + at, sizeof(V));
      for (int i = 0; i < kLanes; ++i) rows[i][at] = column[i];
    }
  }

  // pocketfft's spectrum lacks the imaginary parts that are always 0. So it is
  // the pairs from their second element on, but for the first real part.
  static void Run(const void* plan, const Rows& rows, int64_t begin,
                  int64_t end, void* scratch) {
    const int64_t n = rows.length;
    const int64_t spectrum = n / 2 * 2 + 2;
    V* pairs = static_cast<V*>(scratch);
    for (int64_t first = begin; first < end; first += kLanes) {
      const T* from[kLanes];
      T* to[kLanes];
      for (int i = 0; i < kLanes; ++i) {
        // Spare lanes repeat the last row.
        const int64_t row = first + i < end ? first + i : end - 1;
        from[i] =
            static_cast<const T*>(rows.from) +
            (rows.starts != nullptr ? rows.starts[row]
                                    : row * (rows.adjoint ? spectrum : n));
        to[i] = static_cast<T*>(rows.to) + row * (rows.adjoint ? n : spectrum);
      }
      if (rows.adjoint) {
        // The inverse counts each other bin twice, for its mirror image.
        Load(from, spectrum, nullptr, pairs);
        pairs[1] = pairs[0] + pairs[0];
        if (n % 2 == 0) pairs[n] += pairs[n];
        static_cast<const Plan*>(plan)->exec(pairs + 1, T{0.5}, false);
        Store(pairs + 1, n, to);
      } else {
        Load(from, n, static_cast<const T*>(rows.window), pairs + 1);
        static_cast<const Plan*>(plan)->exec(pairs + 1, T{1}, true);
        pairs[0] = pairs[1];
        pairs[1] = pairs[n + 1] = V{};
        Store(pairs, spectrum, to);
      }
    }
  }

  static void* MakePlan(int64_t length) { return new Plan(length); }
  static void Destroy(void* plan) { delete static_cast<Plan*>(plan); }

  static constexpr Transform kTransform = {kLanes, MakePlan, Destroy, Run};
};

}  // namespace
}  // namespace lithe::core::signals

#endif  // LITHE_RUNTIME_SIGNALS_LEVELS_LANES_H_
