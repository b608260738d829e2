// The vectors of the CPU level that the including file is compiled for.
//
// The headers in this folder are compiled once for each level. All that they
// define has internal linkage, and they call no inline function of another
// header but intrinsics, so the linker cannot give one level another's code.

#ifndef LITHE_RUNTIME_PRODUCTS_LEVELS_VECTOR_H_
#define LITHE_RUNTIME_PRODUCTS_LEVELS_VECTOR_H_

#include <cstdint>
#include <type_traits>
#include <utility>

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

// Arrays of vectors stay in registers only if their loops are unrolled.
#define LITHE_UNROLL _Pragma("GCC unroll 16")

namespace lithe::core::products {
namespace {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
constexpr int kRegisters = 32;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
constexpr int kRegisters = 16;
#elif defined(__aarch64__)
constexpr int kVectorBytes = 16;
constexpr int kRegisters = 32;
#else
constexpr int kVectorBytes = 16;
// Without a fused multiply-add, the sixteenth holds each product.
constexpr int kRegisters = 15;
#endif

template <typename T, int kBytes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(kBytes)));
};

template <typename T, int kBytes = kVectorBytes>
using Vector = typename VectorOf<T, kBytes>::Type;

template <typename T>
constexpr int kLanes = kVectorBytes / sizeof(T);

template <typename V>
[[gnu::always_inline]] inline V Load(const char* from) {
  V value;
  __builtin_memcpy(&value, from, sizeof(V));
  return value;
}

template <typename V>
[[gnu::always_inline]] inline void Store(char* to, V value) {
  __builtin_memcpy(to, &value, sizeof(V));
}

// Adding zero turns -0 into +0, which is the only trace that a skipped term can
// leave in a sum.
template <typename V>
[[gnu::always_inline]] inline void StoreSum(char* to, V sum) {
  Store(to, sum + V{});
}

// The bitwise or of all lanes.
template <typename V>
[[gnu::always_inline]] inline auto JoinLanes(V flags) {
  using Lane = std::remove_reference_t<decltype(flags[0])>;
  if constexpr (sizeof(V) == 2 * sizeof(Lane)) {
    return flags[0] | flags[1];
  } else {
    Vector<Lane, sizeof(V) / 2> halves[2];
    __builtin_memcpy(halves, &flags, sizeof(V));
    return JoinLanes(halves[0] | halves[1]);
  }
}

template <typename T>
[[gnu::always_inline]] inline Vector<T> Broadcast(const char* from) {
  // Unlike adding zero, subtracting it keeps every value, so it folds away.
  return Load<T>(from) - Vector<T>{};
}

// Makes the compiler finish `value` here, in a register. Otherwise it may run
// the loads of an unrolled loop so far ahead that it has to spill them.
template <typename V>
[[gnu::always_inline]] inline void Pin(V& value) {
#if defined(__aarch64__)
  asm volatile("" : "+w"(value));
#else
  asm volatile("" : "+v"(value));
#endif
}

// a * b + c, rounded once on the levels that can.
template <typename T>
[[gnu::always_inline]] inline Vector<T> MultiplyAdd(Vector<T> a, Vector<T> b,
                                                    Vector<T> c) {
#if defined(__AVX512F__)
  if constexpr (sizeof(T) == 4) return _mm512_fmadd_ps(a, b, c);
  if constexpr (sizeof(T) == 8) return _mm512_fmadd_pd(a, b, c);
#elif defined(__AVX2__)
  if constexpr (sizeof(T) == 4) return _mm256_fmadd_ps(a, b, c);
  if constexpr (sizeof(T) == 8) return _mm256_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
  if constexpr (sizeof(T) == 4) return vfmaq_f32(c, a, b);
  if constexpr (sizeof(T) == 8) return vfmaq_f64(c, a, b);
#else
  return c + a * b;
#endif
}

// Copies `bytes` of each row: a multiple of 4, and less than 2 * kPiece. Two
// overlapping moves are several times faster than a masked store on AMD cores.
template <int kPiece = kVectorBytes / 2>
inline void CopyShortRows(char* to, int64_t to_stride, const char* from,
                          int64_t from_stride, int64_t rows, int64_t bytes) {
  if constexpr (kPiece > 4) {
    if (bytes < kPiece) {
      return CopyShortRows<kPiece / 2>(to, to_stride, from, from_stride, rows,
                                       bytes);
    }
  }
  const int64_t last = bytes - kPiece;
  _Pragma("GCC unroll 1") for (; rows > 0; --rows) {
    __builtin_memcpy(to, from, kPiece);
    if (kPiece > 4) __builtin_memcpy(to + last, from + last, kPiece);
    to += to_stride;
    from += from_stride;
  }
}

}  // namespace
}  // namespace lithe::core::products

#endif  // LITHE_RUNTIME_PRODUCTS_LEVELS_VECTOR_H_
