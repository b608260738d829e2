// The programs of the `linalg` and `signals` families.

#include "lithe/linalg.h"
#include "lithe/signals.h"
#include "tests/conformance/registry.h"

namespace lithe::conformance {
namespace {

using In = const Inputs&;
using Attrs = const Attribute&;
using Exprs = std::vector<Expr>;

bool Flag(Attrs attrs, const std::string& name, bool otherwise = false) {
  return attrs.Has(name) ? attrs[name].Bool() : otherwise;
}

std::optional<AnyInt> Count(Attrs attrs, const std::string& name) {
  if (!attrs.Has(name)) return std::nullopt;
  return attrs[name].Int();
}

// The first of `choices` is the default.
template <typename Enum>
Enum Choice(Attrs attrs, const std::string& name,
            const std::vector<std::pair<std::string, Enum>>& choices) {
  if (!attrs.Has(name)) return choices[0].second;
  return std::map(choices.begin(), choices.end()).at(attrs[name].String());
}

Program Plain(Expr (*op)(const Operand&)) {
  return [op](In in, Attrs) { return op(in[0]); };
}

Program OfTriangle(Expr (*op)(const Operand&, const TriangleOptions&)) {
  return [op](In in, Attrs attrs) { return op(in[0], {Flag(attrs, "upper")}); };
}

Programs LinalgPrograms() {
  return {{"cholesky", OfTriangle(Cholesky)},
          {"eigvalsh", OfTriangle(Eigvalsh)},
          {"inverse", Plain(Inverse)},
          {"logdet", Plain(Logdet)},
          {"det", Plain(Det)},
          {"svdvals", Plain(Svdvals)},
          {"cholesky_solve",
           [](In in, Attrs attrs) {
             return CholeskySolve(in[0], in[1], {Flag(attrs, "upper")});
           }},
          {"solve_triangular",
           [](In in, Attrs attrs) {
             return SolveTriangular(
                 in[0], in[1],
                 {Flag(attrs, "upper"), Flag(attrs, "left", true),
                  Flag(attrs, "unitriangular")});
           }},
          {"solve",
           [](In in, Attrs attrs) {
             return Solve(in[0], in[1], {Flag(attrs, "left", true)});
           }},
          {"slogdet",
           [](In in, Attrs) {
             const auto [sign, logabsdet] = Slogdet(in[0]);
             return Exprs{sign, logabsdet};
           }},
          {"qr",
           [](In in, Attrs attrs) {
             const auto [q, r] = Qr(in[0], {Flag(attrs, "complete")});
             return Exprs{q, r};
           }},
          {"eigh",
           [](In in, Attrs attrs) {
             const auto [values, vectors] = Eigh(in[0], {Flag(attrs, "upper")});
             return Exprs{values, vectors};
           }},
          {"svd", [](In in, Attrs attrs) {
             const auto [u, s, vh] =
                 Svd(in[0], {Flag(attrs, "full_matrices", true)});
             return Exprs{u, s, vh};
           }}};
}

Program Transform(Expr (*op)(const Operand&, const FftOptions&)) {
  return [op](In in, Attrs attrs) {
    return op(in[0],
              {.n = Count(attrs, "n"),
               .axis = static_cast<int>(Count(attrs, "axis").value_or(-1)),
               .norm = Choice<FftNorm>(attrs, "norm",
                                       {{"backward", FftNorm::kBackward},
                                        {"forward", FftNorm::kForward},
                                        {"ortho", FftNorm::kOrtho}})});
  };
}

Program Window(Expr (*op)(const SizeExpr&, const SignalWindowOptions&,
                          Location)) {
  return [op](In, Attrs attrs) {
    return op(attrs["length"].Int(), {Flag(attrs, "periodic", true)},
              Location::current());
  };
}

Expr ShortTime(In in, Attrs attrs) {
  return Stft(
      in[0], attrs["n_fft"].Int(),
      {.hop_length = Count(attrs, "hop_length"),
       .win_length = Count(attrs, "win_length"),
       .window = in.size() > 1 ? in[1] : Expr(),
       .center = Flag(attrs, "center", true),
       .padding_mode = Choice<PadMode>(attrs, "pad_mode",
                                       {{"reflect", PadMode::kReflect},
                                        {"zeros", PadMode::kZeros},
                                        {"replicate", PadMode::kReplicate},
                                        {"circular", PadMode::kCircular}}),
       .normalized = Flag(attrs, "normalized"),
       .onesided = Flag(attrs, "onesided", true)});
}

Expr Mels(In, Attrs attrs) {
  return MelFilters(
      attrs["n_fft"].Int(), attrs["n_mels"].Int(), attrs["sample_rate"].Float(),
      {.f_min = attrs["f_min"].Float(),
       .f_max = attrs["f_max"].Float(),
       .mel_scale = Choice<MelScale>(
           attrs, "mel_scale",
           {{"htk", MelScale::kHtk}, {"slaney", MelScale::kSlaney}}),
       .normalized = Flag(attrs, "normalized")});
}

const Registration kLinalg(LinalgPrograms());
const Registration kSignals({{"rfft", Transform(Rfft)},
                             {"irfft", Transform(Irfft)},
                             {"stft", ShortTime},
                             {"squared_magnitude", Plain(SquaredMagnitude)},
                             {"hann_window", Window(HannWindow)},
                             {"hamming_window", Window(HammingWindow)},
                             {"blackman_window", Window(BlackmanWindow)},
                             {"mel_filters", Mels}});

}  // namespace
}  // namespace lithe::conformance
