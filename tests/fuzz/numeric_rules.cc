// Rules for linear algebra and Fourier transforms.

#include "tests/fuzz/builder.h"

namespace lithe::fuzz {
namespace {

// A well-conditioned matrix for each vector of `x`: a diagonal from 1 to 2, and
// too little beside it to bring two eigenvalues together.
Expr MatricesFrom(const Expr& x, DType dtype) {
  const SizeExpr n = x.dim(-1);
  const Expr size = Cast(n, dtype);
  const Expr mixed = Sin(ExpandDims(x, -1) + 2 * ExpandDims(x, -2));
  return mixed / (8 * size * size) +
         OneHot(Range(n), n, dtype) * (1 + Cast(Range(n), dtype) / size);
}

Expr Symmetric(const Expr& a) { return (a + Transpose(a)) / 2; }

void LinearAlgebra(Builder& b) {
  const Expr x = b.Features();
  const int64_t n = *x.dim(-1).static_value();
  if (n == 0 || n > 40 || x.rank() > 5 || !b.Affords(x, 4 * n)) return;
  const Expr a = MatricesFrom(x, b.dtype());
  const Expr column = ExpandDims(x, -1);
  const bool flag = b.random().OneIn(2);
  switch (b.random().Between(0, 9)) {
    case 0:
      return b.Add(Squeeze(
          CholeskySolve(Cholesky(Symmetric(a), {flag}), column, {flag}), -1));
    case 1:
      return b.Add(Squeeze(
          SolveTriangular(
              a, column, {.upper = flag, .unitriangular = b.random().OneIn(2)}),
          -1));
    case 2:
      return b.Add(Squeeze(Solve(Reverse(a, -2), column), -1));
    case 3:
      return b.Add(ReduceSum(Inverse(a), -1));
    case 4:
      return b.Add(x + ExpandDims(flag ? Logdet(a) / n : Det(a / 1.5), -1));
    case 5: {
      const auto [q, r] = Qr(a);
      return b.Add(ReduceSum(Square(q) * r * r, -1));
    }
    case 6:
      return b.Add(flag ? Eigvalsh(Symmetric(a))
                        : ReduceSum(Eigh(Symmetric(a)).eigenvectors, -1));
    case 7:
      return b.Add(
          x +
          ExpandDims(flag ? Slogdet(-a).logabsdet : MatrixTrace(a), -1) / n);
    case 8:
      return b.Add(Matmul(x, WeightNormalize(Eye(n, {.dtype = b.dtype()}) +
                                                 0.1 * Sin(b.Weight({n, n})),
                                             b.Weight({n}))));
    default:
      return b.Add(flag ? Svdvals(a) : ReduceSum(Svd(a).vh, -1));
  }
}

void Filter(Builder& b) {
  const Expr x = b.Dense(1);
  if (x.rank() > 6 || !b.Affords(x, 2)) return;
  const int axis = b.random().Between(0, x.rank() - 1);
  const Expr spectrum = Rfft(x, {.axis = axis, .norm = FftNorm::kOrtho});
  b.Add(Irfft(Sin(spectrum),
              {.n = x.dim(axis), .axis = axis, .norm = FftNorm::kOrtho}));
}

void Spectrogram(Builder& b) {
  const Expr x =
      b.random().OneIn(2) ? Average(b.Sequences(), {2}, false) : b.Dense(1);
  const int width = b.random().Between(1, 9);
  if (x.rank() > 3 || !b.Affords(x, 4 * width)) return;
  const Expr spectra = Stft(
      x, width,
      {.hop_length = b.random().Between(1, 4),
       .window = b.Weight({b.random().Between(1, width)}),
       .center = b.random().OneIn(2),
       .padding_mode = b.random().Of({PadMode::kReflect, PadMode::kZeros,
                                      PadMode::kReplicate, PadMode::kCircular}),
       .normalized = true});
  b.Add(Tanh(SquaredMagnitude(spectra)));
}

}  // namespace

std::vector<Rule> NumericRules() {
  return {{"LinearAlgebra", LinearAlgebra},
          {"Filter", Filter},
          {"Spectrogram", Spectrogram}};
}

}  // namespace lithe::fuzz
