// The secure noise: its generator, its distribution and its freshness.

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <numbers>
#include <set>

#include "lithe/privacy_ops.h"
#include "runtime/system/aes.h"
#include "tests/tracer/harness.h"

namespace lithe::harness {
namespace {

class NoiseTest : public OnBackend {
 protected:
  Function Noisy(DType dtype, const SecretOptions& options = {}) const {
    return Traced({TensorSpec(dtype, {None})},
                  [&](Expr x) { return AddSecureNoise(x, 2, options); });
  }

  static std::vector<double> Draw(const Function& noisy, int64_t count,
                                  DType dtype = kFloat64) {
    return Must(noisy.Call<Tensor>(Must(Tensor::Zeros(dtype, {count}))))
        .ToVector<double>();
  }
};
LITHE_ON_BOTH_BACKENDS(NoiseTest);

using Block = std::array<uint32_t, 16>;

Block ChaCha20(const std::vector<int64_t>& key, uint32_t counter) {
  Block start = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574};
  std::ranges::copy(key, start.begin() + 4);
  start[12] = counter;
  Block x = start;
  for (int round = 0; round < 20; ++round) {
    for (int i = 0; i < 4; ++i) {
      const auto word = [&](int row) -> uint32_t& {
        return x[4 * row + (i + row * (round % 2)) % 4];
      };
      uint32_t &a = word(0), &b = word(1), &c = word(2), &d = word(3);
      a += b, d = std::rotl(d ^ a, 16), c += d, b = std::rotl(b ^ c, 12);
      a += b, d = std::rotl(d ^ a, 8), c += d, b = std::rotl(b ^ c, 7);
    }
  }
  for (int i = 0; i < 16; ++i) x[i] += start[i];
  return x;
}

TEST(ChaCha20Reference, GivesThePublishedStreamOfTheZeroKey) {
  const std::vector<int64_t> zeros(8);
  EXPECT_EQ(ChaCha20(zeros, 0)[0], 0xade0b876);
  EXPECT_EQ(ChaCha20(zeros, 1)[0], 0xbee7079f);
}

TEST_P(NoiseTest, IsTheBoxMullerTransformOfChaCha20) {
  const Generator twin(7);
  const std::vector<int64_t> key =
      Must(Traced({}, [&] { return twin.Integers({8}, int64_t{1} << 32); })
               .Call<Tensor>())
          .ToVector<int64_t>();
  const std::vector<double> found = Draw(Noisy(kFloat64, {Generator(7)}), 9001);
  const auto unit = [](uint32_t low, uint32_t high) {
    return std::ldexp(std::ldexp(high, 20) + (low >> 12) + 0.5, -52);
  };
  for (size_t i = 0; i < found.size(); ++i) {
    const Block block = ChaCha20(key, i / 512 * 64 + i % 64);
    const uint32_t* words = &block[i % 512 / 128 * 4];
    const double radius = std::sqrt(-2 * std::log(unit(words[0], words[1]))) *
                          (words[2] % 2 == 1 ? -1 : 1);
    const double angle =
        (unit(words[2], words[3]) - 0.5) * std::numbers::pi / 2;
    const bool is_cosine = words[2] / 2 % 2 == i / 64 % 2;
    ASSERT_NEAR(found[i],
                2 * radius * (is_cosine ? std::cos(angle) : std::sin(angle)),
                1e-13)
        << "at " << i;
  }
}

// The expected blocks are from `openssl enc -aes-256-ecb`.
TEST(AesStream, EncryptsTheNumbersOfItsBlocks) {
  const auto aes =
      core::AesStream::Make({0x03020100, 0x07060504, 0x0b0a0908, 0x0f0e0d0c,
                             0x13121110, 0x17161514, 0x1b1a1918, 0x1f1e1d1c});
  if (!aes) GTEST_SKIP() << "this CPU has no VAES";
  using Halves = std::array<uint64_t, 2>;
  Halves blocks[core::AesStream::kBlocksAtOnce];
  aes->Write(0xffffffff, blocks);
  EXPECT_EQ(blocks[0], (Halves{0x8c36f136e652441a, 0x30076b05a3beae12}));
  EXPECT_EQ(blocks[1], (Halves{0xb3e5765c8550af9b, 0xc9085b38457a615f}));
  EXPECT_EQ(blocks[15], (Halves{0x5765d02735e75be1, 0x5f5e1b862b3ce101}));
}

// Kolmogorov and Smirnov's statistic, for a deviation of 2.
double DistanceFromNormal(std::vector<double> draws) {
  std::ranges::sort(draws);
  const auto count = static_cast<double>(draws.size());
  double distance = 0;
  for (size_t i = 0; i < draws.size(); ++i) {
    const double below = std::erfc(-draws[i] / 2 / std::numbers::sqrt2) / 2;
    distance = std::max(distance, std::abs(below - (i + 0.5) / count));
  }
  return distance * std::sqrt(count);
}

TEST_P(NoiseTest, IsNormal) {
  const Function noisy = Noisy(kFloat32, {Generator(1)});
  // One seed in a hundred is further.
  EXPECT_LT(DistanceFromNormal(Draw(noisy, 100'000, kFloat32)), 1.63);
}

TEST_P(NoiseTest, IsNormalAndAllDifferentUnderASecretKey) {
  const std::vector<double> draws = Draw(Noisy(kFloat64), 100'000);
  // No seed can be given, so the bounds are those that one run in a million
  // million passes.
  EXPECT_LT(DistanceFromNormal(draws), 3.8);
  EXPECT_GE(std::set(draws.begin(), draws.end()).size(), draws.size() - 1);
}

TEST_P(NoiseTest, NeverRepeatsBetweenCallsOpsOrTrips) {
  const Function noisy = Traced({TensorSpec(kFloat64, {None})}, [](Expr x) {
    const Expr rows = Map(Range(2), [&](Expr) { return AddSecureNoise(x, 1); });
    return Concat(
        {AddSecureNoise(x, 1), AddSecureNoise(x, 1), rows[0], rows[1]});
  });
  std::set<double> seen;
  for (int call = 0; call < 2; ++call) {
    for (double each : Draw(noisy, 3)) seen.insert(each);
  }
  EXPECT_EQ(seen.size(), 24);
  EXPECT_TRUE(Draw(noisy, 0).empty());
}

TEST_P(NoiseTest, AForkedProcessDrawsOtherNumbers) {
  const Function noisy = Noisy(kFloat64);
  Draw(noisy, 1);
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  const pid_t child = fork();
  const double own = Draw(noisy, 1)[0];
  if (child == 0) _exit(write(ends[1], &own, sizeof(own)) < 0);
  close(ends[1]);
  double other = own;
  EXPECT_GT(read(ends[0], &other, sizeof(other)), 0);
  EXPECT_NE(own, other);
  waitpid(child, nullptr, 0);
  close(ends[0]);
}

TEST_P(NoiseTest, PassesAGradientButNotOneThatWouldDrawAgain) {
  const Function slope = Traced({TensorSpec(kFloat32, {2})}, [](Expr x) {
    return Gradient(AddSecureNoise(3 * x, 1), x);
  });
  EXPECT_TRUE(Gives(slope, {F32({1, 2})}, {F32({3, 3})}));
  const Function again = Traced({TensorSpec(kFloat32, {2})}, [](Expr x) {
    return Gradient(Recompute([&] { return Sin(AddSecureNoise(x, 1)); }), x);
  });
  EXPECT_TRUE(Fails(again.Call(F32({1, 2})), {"with other noise"}));
}

TEST_P(NoiseTest, RefusesABadDeviation) {
  const Function noisy = Traced({TensorSpec(kFloat32, {})},
                                [](Expr x) { return AddSecureNoise(x, x); });
  EXPECT_TRUE(Fails(noisy.Call(-1.0F), {"stddev", "-1"}));
  EXPECT_TRUE(Fails(noisy.Call(NAN), {"stddev"}));
}

}  // namespace
}  // namespace lithe::harness
