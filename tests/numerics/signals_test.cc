// What the reference cases of signals cannot show.

#include "tests/numerics/support.h"

namespace lithe::harness {
namespace {

class Signals : public OpTest {};
LITHE_ON_BOTH_BACKENDS(Signals);

// The sum of each frame.
Expr Totals(const Expr& x, int n_fft, const StftOptions& options) {
  const Expr spectra = Stft(x, n_fft, options);
  std::vector<Subscript> first_bin(x.rank(), Slice());
  first_bin.resize(spectra.rank(), SizeExpr(0));
  return spectra[first_bin];
}

TEST_P(Signals, ShortSignalsHaveFewFramesOrNone) {
  const RaggedTensor rows = Rows({{1, 2, 3, 4, 5}, {}, {7}, {1, 2}});
  EXPECT_EQ(Show({rows}, FORMULA(Totals(x, 4, {.hop_length = 2}))),
            "[[8, 10, 16], [], [28], [6, 6]]");
  EXPECT_EQ(Show({rows}, FORMULA(Totals(x, 4, {.center = false}))),
            "[[10, 14], [], [], []]");
  EXPECT_EQ(Show({HostZeros({2, 0})}, FORMULA(Totals(x, 4, {}))), "[[], []]");
  EXPECT_EQ(Show({F32({1, 2, 3})}, FORMULA(Totals(x, 4, {.center = false}))),
            "[]");
  EXPECT_EQ(Show({HostZeros({0})}, FORMULA(Rfft(x))), "[[0, 0]]");
  EXPECT_EQ(Show({F32({{3, 1}})}, FORMULA(Irfft(x))), "[]");
}

TEST_P(Signals, PaddedSamplesActAsRaggedOnes) {
  const std::vector<Value> padded = {
      F32({{1, 2, 3, 4, 5}, {NAN, NAN, NAN, NAN, NAN}, {NAN, 1, 9, 2, NAN}}),
      I32({{1, 1, 1, 1, 1}, {0, 0, 0, 0, 0}, {0, 1, 0, 1, 0}})};
  EXPECT_EQ(
      Show(padded, FORMULA(FillPadding(
                       Totals(x.WithMask(y > 0), 4, {.hop_length = 2}), -1))),
      "[[8, 10, 16], [-1, -1, -1], [6, 6, -1]]");
  EXPECT_TRUE(
      Refuses(padded, FORMULA(Rfft(x.WithMask(y > 0))), {"FillPadding"}));
  EXPECT_EQ(
      Show({F32({{{1, 2}, {NAN, 0}}}), I32({{1, 0}})},
           FORMULA(ReduceMean(SquaredMagnitude(Rfft(x.WithMask(y > 0)))))),
      "5");
}

TEST_P(Signals, RefusesBadOptions) {
  const Tensor wave = HostZeros({2, 9});
  EXPECT_TRUE(Refuses({wave}, FORMULA(Stft(x, 0)), {"Stft: n_fft must be"}));
  EXPECT_TRUE(Refuses({wave}, FORMULA(Stft(x, 4, {.hop_length = -1})),
                      {"hop_length", "-1"}));
  EXPECT_TRUE(Refuses({wave}, FORMULA(Stft(x, 4, {.window = x[0]})),
                      {"9 elements, more than n_fft, 4"}));
  EXPECT_TRUE(
      Refuses({wave}, FORMULA(Stft(x, 4, {.window = x})), {"a vector"}));
  EXPECT_TRUE(
      Refuses({wave}, FORMULA(Irfft(x)), {"Irfft: ", "imaginary part"}));
  EXPECT_TRUE(Refuses({wave}, FORMULA(Rfft(x, {.n = -2})), {"Rfft: ", "-2"}));
  EXPECT_TRUE(Refuses({wave}, FORMULA(MelFilters(8, 2, 100, {.f_min = 60})),
                      {"f_min < f_max"}));
}

TEST(SignalsAtScale, AnyLengthComesBackOnAnyThreads) {
  const Function round_trip =
      Must(Trace({TensorSpec(kFloat32, {None, None})}, [](Expr x) {
        const Expr spectra = Rfft(x);
        const Expr frames = Stft(x, 50, {.window = HannWindow(50)});
        return std::tuple(Distance(Irfft(spectra, {.n = x.dim(1)}), x),
                          Distance(Rfft(x[0]), spectra[0]), frames,
                          Gradient(SquaredMagnitude(frames), x));
      }));
  // Were a prime quadratic, the last would take minutes.
  for (const int64_t length : {3, 400, 1009, 4096, 262'139}) {
    const Tensor noise = Noise({length < 5000 ? 37 : 2, length}, kFloat32);
    const auto results = Must(round_trip.Call<std::vector<Value>>(noise));
    EXPECT_LT(results[0].tensor()->ToVector<float>()[0], 1e-5) << length;
    EXPECT_EQ(*results[1].tensor(), F32(0)) << length;
    EXPECT_TRUE(IgnoresThreads(round_trip, {noise})) << length;
  }
}

}  // namespace
}  // namespace lithe::harness
