// Fourier transforms of real signals, windows and mel filters. A complex value
// is a last axis of 2: its real and its imaginary part. See
// docs/reference/signals.md.

#ifndef LITHE_SIGNALS_H_
#define LITHE_SIGNALS_H_

#include <optional>

#include "lithe/any_int.h"
#include "lithe/expr.h"
#include "lithe/ops.h"

namespace lithe {

// Which direction of a transform of n elements is divided by n.
enum class FftNorm {
  kBackward,  // The inverse.
  kForward,
  kOrtho,  // Each, by the root of n.
};

struct FftOptions {
  // The length of the signal. The input is cut or padded with zeros to fit.
  std::optional<SizeExpr> n = {};
  // The axis of the signal, which must be uniform. The pair is not counted.
  int axis = -1;
  FftNorm norm = FftNorm::kBackward;
};

// The spectrum of a real signal, in time n log n for any length: `[..., n]`
// gives `[..., n / 2 + 1, 2]`.
Expr Rfft(const Operand& x, const FftOptions& options = {});
// The inverse of Rfft: `[..., bins, 2]` gives `[..., n]`. By default n is
// 2 * (bins - 1), so an odd length must be given.
Expr Irfft(const Operand& spectrum, const FftOptions& options = {});

struct StftOptions {
  // The step between frames. By default it is n_fft / 4.
  std::optional<AnyInt> hop_length = {};
  // By default it is the length of `window`, or else n_fft.
  std::optional<AnyInt> win_length = {};
  // Multiplies the middle of each frame, whose rest is zeroed. Empty for ones.
  Expr window = {};
  // Whether n_fft / 2 samples of padding go at each end, so that frame t is
  // centred on sample t * hop_length.
  bool center = true;
  PadMode padding_mode = PadMode::kReflect;
  // Whether to divide by the root of n_fft.
  bool normalized = false;
  // If false, there are n_fft bins.
  bool onesided = true;
};

// The spectra of overlapping frames of `n_fft` samples: `[..., samples]` gives
// `[..., frames, n_fft / 2 + 1, 2]`. Ragged samples give ragged frames. A
// signal that is empty, or after padding shorter than a frame, has no frames.
Expr Stft(const Operand& x, AnyInt n_fft, const StftOptions& options = {});

// The squared magnitude of each pair of the last axis, which it removes.
Expr SquaredMagnitude(const Operand& pairs);

struct SignalWindowOptions {
  // Whether it is one period, as Stft needs. If not, it is symmetric.
  bool periodic = true;
  DType dtype = kFloat32;
};

// Windows of `length` elements, for Stft.
Expr HannWindow(const SizeExpr& length, const SignalWindowOptions& options = {},
                Location loc = Location::current());
Expr HammingWindow(const SizeExpr& length,
                   const SignalWindowOptions& options = {},
                   Location loc = Location::current());
Expr BlackmanWindow(const SizeExpr& length,
                    const SignalWindowOptions& options = {},
                    Location loc = Location::current());

enum class MelScale {
  kHtk,     // 2595 log10(1 + hertz / 700).
  kSlaney,  // Linear up to 1 kHz, and logarithmic above.
};

struct MelFiltersOptions {
  // The range, in hertz. By default it ends at half the sample rate.
  double f_min = 0;
  std::optional<double> f_max = {};
  MelScale mel_scale = MelScale::kHtk;
  // Whether each filter has an area of 1 (Slaney's norm), not a peak of 1.
  bool normalized = false;
  DType dtype = kFloat32;
};

// Triangular filters at equal steps of pitch, as a constant
// `[n_fft / 2 + 1, n_mels]`. A mel spectrogram is
// `Matmul(SquaredMagnitude(Stft(x, n_fft)), MelFilters(n_fft, n_mels, rate))`.
Expr MelFilters(AnyInt n_fft, AnyInt n_mels, double sample_rate,
                const MelFiltersOptions& options = {},
                Location loc = Location::current());

}  // namespace lithe

#endif  // LITHE_SIGNALS_H_
