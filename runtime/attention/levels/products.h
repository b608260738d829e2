// The products of one block.

#ifndef LITHE_RUNTIME_ATTENTION_LEVELS_PRODUCTS_H_
#define LITHE_RUNTIME_ATTENTION_LEVELS_PRODUCTS_H_

#include "runtime/attention/levels/lanes.h"

namespace lithe::core::attention {
namespace {

// Without a fused multiply-add, four vectors leave no room for three rows.
constexpr int kWidestStrip = kRegisters >= 16 ? 4 : 2;
// The terms that a turn of an unrolled loop adds to each sum.
constexpr int kTurnTerms = 4;

constexpr int MostRows(int vectors) {
  if (kRegisters == 32) return vectors == kWidestStrip ? 6 : 8;
  return vectors == 1 ? 8 : 12 / vectors;
}

constexpr int FewerRows(int rows) { return rows > 4 ? 4 : (rows + 1) / 2; }

// Whether `kRows` should be the next of those that are `left`. A last four sums
// would wait for themselves, so the last sixteen go in eights.
template <int kRows, int kVectors>
[[gnu::always_inline]] inline bool Takes(int64_t left) {
  return left >= kRows && (kRows * kVectors != 12 || left * kVectors != 16);
}

// Multiples of a stride, each in a register. Left to itself, the compiler adds
// the stride up in a chain, which costs an instruction for each load.
template <int kCount>
struct Offsets {
  [[gnu::always_inline]] explicit Offsets(int64_t stride,
                                          bool is_constant = false) {
    LITHE_UNROLL for (int i = 1; i < kCount; ++i) {
      of[i] = i * stride;
      if (!is_constant) asm("" : "+r"(of[i]));
    }
  }

  int64_t of[kCount] = {};
};

// Adds a term to each sum, or `starts` it, and then calls `use(row, vector)`.
// The operand with fewer vectors stays in registers, and the other passes
// through one.
template <typename T, int kRows, int kVectors, typename Use>
[[gnu::always_inline]] inline void AddTerm(const char* a, const int64_t* rows,
                                           const char* b, bool starts,
                                           Vector<T> (&sums)[kRows][kVectors],
                                           Use use) {
  constexpr bool kHoldsRows = kRows < kVectors;
  constexpr int kHeld = kHoldsRows ? kRows : kVectors;
  auto read = [&](bool of_a, int i) __attribute__((always_inline)) {
    return of_a ? Broadcast<T>(a + rows[i])
                : Load<Vector<T>>(b + i * kVectorBytes);
  };
  Vector<T> held[kHeld];
  LITHE_UNROLL for (int i = 0; i < kHeld; ++i) held[i] = read(kHoldsRows, i);
  LITHE_UNROLL for (int j = 0; j < kRows * kVectors / kHeld; ++j) {
    const Vector<T> passing = read(!kHoldsRows, j);
    LITHE_UNROLL for (int i = 0; i < kHeld; ++i) {
      const int r = kHoldsRows ? i : j, v = kHoldsRows ? j : i;
      sums[r][v] = starts ? held[i] * passing
                          : MultiplyAdd<T>(held[i], passing, sums[r][v]);
      use(r, v);
    }
  }
}

template <typename T, int kRows, int kVectors>
[[gnu::always_inline]] inline void PutSums(
    const Vector<T> (&sums)[kRows][kVectors], bool adds, char* c,
    int64_t stride) {
  // Times one gives the bits of an addition, which on AMD's cores would hold up
  // the multiply-adds around it.
  Vector<T> one = Splat<T>(1);
  if (adds) Pin(one);
  LITHE_UNROLL for (int r = 0; r < kRows; ++r, c += stride) {
    LITHE_UNROLL for (int v = 0; v < kVectors; ++v) {
      char* const to = c + v * kVectorBytes;
      Store(to, adds ? MultiplyAdd<T>(Load<Vector<T>>(to), one, sums[r][v])
                     : sums[r][v]);
    }
  }
}

template <int kRows, int kVectors>
[[gnu::always_inline]] inline void RequestSums(const char* c, int64_t stride) {
  LITHE_UNROLL for (int r = 0; r < kRows; ++r, c += stride) {
    LITHE_UNROLL for (int i = 0; i < kVectors * kVectorBytes; i += kCacheLine) {
      __builtin_prefetch(c + i, 1);
    }
  }
}

// The `left` last rows, `kRows` at a time, of the strip that starts at
// `column`.
template <typename T, int kRows, int kVectors>
[[gnu::noinline]] void MultiplyRows(const Multiplication& m, int64_t left,
                                    int64_t column) {
  const int64_t a_row = m.a.row_stride, a_step = m.a.column_stride;
  const int64_t b_step = m.b_stride, c_row = m.c_stride, depth = m.depth;
  const bool adds = m.adds, c_is_far = m.c_is_far;
  const Offsets<kRows> rows(a_row);
  const char* a_rows = m.a.data + (m.rows - left) * a_row;
  const char* const b_strip = m.b + column;
  char* c = m.c + (m.rows - left) * c_row + column;
  for (; Takes<kRows, kVectors>(left); left -= kRows) {
    if (c_is_far) RequestSums<kRows, kVectors>(c, c_row);
    Vector<T> sums[kRows][kVectors] = {};
    const char* a = a_rows;
    const char* b = b_strip;
    auto step = [&](bool starts) __attribute__((always_inline)) {
      AddTerm<T>(a, rows.of, b, starts, sums, [](int, int) {});
      a += a_step;
      b += b_step;
    };
    if (depth > 0) {
      step(/*starts=*/true);
      _Pragma("GCC unroll 1") for (int64_t i = depth - 1; i != 0; --i) {
        step(/*starts=*/false);
      }
    }
    if (adds) {
      PutSums<T>(sums, /*adds=*/true, c, c_row);
    } else {
      PutSums<T>(sums, /*adds=*/false, c, c_row);
    }
    a_rows += kRows * a_row;
    c += kRows * c_row;
  }
  if constexpr (kRows > 1) {
    if (left > 0) MultiplyRows<T, FewerRows(kRows), kVectors>(m, left, column);
  }
}

// The place of a product among its requests.
class Requester {
 public:
  [[gnu::always_inline]] explicit Requester(Requests& all)
      : all_(all), line_(all.line), step_(all.step) {}
  [[gnu::always_inline]] ~Requester() {
    all_.line = line_;
    all_.step = step_;
  }

  // With none left it repeats one, which costs less than a test.
  [[gnu::always_inline]] void Next() {
    __builtin_prefetch(line_, /*rw=*/0, /*locality=*/2);
    line_ += step_;
  }

  [[gnu::always_inline]] void LeaveFinishedRun() {
    if (line_ < all_.end) return;
    if (all_.count == 0) {
      line_ = all_.end = reinterpret_cast<const char*>(&all_);
      step_ = 0;
      return;
    }
    Runs& runs = all_.areas[all_.count - 1];
    line_ = runs.first;
    step_ = runs.step;
    all_.end = line_ + runs.bytes;
    runs.first += runs.run_stride;
    if (--runs.count == 0) --all_.count;
  }

 private:
  Requests& all_;
  const char* line_;
  int64_t step_;
};

// MultiplyRows for the widest strip and two or more whole turns, with the same
// bits. The elements of `a` are adjacent along the depth, or else along the
// rows. Nearly all its instructions are loads and multiply-adds, which counts
// if another thread shares the core.
template <typename T, bool kAlongDepth, bool kAdds>
[[gnu::noinline]] void MultiplyInTurns(const Multiplication& m, int64_t column,
                                       Requests& requests) {
  constexpr int kMost = MostRows(kWidestStrip), kFewer = FewerRows(kMost);
  const int64_t a_row = kAlongDepth ? m.a.row_stride : sizeof(T);
  const int64_t a_step = kAlongDepth ? sizeof(T) : m.a.column_stride;
  const int64_t b_step = m.b_stride, c_row = m.c_stride;
  const Offsets<kMost> rows(a_row, /*is_constant=*/!kAlongDepth);
  const Offsets<kTurnTerms> a_steps(a_step, /*is_constant=*/kAlongDepth);
  const Offsets<kTurnTerms> b_steps(b_step);
  const int64_t middle_turns = m.depth / kTurnTerms - (kAdds ? 1 : 2);
  const char* a_rows = m.a.data;
  const char* const b_strip = m.b + column;
  char* c = m.c + column;
  int64_t left = m.rows;
  Requester requester(requests);
  auto multiply = [&](auto count) __attribute__((always_inline)) {
    constexpr int kRows = decltype(count)::value;
    requester.LeaveFinishedRun();
    Vector<T> sums[kRows][kWidestStrip] = {};
    const char* a = a_rows;
    const char* b = b_strip;
    auto turn = [&](bool starts, bool stores) __attribute__((always_inline)) {
      asm("" : "+r"(a), "+r"(b));
      requester.Next();
      LITHE_UNROLL for (int i = 0; i < kTurnTerms; ++i) {
        auto use = [&](int r, int v) __attribute__((always_inline)) {
          Pin(sums[r][v]);
          if (stores && i == kTurnTerms - 1) {
            Store(c + r * c_row + v * kVectorBytes, sums[r][v]);
          }
        };
        AddTerm<T>(a + a_steps.of[i], rows.of, b + b_steps.of[i],
                   starts && i == 0, sums, use);
      }
      a += kTurnTerms * a_step;
      b += kTurnTerms * b_step;
    };
    turn(/*starts=*/true, /*stores=*/false);
    _Pragma("GCC unroll 1") for (int64_t i = middle_turns; i != 0; --i) {
      turn(/*starts=*/false, /*stores=*/false);
    }
    if constexpr (kAdds) {
      PutSums<T>(sums, /*adds=*/true, c, c_row);
    } else {
      // Stores cost nothing between the last multiply-adds.
      turn(/*starts=*/false, /*stores=*/true);
    }
    a_rows += kRows * a_row;
    c += kRows * c_row;
  };
  for (; Takes<kMost, kWidestStrip>(left); left -= kMost) {
    multiply(std::integral_constant<int, kMost>());
  }
  for (; left >= kFewer; left -= kFewer) {
    multiply(std::integral_constant<int, kFewer>());
  }
  if (left > 0) {
    MultiplyRows<T, FewerRows(kFewer), kWidestStrip>(m, left, column);
  }
}

template <typename T, bool kAlongDepth>
[[gnu::always_inline]] inline void MultiplyInTurns(const Multiplication& m,
                                                   int64_t column,
                                                   Requests& requests) {
  if (m.adds) return MultiplyInTurns<T, kAlongDepth, true>(m, column, requests);
  MultiplyInTurns<T, kAlongDepth, false>(m, column, requests);
}

template <typename T, int kVectors>
[[gnu::always_inline]] inline void MultiplyStrip(const Multiplication& m,
                                                 int64_t column,
                                                 Requests& requests) {
  // For other strips and types, it is not worth its size.
  if constexpr (kVectors == 4 && sizeof(T) == 4) {
    if (m.rows > 1 && m.depth % kTurnTerms == 0 && m.depth >= 2 * kTurnTerms) {
      if (m.a.column_stride == sizeof(T)) {
        return MultiplyInTurns<T, true>(m, column, requests);
      }
      if (m.a.row_stride == sizeof(T)) {
        return MultiplyInTurns<T, false>(m, column, requests);
      }
    }
  }
  MultiplyRows<T, MostRows(kVectors), kVectors>(m, m.rows, column);
}

template <typename T, int kVectors = kWidestStrip>
[[gnu::always_inline]] inline void MultiplyStrips(const Multiplication& m,
                                                  int64_t vector,
                                                  Requests& requests) {
  for (; vector + kVectors <= m.vectors; vector += kVectors) {
    // A last strip of one vector would wait for its loads.
    if (kVectors == 4 && m.vectors - vector == 5) break;
    MultiplyStrip<T, kVectors>(m, vector * kVectorBytes, requests);
  }
  if constexpr (kVectors > 1) {
    if (vector < m.vectors) {
      MultiplyStrips<T, kVectors - 1>(m, vector, requests);
    }
  }
}

template <typename T>
void Multiply(const Multiplication& m, Requests& requests) {
  MultiplyStrips<T>(m, 0, requests);
}

template <typename T>
void Dots(const Matrix& keys, int64_t count, const char* row, int64_t vectors,
          char* panel) {
  using V = Vector<T>;
  for (int64_t i = 0; i < count; ++i) {
    const char* key = keys.data + i * keys.row_stride;
    V sum = {};
    _Pragma("GCC unroll 1") for (int64_t v = 0; v < vectors; ++v) {
      sum = MultiplyAdd<T>(Load<V>(key + v * kVectorBytes),
                           Load<V>(row + v * kVectorBytes), sum);
    }
    Store(panel + i * kPanelStride,
          Fold(sum, [](auto a, auto b) { return a + b; }));
  }
}

template <typename T>
void LaneDots(const char* a, const char* b, int64_t rows, int64_t vectors,
              char* to) {
  using V = Vector<T>;
  for (int64_t at = 0; at < vectors * kVectorBytes; at += kVectorBytes) {
    V sum = {};
    _Pragma("GCC unroll 1") for (int64_t i = 0; i < rows; ++i) {
      sum = MultiplyAdd<T>(Load<V>(a + i * kPanelStride + at),
                           Load<V>(b + i * kPanelStride + at), sum);
    }
    Store(to + at, sum);
  }
}

}  // namespace
}  // namespace lithe::core::attention

#endif  // LITHE_RUNTIME_ATTENTION_LEVELS_PRODUCTS_H_
