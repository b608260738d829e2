#include "runtime/system/aes.h"

#include <algorithm>
#include <bit>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace lithe::core {

#ifdef __x86_64__
namespace {

constexpr int kRounds = 14;

// With four equal columns, a last round only substitutes bytes.
[[gnu::target("aes")]] uint32_t SubstituteBytes(uint32_t word) {
  return _mm_cvtsi128_si32(_mm_aesenclast_si128(
      _mm_set1_epi32(static_cast<int>(word)), _mm_setzero_si128()));
}

[[gnu::target("avx2")]] __m256i Twice(const uint32_t* round_key) {
  return _mm256_broadcastsi128_si256(
      _mm_loadu_si128(reinterpret_cast<const __m128i*>(round_key)));
}

[[gnu::target("avx2,aes,vaes")]] void Encrypt(const uint32_t* round_keys,
                                              int64_t first, __m256i* to) {
  constexpr int64_t kPairs = AesStream::kBlocksAtOnce / 2;
  const __m256i numbers = {first, 0, first + 1, 0};
  __m256i pairs[kPairs];
#pragma GCC unroll 8
  for (int64_t i = 0; i < kPairs; ++i) {
    pairs[i] = (numbers + __m256i{2 * i, 0, 2 * i, 0}) ^ Twice(round_keys);
  }
  for (int64_t round = 1; round < kRounds; ++round) {
    const __m256i key = Twice(round_keys + 4 * round);
#pragma GCC unroll 8
    for (__m256i& pair : pairs) pair = _mm256_aesenc_epi128(pair, key);
  }
  const __m256i last = Twice(round_keys + int64_t{4} * kRounds);
#pragma GCC unroll 8
  for (int64_t i = 0; i < kPairs; ++i) {
    _mm256_storeu_si256(to + i, _mm256_aesenclast_epi128(pairs[i], last));
  }
}

}  // namespace

std::optional<AesStream> AesStream::Make(const std::array<uint32_t, 8>& key) {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("aes") ||
      !__builtin_cpu_supports("vaes")) {
    return std::nullopt;
  }
  AesStream stream;
  auto& words = stream.round_keys_;
  std::ranges::copy(key, words.begin());
  for (size_t i = key.size(); i < words.size(); ++i) {
    uint32_t word = words[i - 1];
    if (i % 4 == 0) word = SubstituteBytes(word);
    if (i % 8 == 0) word = std::rotr(word, 8) ^ (1U << (i / 8 - 1));
    words[i] = words[i - 8] ^ word;
  }
  return stream;
}

void AesStream::Write(uint64_t first, void* blocks) const {
  Encrypt(round_keys_.data(), static_cast<int64_t>(first),
          static_cast<__m256i*>(blocks));
}
#else
std::optional<AesStream> AesStream::Make(const std::array<uint32_t, 8>&) {
  return std::nullopt;
}

void AesStream::Write(uint64_t, void*) const { __builtin_trap(); }
#endif

}  // namespace lithe::core
