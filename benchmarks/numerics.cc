// Times short-time Fourier transforms and steps of a Gaussian process. Each
// line has a name, the median milliseconds and a result. numerics.py runs this
// beside the same work in PyTorch.
//
//   numerics [--threads=N] [--only=PREFIX] [--seconds=S]

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "lithe/lithe.h"

ABSL_FLAG(int, threads, 2, "Threads for each call");
ABSL_FLAG(std::string, only, "", "Runs only the names that start with this");
ABSL_FLAG(double, seconds, 1, "How long to time each");

namespace lithe {
namespace {

using Clock = std::chrono::steady_clock;
using Body = std::function<Expr(Expr)>;

// Irregular elements in [-1, 1], which numerics.py makes too.
absl::StatusOr<Tensor> Input(int64_t rows, int64_t columns, DType dtype) {
  std::vector<double> elements(rows * columns);
  for (int64_t i = 0; i < rows * columns; ++i)
    elements[i] = std::sin(i * i % 10007);
  LITHE_ASSIGN_OR_RETURN(
      const Tensor input,
      Tensor::FromBytes(kFloat64, {rows, columns}, elements.data(),
                        elements.size() * sizeof(double)));
  return input.Cast(dtype);
}

Body Spectra(int n_fft, int hop) {
  return [=](Expr x) {
    return Stft(x, n_fft, {.hop_length = hop, .window = HannWindow(n_fft)});
  };
}

Expr MelGradient(Expr x) {
  const Expr power = SquaredMagnitude(Spectra(400, 160)(x));
  return Gradient(Log(Matmul(power, MelFilters(400, 80, 16000)) + 1), x);
}

// The gradient of the negative log marginal likelihood, for the logarithms of
// the length scale, the amplitude and the noise.
Body GaussianProcess(bool by_cholesky) {
  return [=](Expr x) {
    const Expr y = Sin(ReduceSum(x, 1));
    const Expr logs = ReduceMean(x) + Cast(Range(3), x.dtype()) * -0.5;
    const Expr scaled = x * Exp(-logs[0]);
    const Expr squares = ReduceSum(Square(scaled), 1, {.keepdims = true});
    const Expr distances = squares + Transpose(squares) -
                           2 * Matmul(scaled, scaled, {.transpose_b = true});
    const Expr eye = OneHot(Range(x.dim(0)), x.dim(0), x.dtype());
    const Expr kernel = Exp(logs[1] - 0.5 * distances) + Exp(logs[2]) * eye;
    if (!by_cholesky) {
      return Gradient(
          0.5 * (ReduceSum(y * Solve(kernel, y)) + Slogdet(kernel).logabsdet),
          logs);
    }
    const Expr factor = Cholesky(kernel);
    return Gradient(0.5 * ReduceSum(y * CholeskySolve(factor, y)) +
                        ReduceSum(Log(ReduceSum(factor * eye, 1))),
                    logs);
  };
}

absl::Status Time(const std::string& name, const Body& body, int64_t rows,
                  int64_t columns, DType dtype = kFloat32) {
  if (!absl::StartsWith(name, absl::GetFlag(FLAGS_only)))
    return absl::OkStatus();
  LITHE_ASSIGN_OR_RETURN(const Function function,
                         Trace({TensorSpec(dtype, {None, None})}, body));
  LITHE_ASSIGN_OR_RETURN(const Tensor x, Input(rows, columns, dtype));
  LITHE_ASSIGN_OR_RETURN(const Tensor result, function.Call<Tensor>(x));
  double squares = 0;
  for (const double each : result.ToVector<double>()) squares += each * each;
  std::vector<double> times;
  for (double total = 0;
       total < absl::GetFlag(FLAGS_seconds) || times.size() < 3;
       total += times.back()) {
    const Clock::time_point start = Clock::now();
    LITHE_RETURN_IF_ERROR(function.Call<Tensor>(x).status());
    times.push_back(
        std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  absl::PrintF("%s %.4f %.6g\n", name, times[times.size() / 2] * 1e3,
               std::sqrt(squares));
  return absl::OkStatus();
}

absl::Status Run() {
  LITHE_RETURN_IF_ERROR(SetThreadCount(absl::GetFlag(FLAGS_threads)));
  LITHE_RETURN_IF_ERROR(Time("stft_400", Spectra(400, 160), 16, 160'000));
  LITHE_RETURN_IF_ERROR(Time("stft_512", Spectra(512, 128), 8, 16'000));
  LITHE_RETURN_IF_ERROR(Time("stft_2048", Spectra(2048, 512), 1, 441'000));
  LITHE_RETURN_IF_ERROR(Time("stft_mel_gradient", MelGradient, 8, 48'000));
  for (const int n : {200, 500, 1000, 2000}) {
    const std::string size = std::to_string(n);
    LITHE_RETURN_IF_ERROR(Time("gp_f32_" + size, GaussianProcess(true), n, 8));
    LITHE_RETURN_IF_ERROR(
        Time("gp_f64_" + size, GaussianProcess(true), n, 8, kFloat64));
    LITHE_RETURN_IF_ERROR(Time("gp_lu_" + size, GaussianProcess(false), n, 8));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace lithe

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const absl::Status status = lithe::Run();
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}
