// Gaussian noise: a cipher's stream, through the Box-Muller transform.
//
// The cipher is ChaCha20, which is the same on every CPU. Under a key that
// nobody can give again it is AES-256, where that is several times faster.
//
// A *chunk* is 64 blocks of ChaCha20. Words 4j to 4j + 3 of its block b make
// its numbers 128j + b and 128j + 64 + b. They have 53 bits, so that rounding a
// noisy sum to float32 hides which values the noise could have had.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>

#include "runtime/call/call.h"
#include "runtime/call/call_state.h"
#include "runtime/call/views.h"
#include "runtime/routines/routines.h"
#include "runtime/system/aes.h"
#include "runtime/system/entropy.h"

#define LITHE_INLINE [[gnu::always_inline]] inline

namespace lithe::core::routines {
namespace {

constexpr int kBlocks = 64;
constexpr int kWords = 16;
constexpr int64_t kChunk = kBlocks * kWords / 2;
constexpr int64_t kChunksOfATask = 16;

using Key = std::array<uint32_t, 8>;
using Stream = uint32_t[kWords][kBlocks];

template <typename Words>
LITHE_INLINE void Mix(Words& sum, const Words& term, Words& mixed, int turn) {
  sum += term;
  mixed ^= sum;
  mixed = mixed << turn | mixed >> (32 - turn);
}

template <typename Words>
LITHE_INLINE void QuarterRound(Words& a, Words& b, Words& c, Words& d) {
  Mix(a, b, d, 16);
  Mix(c, d, b, 12);
  Mix(a, b, d, 8);
  Mix(c, d, b, 7);
}

// What the noise will be added to and stored in. It is requested bit
// by bit during the rounds, since the sum alone is too short to hide the wait.
struct Destination {
  LITHE_INLINE void Request(int64_t block, int blocks) const {
    constexpr int kLineBytes = 64;
    for (int64_t at = block * block_bytes; at < (block + blocks) * block_bytes;
         at += kLineBytes) {
      // NOLINTBEGIN(performance-no-int-to-ptr): the last chunk may be short.
      __builtin_prefetch(reinterpret_cast<const char*>(input + at));
      __builtin_prefetch(reinterpret_cast<const char*>(output + at), 1);
      // NOLINTEND(performance-no-int-to-ptr)
    }
  }

  uintptr_t input;
  uintptr_t output;
  int64_t block_bytes;
};

// The counter has 64 bits, and the nonce is zero: no key serves twice.
template <typename Words>
LITHE_INLINE void Encrypt(const Key& key, uint64_t chunk,
                          const Destination& destination, Stream& stream) {
  constexpr int kLanes = sizeof(Words) / sizeof(uint32_t);
  const uint64_t counter = chunk * kBlocks;
  uint32_t start[kWords] = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574};
  std::ranges::copy(key, start + 4);
  start[13] = counter >> 32;
  Words lanes = {};
  for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = lane;
  for (int block = 0; block < kBlocks; block += kLanes) {
    destination.Request(static_cast<int64_t>(counter) + block, kLanes);
    start[12] = counter + block;
    Words x[kWords] = {};
#pragma GCC unroll 16
    for (int i = 0; i < kWords; ++i) x[i] += start[i];
    x[12] += lanes;
    for (int round = 0; round < 20; round += 2) {
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        QuarterRound(x[i], x[4 + i], x[8 + i], x[12 + i]);
      }
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        QuarterRound(x[i], x[4 + (i + 1) % 4], x[8 + (i + 2) % 4],
                     x[12 + (i + 3) % 4]);
      }
    }
    x[12] += lanes;
#pragma GCC unroll 16
    for (int i = 0; i < kWords; ++i) {
      const Words words = x[i] + start[i];
      std::memcpy(&stream[i][block], &words, sizeof(words));
    }
  }
}

LITHE_INLINE void Encrypt(const AesStream& aes, uint64_t chunk,
                          const Destination& destination, Stream& stream) {
  static_assert(sizeof(stream[0]) ==
                size_t{AesStream::kBlocksAtOnce} * AesStream::kBlockBytes);
  constexpr int kShare = kBlocks / kWords;
  for (int row = 0; row < kWords; ++row) {
    const uint64_t part = chunk * kWords + row;
    destination.Request(static_cast<int64_t>(part) * kShare, kShare);
    aes.Write(part * AesStream::kBlocksAtOnce, stream[row]);
  }
}

// The middle of one of 2^52 equal parts of (0, 1), by the highest bits.
LITHE_INLINE double Unit(uint32_t low, uint32_t high) {
  const uint64_t fraction = uint64_t{high} << 20 | low >> 12;
  return std::bit_cast<double>(std::bit_cast<uint64_t>(1.0) | fraction) -
         (1 - 0x1p-53);
}

// These series are exact to the last bits where they are used, and unlike the
// library's functions they vectorise.

// The logarithm of a number is `exponent * log(2) + 2 * atanh(ratio)`.
LITHE_INLINE void SplitForLog(double x, double& exponent, double& ratio) {
  constexpr uint64_t kLeast = std::bit_cast<uint64_t>(std::numbers::sqrt2 / 2);
  constexpr uint64_t kOne = std::bit_cast<uint64_t>(1.0);
  const uint64_t moved = std::bit_cast<uint64_t>(x) + (kOne - kLeast);
  exponent =
      std::bit_cast<double>(std::bit_cast<uint64_t>(0x1p52) | moved >> 52) -
      (0x1p52 + 1023);
  const double near_one = std::bit_cast<double>((moved << 12 >> 12) + kLeast);
  ratio = (near_one - 1) / (near_one + 1);
}

LITHE_INLINE double Log(double exponent, double ratio) {
  const double square = ratio * ratio;
  double even = 2.0 / 17, odd = 2.0 / 19;
#pragma GCC unroll 4
  for (int power = 13; power > 0; power -= 4) {
    even = even * (square * square) + 2.0 / power;
    odd = odd * (square * square) + 2.0 / (power + 2);
  }
  return (odd * square + even) * ratio + exponent * std::numbers::ln2;
}

constexpr auto kInverseFactorials = [] {
  std::array<double, 16> inverses = {1};
  for (int i = 1; i < 16; ++i) inverses[i] = inverses[i - 1] / i;
  return inverses;
}();

// cos(x) if `odd` is 0, and sin(x) / x if it is 1.
LITHE_INLINE double Wave(double x, int odd) {
  double sum = kInverseFactorials[14 + odd];
#pragma GCC unroll 7
  for (int power = 12; power >= 0; power -= 2) {
    sum = kInverseFactorials[power + odd] - sum * (x * x);
  }
  return sum;
}

LITHE_INLINE void ToNormals(const Stream& stream, double* normals) {
  for (int word = 0; word < kWords; word += 4, normals += 2 * kBlocks) {
    // In one loop, each number would wait on a chain of 100 cycles.
    alignas(64) double exponents[kBlocks], ratios[kBlocks], squares[kBlocks];
    for (int i = 0; i < kBlocks; ++i) {
      SplitForLog(Unit(stream[word][i], stream[word + 1][i]), exponents[i],
                  ratios[i]);
    }
    for (int i = 0; i < kBlocks; ++i) {
      squares[i] = -2 * Log(exponents[i], ratios[i]);
    }
    for (int i = 0; i < kBlocks; ++i) {
      const double length = std::sqrt(squares[i]);
      // Two bits that the angle leaves choose its quarter of the circle.
      const uint32_t quarter = stream[word + 2][i];
      const double angle =
          (Unit(quarter, stream[word + 3][i]) - 0.5) * (std::numbers::pi / 2);
      const double radius = (quarter & 1) != 0 ? -length : length;
      const double cosine = Wave(angle, 0) * radius;
      const double sine = Wave(angle, 1) * angle * radius;
      normals[i] = (quarter & 2) != 0 ? sine : cosine;
      normals[kBlocks + i] = (quarter & 2) != 0 ? cosine : sine;
    }
  }
}

struct Job {
  Key key;
  std::optional<AesStream> aes;
  const View& input;
  void* output;
  int64_t count;
  double stddev;
};

template <typename T>
LITHE_INLINE void Add(const Job& job, int64_t first, const double* normals) {
  const T* in = static_cast<const T*>(job.input.data) + first;
  T* out = static_cast<T*>(job.output) + first;
  const double stddev = job.stddev;
  const int64_t count = std::min(kChunk, job.count - first);
  for (int64_t i = 0; i < count; ++i) {
    out[i] = static_cast<T>(in[i] + stddev * normals[i]);
  }
}

template <typename Words>
LITHE_INLINE void AddChunk(const Job& job, int64_t chunk) {
  const bool is_narrow = job.input.element == Element::kF32;
  const Destination destination = {reinterpret_cast<uintptr_t>(job.input.data),
                                   reinterpret_cast<uintptr_t>(job.output),
                                   kChunk / kBlocks * (is_narrow ? 4 : 8)};
  alignas(64) Stream stream;
  if (job.aes) {
    Encrypt(*job.aes, chunk, destination, stream);
  } else {
    Encrypt<Words>(job.key, chunk, destination, stream);
  }
  alignas(64) double normals[kChunk];
  ToNormals(stream, normals);
  if (is_narrow) {
    Add<float>(job, chunk * kChunk, normals);
  } else {
    Add<double>(job, chunk * kChunk, normals);
  }
}

using Words4 [[gnu::vector_size(16)]] = uint32_t;
void AddChunkBy4(const Job& job, int64_t chunk) {
  AddChunk<Words4>(job, chunk);
}

#ifdef __x86_64__
using Words8 [[gnu::vector_size(32)]] = uint32_t;
[[gnu::target("avx2,fma")]] void AddChunkBy8(const Job& job, int64_t chunk) {
  AddChunk<Words8>(job, chunk);
}

using Words16 [[gnu::vector_size(64)]] = uint32_t;
[[gnu::target("avx512f,avx512vl,avx512dq,avx512bw,fma")]] void AddChunkBy16(
    const Job& job, int64_t chunk) {
  AddChunk<Words16>(job, chunk);
}
#endif

auto* AddChunkFor([[maybe_unused]] CpuLevel level) {
#ifdef __x86_64__
  if (level == CpuLevel::kX86V4) return AddChunkBy16;
  if (level == CpuLevel::kX86V3) return AddChunkBy8;
#endif
  return AddChunkBy4;
}

}  // namespace

void AddNoise(Context* context, const RoutineCall& call) {
  const View& input = call.operands[0];
  Job job = {.key = {},
             .aes = {},
             .input = input,
             .output = call.results[0].data,
             .count = internal::Count(ShapeOf(input)),
             .stddev = *static_cast<const double*>(call.operands[1].data)};
  if (job.count == 0) return;
  if (call.operand_count > 2) {
    std::memcpy(job.key.data(), call.operands[2].data, sizeof(Key));
  } else if (ReadEntropy(job.key.data(), sizeof(Key))) {
    job.aes = AesStream::Make(job.key);
  } else {
    CallState::Of(context).Fail(NoEntropy);
  }
  auto* const add_chunk = AddChunkFor(call.level);
  const int64_t chunks = (job.count + kChunk - 1) / kChunk;
  ParallelFor(context, (chunks + kChunksOfATask - 1) / kChunksOfATask,
              [&](int64_t task, int) {
                const int64_t first = task * kChunksOfATask;
                const int64_t end = std::min(chunks, first + kChunksOfATask);
                for (int64_t i = first; i < end; ++i) add_chunk(job, i);
              });
}

}  // namespace lithe::core::routines
